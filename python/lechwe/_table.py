"""Tables, and the calls that make and open them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypedDict, Unpack

from lechwe import _native
from lechwe._errors import InvalidInputError, UnsupportedError
from lechwe._inputs import keys_input, rows_input
from lechwe._native import WriteKind
from lechwe._result import Result

if TYPE_CHECKING:
    import pyarrow

Ranges = Iterable[tuple[object, object]]  # Each from a value up to but without another. None is open.


class ArrowSchema(Protocol):
    def __arrow_c_schema__(self) -> object: ...


class WriteOptions(TypedDict, total=False):
    replace: bool  # A column that a row leaves out becomes NULL, instead of keeping its stored value.
    op_column: str | None  # A column of the input in which "d" or "delete" marks a delete.
    writer: str | None  # With `batch`, makes a write safe to send twice.
    batch: int | None  # A number at or below the writer's last one is skipped.
    commit: bool  # Makes a version at once, even for a write small enough for the write-ahead log.


class WriteReport(NamedTuple):
    """Each row of the input counts once, as if the rows had been applied one at a time."""

    inserted: int
    updated: int
    deleted: int
    stale: int  # Lost to a greater order value.
    missing: int  # Deletes of keys that had no row.
    already_applied: bool
    version: int | None  # None while the write waits in the write-ahead log. It is durable all the same.


class CompactReport(NamedTuple):
    files_removed: int
    files_added: int
    rows_copied: int
    dead_rows_dropped: int
    bytes_written: int
    version: int


class Problem(NamedTuple):
    message: str  # Names the file, or the key.
    repaired: bool


class CheckReport(NamedTuple):
    version: int
    files: int
    rows: int
    problems: list[Problem]

    @property
    def ok(self) -> bool:
        """Whether no problem remains."""
        return all(problem.repaired for problem in self.problems)


class BackupReport(NamedTuple):
    version: int
    files: int
    bytes: int


class TableInfo(NamedTuple):
    location: str
    id: str
    format: str
    version: int
    columns: dict[str, str]  # The SQL type of each.
    key: list[str]
    order_by: str | None
    properties: dict[str, str]
    writers: dict[str, int]  # The last batch number of each.
    rows: int
    dead_rows: int
    files: int
    bytes: int
    files_to_compact: int  # Those that automatic compaction would rewrite next.
    compaction_error: str | None  # Why this handle's last automatic compaction failed, if it did.
    partition_by: list[str]
    partitions: int  # That hold rows.
    buckets: int  # 0 for none.
    bucket_by: list[str]
    range_by: str | None
    ranges: list[tuple[Any, Any]]  # None is an open bound.
    write_ahead_log: bool  # Whether small writes go to one.
    unflushed_rows: int  # Keys whose last change waits in that log. `rows` counts those changes too.
    flush_error: str | None  # Why this handle's last automatic flush failed, if it did.

    @property
    def dead_share(self) -> float:
        """The part of the stored rows that is dead, from 0 to 1."""
        return self.dead_rows / (self.rows + self.dead_rows) if self.dead_rows else 0.0


def _text(option: str, value: object) -> str:
    if not isinstance(value, str | None):
        raise InvalidInputError(f"{option} must be a string, not {type(value).__name__}")
    return value or ""


def _flag(option: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidInputError(f"{option} must be True or False, not {value!r}")
    return value


def _count(option: str, value: object) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**63:
        raise InvalidInputError(f"{option} must be an integer from 0 to 2**63 - 1, not {value!r}")
    return int(value)


def _names(option: str, names: object) -> list[str]:
    if names is None:
        return []
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return [_text(f"a name in {option}", name) for name in several]


def _properties(properties: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(properties, Mapping | None):
        raise InvalidInputError(f"properties must be a dict, not {type(properties).__name__}")
    for name, value in (properties or {}).items():
        if not isinstance(value, str):
            raise InvalidInputError(f"property {name!r} must be a string, not {type(value).__name__}")
    return {_text("the name of a property", name): value for name, value in (properties or {}).items()}


def _ranges(option: str, ranges: object) -> list[tuple[object, object]]:
    pairs = list(ranges) if isinstance(ranges, Iterable) else [ranges]
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InvalidInputError(f"{option} must be a list of (from, to) pairs, and {pair!r} is not a pair")
    return [(start, end) for start, end in pairs]


class Table(_native.Handle):
    """A table kept current by key, from `create` or `open`. Any number of threads may share one.

    A write takes a dict, a pandas or Polars DataFrame, Arrow data, an iterable of those, or a dict of lists. It applies
    all the rows or none, and is durable once it returns.
    """

    # `get` is inherited from the native class: a Python frame would cost a large part of a point read.

    def insert(self, rows: object, **options: Unpack[WriteOptions]) -> WriteReport:
        """Adds rows, or raises DuplicateKeyError if a key has one."""
        return self._apply(WriteKind.INSERT, rows, **options)

    def update(self, rows: object, **options: Unpack[WriteOptions]) -> WriteReport:
        """Changes rows, or raises MissingKeyError if a key has none."""
        return self._apply(WriteKind.UPDATE, rows, **options)

    def upsert(self, rows: object, **options: Unpack[WriteOptions]) -> WriteReport:
        """Changes the rows whose keys exist, and adds the rest."""
        return self._apply(WriteKind.UPSERT, rows, **options)

    def delete(
        self, rows: object, *, writer: str | None = None, batch: int | None = None, commit: bool = False
    ) -> WriteReport:
        """Removes rows. They need only the key, and the order value if they have one."""
        return self._apply(WriteKind.DELETE, rows, writer=writer, batch=batch, commit=commit)

    def _apply(
        self,
        kind: WriteKind,
        rows: object,
        *,
        replace: bool = False,
        op_column: str | None = None,
        writer: str | None = None,
        batch: int | None = None,
        commit: bool = False,
    ) -> WriteReport:
        if (writer is None) != (batch is None):
            raise InvalidInputError("writer and batch go together: give both or neither")
        replace, commit = _flag("replace", replace), _flag("commit", commit)
        mark = (None, 0) if writer is None else (_text("writer", writer), _count("batch", batch))
        row = rows[0] if type(rows) is list and len(rows) == 1 else rows
        if (
            type(row) is dict
            and op_column is None
            and not commit
            and (done := self._write_row(kind, row, replace, *mark))
        ):
            return WriteReport(*done)
        return WriteReport(*self._write(kind, *rows_input(rows), replace, _text("op_column", op_column), *mark, commit))

    def get_many(self, keys: object) -> Result:
        """The rows of a list, array or table of keys, in that order. Keys with no row are left out."""
        return Result(self._get_many(*keys_input(keys, self._key())).open)

    def scan(
        self,
        columns: str | Sequence[str] | None = None,
        where: str | None = None,
        limit: int | None = None,
        *,
        from_key: object = None,
        to_key: object = None,
    ) -> Result:
        """The rows for which the SQL condition `where` holds.

        With `from_key` (included) or `to_key` (excluded), rows come in key order. A bound may give only the first
        columns of the key, and `()` is an open one.
        """
        names = _names("columns", columns)
        if columns is not None and not names:
            raise InvalidInputError("columns is empty; leave it out to read them all")
        limit = None if limit is None else _count("limit", limit)
        return Result(partial(self._scan, names, _text("where", where), limit, from_key, to_key))

    def alter(
        self,
        *,
        set: Mapping[str, str] | None = None,
        unset: str | Sequence[str] | None = None,
        add_ranges: Ranges = (),
        drop_ranges: Ranges = (),
    ) -> int:
        """Changes properties and ranges in one commit, and gives its version. A dropped range loses its rows."""
        ranges = _ranges("add_ranges", add_ranges), _ranges("drop_ranges", drop_ranges)
        return self._alter(_properties(set), _names("unset", unset), *ranges)

    def compact(
        self, *, purge_tombstones: bool = False, cluster_by: str | Sequence[str] | None = None, z_order: bool = False
    ) -> CompactReport:
        """Merges small and overlapping files and drops dead rows, while writers go on.

        `purge_tombstones` also forgets every delete, so that an older event can bring its row back. `cluster_by`
        orders the rows by those columns, and `z_order` interleaves them, so that a filter on any one skips files.
        """
        purge = _flag("purge_tombstones", purge_tombstones)
        return CompactReport(*self._compact(purge, _names("cluster_by", cluster_by), _flag("z_order", z_order)))

    def check(self, *, repair: bool = False) -> CheckReport:
        """Reads every file, and verifies the keys and the index. Damage is reported, not raised."""
        version, files, rows, problems = self._check(_flag("repair", repair))
        return CheckReport(version, files, rows, [Problem(*problem) for problem in problems])

    def backup(self, target: str | os.PathLike[str]) -> BackupReport:
        """Copies the table, with every write so far, to a folder that is empty or missing, while writers go on."""
        return BackupReport(*self._backup(os.fsencode(target)))

    def info(self) -> TableInfo:
        return TableInfo(**self._info())

    @property
    def version(self) -> int:
        """The newest version, whoever wrote it."""
        return self._version()

    @property
    def schema(self) -> pyarrow.Schema:
        import pyarrow

        return pyarrow.schema(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def create(
    location: str | os.PathLike[str],
    schema: str | ArrowSchema,
    key: str | Sequence[str] | None = None,
    *,
    order_by: str | None = None,
    partition_by: str | Sequence[str] | None = None,
    buckets: int | None = None,
    bucket_by: str | Sequence[str] | None = None,
    range_by: str | None = None,
    ranges: Ranges | None = None,
    format: str = "delta",
    mode: str = "mor",
    properties: Mapping[str, str] | None = None,
) -> Table:
    """Makes an empty table. The schema is Arrow's, or SQL such as "id bigint, name string not null".

    Of two writes to a key, the one with the greater value in the column `order_by` wins. `partition_by` gives each
    value of those columns a folder. `buckets` and `ranges` split the rows into tablets, by a hash of the key columns
    `bucket_by` (all by default) and by the key column `range_by` (the first by default).
    """
    if format != "delta":
        raise UnsupportedError(f"format {format!r} is not supported; only 'delta' is")
    if mode != "mor":
        raise UnsupportedError(f"mode {mode!r} is not supported; only 'mor' (merge-on-read) is")
    if not isinstance(schema, str) and not hasattr(schema, "__arrow_c_schema__"):
        raise InvalidInputError(f"schema must be SQL text or an Arrow schema, not {type(schema).__name__}")
    columns = schema if isinstance(schema, str) else schema.__arrow_c_schema__()
    return Table(
        os.fsencode(location),
        columns,
        _names("key", key),
        _text("order_by", order_by),
        _properties(properties),
        _names("partition_by", partition_by),
        0 if buckets is None else _count("buckets", buckets),
        _names("bucket_by", bucket_by),
        _text("range_by", range_by),
        None if ranges is None else _ranges("ranges", ranges),
    )


def open(location: str | os.PathLike[str]) -> Table:
    """Opens a table. Any number of handles and processes may have the same one open."""
    return Table(os.fsencode(location))


def set_memory_budget(bytes: int) -> None:
    """Bounds the caches of all tables in the process, together with the working memory of writes and scans."""
    if _count("the memory budget", bytes) == 0:
        raise InvalidInputError("the memory budget cannot be 0")
    _native.set_memory_budget(bytes)
