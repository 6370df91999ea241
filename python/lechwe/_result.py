"""Rows on their way out of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal

from lechwe._display import SHOWN_ROWS, Column, as_grid, as_html
from lechwe._errors import Error, InvalidInputError
from lechwe._native import Cursor

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


class Result:
    """The rows of a scan, lookup or feed. Convert them, iterate over their batches, or hand them to any Arrow library.

    The first reading of a scan gives the table as it was when `scan` was called. Each later one scans it anew.
    """

    def __init__(self, start: Callable[[], Cursor], *, waits: bool = False) -> None:
        self._start = start
        self._waits = waits  # For rows to come, so that showing it must read none.
        self._note = "follows the table; iterate to get its rows" if waits else ""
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
        """The columns, with no row read."""
        import pyarrow

        return pyarrow.schema(self)

    def to_arrow(self) -> pyarrow.Table:
        """All the rows, with no copy."""
        import pyarrow

        return pyarrow.RecordBatchReader.from_stream(self._cursor().read_all()).read_all()

    def to_pandas(self, *, dtype_backend: Literal["numpy", "pyarrow"] = "numpy") -> pandas.DataFrame:
        """All the rows. With dtype_backend="pyarrow", the columns keep their Arrow types, and nothing is copied.

        Otherwise an integer column that holds a NULL gets a nullable type, since floats would round it.
        """
        import pandas
        import pyarrow

        if dtype_backend not in ("numpy", "pyarrow"):
            raise InvalidInputError(f"dtype_backend must be 'numpy' or 'pyarrow', not {dtype_backend!r}")
        table = self.to_arrow()
        if dtype_backend == "pyarrow":
            return table.to_pandas(types_mapper=pandas.ArrowDtype)
        nullable = {i: c for i, c in enumerate(table.columns) if c.null_count and pyarrow.types.is_integer(c.type)}
        frame = table.select([i for i in range(table.num_columns) if i not in nullable]).to_pandas()
        for i, column in nullable.items():
            kind = "UInt" if pyarrow.types.is_unsigned_integer(column.type) else "Int"
            dtype = pandas.api.types.pandas_dtype(f"{kind}{column.type.bit_width}")
            values = column.to_pandas(types_mapper={column.type: dtype}.get)
            frame.insert(i, table.field(i).name, values, allow_duplicates=True)
        return frame

    def to_polars(self) -> polars.DataFrame:
        """All the rows, which Polars reads in place. It needs no pyarrow."""
        import polars

        return polars.DataFrame(self._cursor().read_all())

    def to_tuples(self) -> list[tuple[Any, ...]]:
        """A tuple of Python objects for each row. A decimal(38,0), as a sum of integers is, comes as an int."""
        return self._cursor().read_all().to_tuples()

    def to_dicts(self) -> list[dict[str, Any]]:
        """A dict for each row, as `Table.get` gives it. It needs no other library."""
        return self._cursor().read_all().to_dicts()

    def __iter__(self) -> Iterator[pyarrow.RecordBatch]:
        import pyarrow

        cursor = self._cursor()
        while (batch := cursor.read_batch()) is not None:
            yield from pyarrow.RecordBatchReader.from_stream(batch)

    def __arrow_c_schema__(self) -> object:
        return self._first.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._cursor().export_stream()

    def _preview(self) -> list[Column]:
        """Looks at the first rows, which the first reading still gets."""
        try:
            cursor, put_back = self._unread.pop(), True
        except IndexError:
            cursor, put_back = self._start(), False
        rows = cursor.peek(0 if self._waits else SHOWN_ROWS + 1)
        if put_back:
            self._unread.append(cursor)
        return [Column(*column) for column in rows.describe()]

    def _html(self, footer: str) -> str:
        return as_html(self._preview(), footer)

    def __repr__(self) -> str:
        try:
            return as_grid(self._preview(), self._note)
        except Error as error:
            return f"<lechwe.Result: {error}>"

    def _repr_html_(self) -> str | None:
        try:
            return self._html(self._note)
        except Error:
            return None  # The notebook then shows the repr, which gives the cause.
