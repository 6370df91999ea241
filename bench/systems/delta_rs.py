"""delta-rs. It never syncs, and its MERGE rewrites every file that holds a key of the batch."""

import pyarrow as pa
from deltalake import ColumnProperties, DeltaTable, QueryBuilder, WriterProperties, write_deltalake

from bench.systems import KEY, ORDER, DeltaSystem


class DeltaRs(DeltaSystem):
    # Twice as fast as the defaults, for larger files.
    properties: WriterProperties | None = WriterProperties(
        compression="UNCOMPRESSED",
        default_column_properties=ColumnProperties(dictionary_enabled=False),
        column_properties={"status": ColumnProperties(dictionary_enabled=True)},
    )

    def load(self, rows: pa.Table) -> None:
        write_deltalake(self.folder, rows, writer_properties=self.properties)

    def open(self) -> None:
        self.table = DeltaTable(self.folder)

    def version_and_files(self) -> tuple[int, int]:
        return self.table.version(), len(self.table.file_uris())

    def upsert(self, batch: pa.Table) -> None:
        merge = self.table.merge(
            batch, f"t.{KEY} = s.{KEY}", source_alias="s", target_alias="t", writer_properties=self.properties
        )
        merge.when_matched_update_all(f"s.{ORDER} >= t.{ORDER}").when_not_matched_insert_all().execute()

    def scan(self) -> pa.RecordBatchReader:
        rows = QueryBuilder().register("orders", self.table).execute("select * from orders")
        return pa.RecordBatchReader.from_stream(rows)


class DeltaRsDefaults(DeltaRs):
    properties = None
