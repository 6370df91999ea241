"""Brings the forms in which callers hold rows down to the two that the native module reads: dicts and Chunks."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, cast

from lechwe._errors import InvalidInputError

_ARROW_DTYPES = (
    "bool",
    "int",
    "uint",
    "float32",
    "float64",
    *(f"datetime64[{u}]" for u in ("D", "s", "ms", "us", "ns")),
)


class Chunk(NamedTuple):
    """Rows in columns: some as an Arrow stream, some as lists of Python objects, or both."""

    stream: object = None
    objects: Sequence[tuple[str, list[Any]]] = ()
    nan_is_null: bool = False


class Input(NamedTuple):
    items: Iterable[object]
    resident: bool = False  # The caller holds these very buffers, so keeping them costs no memory.


def is_a(value: object, library: str, *classes: str) -> bool:
    """isinstance, without importing a library that the caller has not."""
    module = sys.modules.get(library)
    return module is not None and any(isinstance(value, getattr(module, name)) for name in classes)


def _is_tabular(rows: object) -> bool:
    return hasattr(rows, "__arrow_c_stream__") or is_a(rows, "pandas", "DataFrame")


def _is_series(value: object) -> bool:
    return (
        is_a(value, "pyarrow", "Array", "ChunkedArray")
        or is_a(value, "polars", "Series")
        or is_a(value, "pandas", "Series", "Index")
    )


def _has_arrow_layout(value: Any) -> bool:
    """Whether it is a NumPy array that pyarrow takes as it is."""
    return (
        is_a(value, "numpy", "ndarray")
        and value.ndim == 1
        and value.dtype.isnative
        and value.dtype.name.startswith(_ARROW_DTYPES)
    )


def _can_import(library: str) -> bool:
    from importlib.util import find_spec

    return find_spec(library) is not None


def _pandas_chunk(frame: Any) -> Chunk:
    import pyarrow

    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    names, arrays, objects = [], [], []
    for name, column in [*frame.items(), *((name, frame.index.get_level_values(name)) for name in levels)]:
        if column.dtype == object:
            # pyarrow would infer one type for these, and coerce the values to it.
            objects.append((str(name), column.tolist()))
            continue
        try:
            arrays.append(pyarrow.array(column, from_pandas=True))
        except pyarrow.ArrowException as error:
            raise InvalidInputError(f"column {name!r} has no Arrow form: {error}") from error
        names.append(str(name))
    stream = pyarrow.table(arrays, names=names).__arrow_c_stream__() if arrays or not objects else None
    return Chunk(stream, objects, nan_is_null=True)


def _is_column(value: Any) -> bool:
    return (
        isinstance(value, list | tuple | range)
        or (is_a(value, "numpy", "ndarray") and value.ndim > 0)
        or _is_series(value)
    )


def _arrow_column(values: Any) -> object:
    """None if the values must be read one by one."""
    if not (_is_series(values) or _has_arrow_layout(values)) or not _can_import("pyarrow"):
        return None
    import pyarrow

    if is_a(values, "pandas", "Series", "Index"):
        return None if values.dtype == object else pyarrow.array(values, from_pandas=True)
    if is_a(values, "polars", "Series"):
        return values.to_arrow()
    return values if _is_series(values) else pyarrow.array(values)


def _columns_chunk(columns: Mapping[Any, Any]) -> Chunk:
    first = next(iter(columns))
    rows = len(columns[first])
    names, arrays, objects = [], [], []
    for name, values in columns.items():
        if len(values) != rows:
            raise InvalidInputError(f"column {name!r} has {len(values)} values, but column {first!r} has {rows}")
        if (array := _arrow_column(values)) is None:
            objects.append((str(name), list(plain_list(values))))
        else:
            names.append(str(name))
            arrays.append(array)
    return Chunk(sys.modules["pyarrow"].table(arrays, names=names).__arrow_c_stream__() if arrays else None, objects)


def chunk_of(item: Any) -> Chunk | dict[str, Any]:
    if isinstance(item, Chunk):
        return item
    if is_a(item, "pandas", "DataFrame"):
        return _pandas_chunk(item)
    if hasattr(item, "__arrow_c_stream__") and not is_a(item, "pandas", "Series"):
        return Chunk(item.__arrow_c_stream__())
    if isinstance(item, Mapping):
        return dict(item)
    raise InvalidInputError(
        f"rows must be a dict, a DataFrame, Arrow data or an iterable of those, not {type(item).__name__}"
    )


def rows_input(rows: object) -> Input:
    if is_a(rows, "pyarrow", "Table", "RecordBatch") or is_a(rows, "polars", "DataFrame"):
        return Input((rows,), resident=True)
    if isinstance(rows, Mapping) and rows and all(map(_is_column, rows.values())):
        columns = _columns_chunk(rows)  # A key is never a list, so it is hardly one row.
        return Input((columns,), resident=not columns.objects)
    if is_a(rows, "polars", "LazyFrame"):
        return Input(cast(Any, rows).collect_batches())
    if isinstance(rows, Iterable) and not isinstance(rows, Mapping | str | bytes) and not _is_tabular(rows):
        return Input(rows)
    chunk = chunk_of(rows)
    return Input(
        (chunk,), resident=is_a(rows, "pandas", "DataFrame") and isinstance(chunk, Chunk) and not chunk.objects
    )


def keys_input(keys: Any, names: list[str]) -> Input:
    if is_a(keys, "pyarrow", "Array", "ChunkedArray") or (len(names) == 1 and _has_arrow_layout(keys)):
        return rows_input({names[0]: keys})
    if is_a(keys, "polars", "Series"):
        return rows_input(keys.to_frame(names[0]))
    if is_a(keys, "pandas", "Series"):
        return rows_input(keys.reset_index(drop=True).to_frame(names[0]))
    if isinstance(keys, Mapping) or _is_tabular(keys) or is_a(keys, "polars", "LazyFrame"):
        return rows_input(keys)
    if isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
        raise InvalidInputError(f"keys must be a list, an array or a table, not {type(keys).__name__}")

    values = list(plain_value(keys))
    if not values or isinstance(values[0], Mapping):
        return Input(values)
    if len(names) == 1 and not isinstance(values[0], tuple):
        return Input((Chunk(objects=[(names[0], values)]),))
    for row, key in enumerate(values, 1):
        if not isinstance(key, tuple | list) or len(key) != len(names):
            raise InvalidInputError(f"row {row}: a key must be a tuple of ({', '.join(names)}), not {key!r}")
    return Input((Chunk(objects=[(name, [key[i] for key in values]) for i, name in enumerate(names)]),))


def plain_list(values: Any) -> Any:
    """The list for which a set, a range, an array or a Series stands; or else as plain_value."""
    if type(values) in (int, str, float, list):
        return values
    if is_a(values, "pandas", "Series", "Index"):
        return values.astype(object).where(values.notna(), None).tolist()
    return list(values) if isinstance(values, set | frozenset | range) or _is_series(values) else plain_value(values)


def _plain_datetime64(value: Any) -> object:
    if value != value:
        return None
    micros = value.astype("datetime64[us]")
    plain = micros.item() if micros.astype(value.dtype) == value else None
    return plain if isinstance(plain, datetime) else str(value)  # Text keeps every digit, to be judged by its column.


def plain_value(value: Any) -> Any:
    """The built-in value for which one from NumPy, pandas or pyarrow stands; or else the value itself."""
    if isinstance(value, datetime):
        if value != value:  # pandas.NaT
            return None
        return value.isoformat() if getattr(value, "nanosecond", 0) else value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, Mapping):
        return dict(value)
    if is_a(value, "numpy", "datetime64"):
        return _plain_datetime64(value)
    if is_a(value, "numpy", "generic", "ndarray"):
        if value.dtype.kind in "mM":  # tolist() would give bare counts of nanoseconds.
            return list(value) if value.ndim else value
        return value.tolist()
    if is_a(value, "pyarrow", "Scalar"):
        return plain_value(value.as_py())
    return None if value is getattr(sys.modules.get("pandas"), "NA", None) else value
