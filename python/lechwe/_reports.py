"""What the calls of a table give back, other than rows."""

from datetime import datetime
from typing import Any, NamedTuple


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
    unflushed_rows: int = 0  # Keys whose last change waits in the write-ahead log, which `rows` leaves out.

    @property
    def ok(self) -> bool:
        """Whether no problem remains."""
        return all(problem.repaired for problem in self.problems)


class BackupReport(NamedTuple):
    version: int
    files: int
    bytes: int


class ConvertReport(NamedTuple):
    rows: int
    tombstones: int
    widened: list[str]  # The columns that the format gave a wider type.
    left_behind: list[str]  # The properties that did not carry over.
    source_version: int  # That was copied.
    version: int  # Of the new table.


class HistoryEntry(NamedTuple):
    version: int
    timestamp: datetime | None  # In UTC. Some engines do not record it.
    operation: str
    engine: str
    parameters: dict[str, str]
    metrics: dict[str, str]
    tags: list[str]

    @property
    def instant(self) -> str | None:
        """Its name in the timeline of a Hudi table."""
        return self.parameters.get("instant")

    @property
    def action(self) -> str | None:
        """Its kind in that timeline, such as "deltacommit"."""
        return self.parameters.get("action")


class RestoreReport(NamedTuple):
    files_restored: int
    files_removed: int
    rows: int  # That the table now has.
    version: int  # The new one.


class VacuumReport(NamedTuple):
    """Of a dry run, what would have been done."""

    removed: list[str]  # Paths in the table's folder.
    bytes: int
    oldest_version: int  # From this one on, every version can be read. So can those with tags.


class EraseReport(NamedTuple):
    rows: int  # That were live.
    files_rewritten: int
    files_removed: int
    version: int  # Now the oldest too.


class AdoptReport(NamedTuple):
    """Of a dry run, what would have been done."""

    changes: list[str]  # A sentence for each.
    files: int
    rows: int
    duplicate_keys: int
    duplicate_rows: int  # Beyond the one that each key keeps.
    examples: list[str]  # The first few of those keys, with their files.
    version: int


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
    mode: str  # "mor" or "cow".
    defaults: dict[str, str]  # By column, in SQL.
    checks: dict[str, str]  # By name, in Spark's SQL, which the table stores.
    generated: dict[str, str]  # By column, likewise.
    tags: dict[str, int]
    oldest_version: int  # Earlier ones have been given up by a vacuum, unless they have a tag.

    @property
    def dead_share(self) -> float:
        """The part of the stored rows that is dead, from 0 to 1."""
        return self.dead_rows / (self.rows + self.dead_rows) if self.dead_rows else 0.0
