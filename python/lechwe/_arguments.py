"""Checks the arguments of calls, and brings them to the forms that the native module takes."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from numbers import Integral
from typing import Any

from lechwe._errors import InvalidInputError
from lechwe._inputs import plain_list
from lechwe._native import ChangeKind, Mode

Ranges = Iterable[tuple[object, object]]  # Each from a value up to but without another. None is open.
Parameters = Sequence[object] | Mapping[str, object] | None  # For ? and $1, or for $name.


def as_text(option: str, value: object) -> str:
    if not isinstance(value, str | None):
        raise InvalidInputError(f"{option} must be a string, not {type(value).__name__}")
    return value or ""


def as_flag(option: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidInputError(f"{option} must be True or False, not {value!r}")
    return value


def as_count(option: str, value: object) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**63:
        raise InvalidInputError(f"{option} must be an integer from 0 to 2**63 - 1, not {value!r}")
    return int(value)


def as_names(option: str, names: object) -> list[str]:
    if names is None:
        return []
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return [as_text(f"a name in {option}", name) for name in several]


def as_properties(properties: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(properties, Mapping | None):
        raise InvalidInputError(f"properties must be a dict, not {type(properties).__name__}")
    for name, value in (properties or {}).items():
        if not isinstance(value, str):
            raise InvalidInputError(f"property {name!r} must be a string, not {type(value).__name__}")
    return {as_text("the name of a property", name): value for name, value in (properties or {}).items()}


def as_parameters(parameters: object) -> list[object] | dict[str, object]:
    if parameters is None:
        return []
    if isinstance(parameters, Mapping):
        return {as_text("the name of a parameter", name): plain_list(value) for name, value in parameters.items()}
    if not isinstance(parameters, list | tuple):
        raise InvalidInputError(f"parameters must be a list, a tuple or a dict, not {type(parameters).__name__}")
    return [plain_list(value) for value in parameters]


def as_sql_by_name(option: str, texts: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(texts, Mapping | None) or not all(isinstance(sql, str) for sql in (texts or {}).values()):
        raise InvalidInputError(f"{option} must be a dict of names and SQL text, not {texts!r}")
    return {as_text(f"a name in {option}", name): as_text(option, sql) for name, sql in (texts or {}).items()}


def as_ranges(option: str, ranges: object) -> list[tuple[object, object]]:
    pairs: list[Any] = list(ranges) if isinstance(ranges, Iterable) else [ranges]
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InvalidInputError(f"{option} must be a list of (from, to) pairs, and {pair!r} is not a pair")
    return [(start, end) for start, end in pairs]


def as_optional_count(option: str, value: object) -> int | None:
    return None if value is None else as_count(option, value)


def as_mark(writer: object, batch: object) -> tuple[str | None, int]:
    if (writer is None) != (batch is None):
        raise InvalidInputError("writer and batch go together: give both or neither")
    return (None, 0) if writer is None else (as_text("writer", writer), as_count("batch", batch))


def as_mode(mode: object) -> Mode:
    if mode not in ("mor", "cow"):
        raise InvalidInputError(f"mode must be 'mor' (merge-on-read) or 'cow' (copy-on-write), not {mode!r}")
    return Mode.COW if mode == "cow" else Mode.MOR


def as_time(option: str, value: object) -> str | None:
    if not isinstance(value, date | str | None):
        raise InvalidInputError(
            f"{option} must be a datetime, ISO 8601 text or an instant as text, not {type(value).__name__}"
        )
    return value.isoformat() if isinstance(value, date) else value


def as_moment(option: str, value: object) -> str | None:
    """A version, a time or an instant, as the text that the engine parses."""
    return str(as_count(option, value)) if isinstance(value, Integral) else as_time(option, value)


def as_end(name: str, version: object, time: object) -> str | None:
    """One end of a range, which NAME_version or NAME_time gives."""
    if version is not None and time is not None:
        raise InvalidInputError(f"give only one of {name}_version and {name}_time")
    return as_time(f"{name}_time", time) if version is None else str(as_count(f"{name}_version", version))


def as_duration(option: str, value: object) -> str | None:
    if not isinstance(value, timedelta | str | None):
        raise InvalidInputError(f"{option} must be a timedelta or text such as '7d', not {type(value).__name__}")
    return f"{value // timedelta(milliseconds=1)}ms" if isinstance(value, timedelta) else value


def as_changes(option: str, kind: ChangeKind, changes: object) -> list[tuple[ChangeKind, str, str | None]]:
    if not isinstance(changes, Mapping):
        return [(kind, text, None) for text in as_names(option, changes)]
    return [
        (kind, as_text(f"a name in {option}", column), as_text(f"{option}[{column!r}]", detail))
        for column, detail in changes.items()
    ]
