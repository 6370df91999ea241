"""Brings the rows that SQL reads by name to the form that the native module takes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lechwe._errors import InvalidInputError
from lechwe._inputs import Chunk, chunk_of, is_a, rows_input


class Frame(NamedTuple):
    chunk: Chunk
    resident: bool = True  # False for a stream, which is read only as a statement needs it.
    names: Sequence[str] = ()  # The order of the columns, where the chunk has lost it.


def _chunk_of_dicts(rows: Sequence[Any]) -> Chunk:
    if not all(isinstance(row, Mapping) for row in rows):
        raise InvalidInputError("a list of rows for SQL must hold only dicts")
    names = dict.fromkeys(name for row in rows for name in row)
    return Chunk(objects=[(str(name), [row.get(name) for row in rows]) for name in names])


def frame_of(rows: Any) -> Frame:
    if isinstance(rows, list | tuple):
        return Frame(_chunk_of_dicts(rows))
    items, resident = rows_input(rows.collect() if is_a(rows, "polars", "LazyFrame") else rows)
    if items is rows:
        raise InvalidInputError(
            f"rows for SQL must be a DataFrame, Arrow data, a dict or a list of dicts, not {type(rows).__name__}"
        )
    [chunk] = map(chunk_of, items)
    if not isinstance(chunk, Chunk):
        return Frame(_chunk_of_dicts([chunk]))
    if chunk.objects:
        return Frame(chunk, names=[str(name) for name in rows])
    return Frame(chunk, resident)
