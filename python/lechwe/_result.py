"""Rows on their way out of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from lechwe._native import Cursor

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


class Result:
    """The rows of a scan, lookup or feed. Convert them, iterate over their batches, or hand them to any Arrow library.

    The first reading of a scan gives the table as it was when `scan` was called. Each later one scans it anew.
    """

    def __init__(self, start: Callable[[], Cursor]) -> None:
        self._start = start
        self._first = start()  # Now, so that a bad column or filter is reported by the call that gave it.
        self._unread = [self._first]

    def _cursor(self) -> Cursor:
        try:
            return self._unread.pop()  # In one step, so that two threads never get the same cursor.
        except IndexError:
            pass
        return self._start()

    @property
    def schema(self) -> pyarrow.Schema:
        import pyarrow

        return pyarrow.schema(self)

    def to_arrow(self) -> pyarrow.Table:
        import pyarrow

        return pyarrow.RecordBatchReader.from_stream(self._cursor().read_all()).read_all()

    def to_pandas(self) -> pandas.DataFrame:
        """Integer columns that hold a NULL get pandas' nullable types, since floats would round them."""
        import pandas
        import pyarrow

        table = self.to_arrow()
        frame = table.to_pandas()
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.null_count and pyarrow.types.is_integer(column.type):
                kind = "Int" if pyarrow.types.is_signed_integer(column.type) else "UInt"
                nullable = pandas.api.types.pandas_dtype(f"{kind}{column.type.bit_width}")
                frame[name] = column.to_pandas(types_mapper={column.type: nullable}.get)
        return frame

    def to_polars(self) -> polars.DataFrame:
        import polars

        return polars.DataFrame(self._cursor().read_all())

    def to_tuples(self) -> list[tuple[Any, ...]]:
        """A tuple of Python objects for each row. A decimal(38,0), as a sum of integers is, comes as an int."""
        return self._cursor().read_all().to_tuples()

    def __iter__(self) -> Iterator[pyarrow.RecordBatch]:
        import pyarrow

        cursor = self._cursor()
        while (batch := cursor.read_batch()) is not None:
            yield from pyarrow.RecordBatchReader.from_stream(batch)

    def __arrow_c_schema__(self) -> object:
        return self._first.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._cursor().export_stream()
