"""Tables kept current by primary key, whose files are Delta Lake tables."""

from lechwe._errors import (
    AlreadyExistsError,
    CancelledError,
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
from lechwe._result import Result
from lechwe._table import (
    BackupReport,
    CheckReport,
    CompactReport,
    Problem,
    Table,
    TableInfo,
    WriteReport,
    create,
    open,
    set_memory_budget,
)

__all__ = [
    "AlreadyExistsError",
    "BackupReport",
    "CancelledError",
    "CheckReport",
    "CompactReport",
    "CorruptError",
    "DuplicateKeyError",
    "Error",
    "InternalError",
    "InvalidInputError",
    "IoError",
    "MissingKeyError",
    "NotFoundError",
    "OutcomeUnknownError",
    "Problem",
    "Result",
    "Table",
    "TableInfo",
    "UnsupportedError",
    "WriteReport",
    "__version__",
    "create",
    "memory_budget",
    "open",
    "set_memory_budget",
]
