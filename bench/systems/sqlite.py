"""SQLite, clustered by key. A commit syncs its log; checkpoints are left until it closes."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from bench.systems import KEY, ORDER, RowSystem, table_of_tuples

# Rows become Python objects this many at a time.
SLICE_ROWS = 16_384
# How long a writer waits for other processes.
BUSY_SECONDS = 600


def column_type(type: pa.DataType) -> str:
    return "text" if pa.types.is_string(type) else "real" if pa.types.is_floating(type) else "integer"


def values_of(column: pa.Array) -> list[Any]:
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int64() if column.type.bit_width == 64 else pa.int32())
    values: list[Any] = column.to_numpy(zero_copy_only=False).tolist()  # Far quicker than to_pylist.
    return values


def tuples_of(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    return zip(*map(values_of, batch.columns), strict=True)


class Sqlite(RowSystem):
    def load(self, rows: pa.Table) -> None:
        self._connect("delete")  # A rollback journal writes new pages once, and a log would write them twice.
        columns = ", ".join(f"{field.name} {column_type(field.type)}" for field in self.schema)
        clustering = "without rowid" if pa.types.is_string(self.schema.field(KEY).type) else ""
        self.db.execute(f"create table orders ({columns}, primary key ({KEY})) {clustering}")
        self._insert(rows, self._insert_statement())

    def open(self) -> None:
        self._connect("wal")

    def upsert(self, batch: pa.Table) -> None:
        self._insert(batch, self._upsert_statement())

    def row_writer(self) -> Callable[[Any], object]:
        # A log that is used again syncs faster than one that grows.
        self.db.execute("pragma wal_autocheckpoint = 1000")
        execute, statement, lock = self.db.cursor().execute, self._upsert_statement(), threading.Lock()

        def write(row: tuple[Any, ...]) -> None:
            with lock:  # With a connection each, threads would sleep while they wait for their turn.
                execute(statement, row)

        return write

    def to_rows(self, rows: pa.Table) -> list[Any]:
        return [row for batch in rows.to_batches() for row in tuples_of(batch)]

    def getter(self) -> Callable[[Any], Any]:
        execute = self.db.cursor().execute
        query = f"select * from orders where {KEY} = ?"
        return lambda key: execute(query, (key,)).fetchone()

    def to_arrow(self, rows: list[Any]) -> pa.Table:
        return table_of_tuples(rows, self.schema)

    def scan(self) -> pa.RecordBatchReader:
        def batches() -> Iterator[pa.RecordBatch]:
            cursor = self.db.execute("select * from orders")
            while rows := cursor.fetchmany(SLICE_ROWS):
                yield from self.to_arrow(rows).to_batches()

        return pa.RecordBatchReader.from_batches(self.schema, batches())

    def close(self) -> None:
        self.db.close()

    def _connect(self, journal_mode: str) -> None:
        # A scan's consumer may pull from another thread.
        file = self.folder / "orders.sqlite"
        self.db = sqlite3.connect(file, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        self.db.executescript(f"""
            pragma journal_mode = {journal_mode};
            pragma synchronous = full;
            pragma wal_autocheckpoint = 0;
            pragma cache_size = -2000000""")  # In KiB. Quicker than mmap.

    def _insert_statement(self) -> str:
        return f"insert into orders values ({', '.join('?' * len(self.schema))})"

    def _upsert_statement(self) -> str:
        updates = ", ".join(f"{name} = excluded.{name}" for name in self.schema.names if name != KEY)
        newer = f"excluded.{ORDER} >= orders.{ORDER}"
        return f"{self._insert_statement()} on conflict do update set {updates} where {newer}"

    def _insert(self, rows: pa.Table, statement: str) -> None:
        self.db.execute("begin immediate")
        for batch in rows.sort_by(KEY).to_batches(SLICE_ROWS):  # In key order, each page is visited once.
            self.db.executemany(statement, tuples_of(batch))
        self.db.execute("commit")
