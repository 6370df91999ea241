"""Lechwe, with its defaults."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

import lechwe
from bench.queries import identifier
from bench.systems import KEY, ORDER, PARTITION, DeltaSystem, RowSystem, table_of_tuples


class Lechwe(RowSystem, DeltaSystem):
    partition_by: str | None = None
    mode: Literal["mor", "cow"] = "mor"
    format: Literal["delta", "hudi"] = "delta"

    def load(self, rows: pa.Table | pa.RecordBatchReader) -> None:
        self.table = lechwe.create(
            self.folder,
            self.schema,
            key=[KEY],
            order_by=ORDER,
            partition_by=self.partition_by,
            format=self.format,
            mode=self.mode,
        )
        self.table.upsert(rows, commit=True)

    def open(self) -> None:
        self.table = lechwe.open(self.folder)

    def version_and_files(self) -> tuple[int, int]:
        info = self.table.info()
        return info.version, info.files

    def upsert(self, batch: pa.Table) -> None:
        self.table.upsert(batch, commit=True)  # Else a small one would go to the write-ahead log.

    def row_writer(self) -> Callable[[Any], object]:
        return self.table.upsert

    def to_rows(self, rows: pa.Table) -> list[Any]:
        dicts: list[Any] = rows.to_pylist()
        return dicts

    def getter(self) -> Callable[[Any], Any]:
        return self.table.get

    def to_arrow(self, rows: list[Any]) -> pa.Table:
        return pa.Table.from_pylist(rows, self.schema)

    def scan(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_stream(self.table.scan())

    def close(self) -> None:
        self.table.close()

    def is_compacting(self) -> bool:
        """Asks the kernel who holds the lock, since trying it would hold compaction up."""
        lock = self.folder / "_lechwe" / "compaction.lock"
        return lock.exists() and f":{lock.stat().st_ino} " in Path("/proc/locks").read_text()

    def await_upkeep(self) -> None:
        """The lock is free between two jobs, but only for a moment."""
        quiet_since = time.monotonic()
        while time.monotonic() < quiet_since + 0.5:
            if self.is_compacting():
                quiet_since = time.monotonic()
            time.sleep(0.01)


class LechwePartitioned(Lechwe):
    partition_by = PARTITION


class LechweCopyOnWrite(Lechwe):
    mode = "cow"


class LechweHudi(Lechwe):
    format = "hudi"


class LechweHudiCopyOnWrite(LechweHudi):
    mode = "cow"


class LechweSql(Lechwe):
    def open(self) -> None:
        super().open()
        self.db = lechwe.connect(self.folder.parent)
        self.name = identifier(self.folder.name)
        self.db.sql(f"from {self.name} limit 0")  # Opens the table.

    def upsert(self, batch: pa.Table) -> None:
        merge = f"""
            merge into {self.name} as stored using batch on stored.{KEY} = batch.{KEY}
            when matched and batch.{ORDER} >= stored.{ORDER} then update
            when not matched then insert"""
        self.db.sql(merge, batch=batch)
        self.db.sql("call flush(?)", [self.folder.name])  # A small one may have gone to the write-ahead log.

    def getter(self) -> Callable[[Any], Any]:
        select = self.db.prepare(f"select * from {self.name} where {KEY} = ?")
        return lambda key: select.execute((key,)).to_tuples()[0]

    def to_arrow(self, rows: list[Any]) -> pa.Table:
        return table_of_tuples(rows, self.schema)

    def close(self) -> None:
        self.db.close()
        super().close()
