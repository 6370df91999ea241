"""Tables kept current by primary key, whose files are Delta Lake or Apache Hudi tables."""

from lechwe._connection import Connection, SqlResult, Statement, connect
from lechwe._errors import (
    AlreadyExistsError,
    CancelledError,
    ConflictError,
    CorruptError,
    DuplicateKeyError,
    Error,
    InternalError,
    InvalidInputError,
    IoError,
    MissingKeyError,
    NotFoundError,
    OutcomeUnknownError,
    UnsupportedError,
)
from lechwe._native import __version__, memory_budget
from lechwe._opening import adopt, create, open, set_memory_budget
from lechwe._reports import (
    AdoptReport,
    BackupReport,
    CheckReport,
    CompactReport,
    EraseReport,
    HistoryEntry,
    Problem,
    RestoreReport,
    TableInfo,
    VacuumReport,
    WriteReport,
)
from lechwe._result import Result
from lechwe._table import Table

__all__ = [
    "AdoptReport",
    "AlreadyExistsError",
    "BackupReport",
    "CancelledError",
    "CheckReport",
    "CompactReport",
    "ConflictError",
    "Connection",
    "CorruptError",
    "DuplicateKeyError",
    "EraseReport",
    "Error",
    "HistoryEntry",
    "InternalError",
    "InvalidInputError",
    "IoError",
    "MissingKeyError",
    "NotFoundError",
    "OutcomeUnknownError",
    "Problem",
    "RestoreReport",
    "Result",
    "SqlResult",
    "Statement",
    "Table",
    "TableInfo",
    "UnsupportedError",
    "VacuumReport",
    "WriteReport",
    "__version__",
    "adopt",
    "connect",
    "create",
    "memory_budget",
    "open",
    "set_memory_budget",
]
