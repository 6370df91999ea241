"""The systems under test. To add one, subclass System in a module of its own and name it below."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

KEY = "id"
ORDER = "updated_at"
PARTITION = "order_date"
PARQUET_FILE = "orders.parquet"


class System(ABC):
    """One table in one folder. Its life starts with `load` or `open`."""

    def __init__(self, folder: Path, schema: pa.Schema) -> None:
        self.folder = folder
        self.schema = schema

    @abstractmethod
    def load(self, rows: pa.Table) -> None:
        """Creates the table, and returns once it is committed."""

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def scan(self) -> pa.RecordBatchReader: ...

    def close(self) -> None:  # noqa: B027
        """Never timed."""


class KeyedSystem(System):
    @abstractmethod
    def upsert(self, batch: pa.Table) -> None:
        """Returns once the batch is committed. A row with an order value below the stored one is ignored."""


class DeltaSystem(KeyedSystem):
    @abstractmethod
    def version_and_files(self) -> tuple[int, int]:
        """As the log has them."""


class IndexedSystem(KeyedSystem):
    @abstractmethod
    def getter(self) -> Callable[[Any], Any]:
        """Readies the table for point reads. The result gives a key's row, in whichever form is quickest."""

    @abstractmethod
    def to_arrow(self, rows: list[Any]) -> pa.Table:
        """Converts what the getter gave."""


class RowSystem(IndexedSystem):
    @abstractmethod
    def row_writer(self) -> Callable[[Any], object]:
        """The result upserts one row, and returns once that is durable. Threads may share it."""

    @abstractmethod
    def to_rows(self, rows: pa.Table) -> list[Any]:
        """Converts rows to what the writer takes."""


def table_of_tuples(rows: list[tuple[Any, ...]], schema: pa.Schema) -> pa.Table:
    columns = zip(*rows, strict=True)
    return pa.table([pa.array(column, type) for column, type in zip(columns, schema.types, strict=True)], schema)


@dataclass(frozen=True)
class Contender:
    """Names a system without importing it, so that a process holds only the one that it measures."""

    label: str
    implementation: str

    def at(self, folder: Path, schema: pa.Schema) -> System:
        system: System = pkgutil.resolve_name(f"{__name__}.{self.implementation}")(folder, schema)
        return system


LECHWE = Contender("Lechwe", "lechwe:Lechwe")
LECHWE_PARTITIONED = Contender("Lechwe, partitioned", "lechwe:LechwePartitioned")
LECHWE_COW = Contender("Lechwe, copy-on-write", "lechwe:LechweCopyOnWrite")
LECHWE_HUDI = Contender("Lechwe, Hudi", "lechwe:LechweHudi")
LECHWE_HUDI_COW = Contender("Lechwe, Hudi, copy-on-write", "lechwe:LechweHudiCopyOnWrite")
LECHWE_SQL = Contender("Lechwe, by SQL", "lechwe:LechweSql")
DELTA_RS = Contender("delta-rs", "delta_rs:DeltaRs")
DELTA_RS_DEFAULTS = Contender("delta-rs, defaults", "delta_rs:DeltaRsDefaults")
DUCKDB = Contender("DuckDB", "duckdb:DuckDb")
LANCE = Contender("Lance", "lance:Lance")
LANCE_UNINDEXED = Contender("Lance, no index", "lance:LanceUnindexed")
PARQUET = Contender("plain Parquet", "parquet:Parquet")
SQLITE = Contender("SQLite", "sqlite:Sqlite")
