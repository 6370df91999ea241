"""A table as a source of Polars' lazy queries.

Polars always applies its own filter to the rows that it gets. So the SQL that is derived from that filter may keep too
many rows, but never too few, and whatever is not understood here is simply left to Polars.
"""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any

import polars
from polars.io.plugins import register_io_source

from lechwe._native import Cursor

# Takes the columns, a condition, its parameters and a limit.
Scan = Callable[[list[str], str, list[object], int | None], Cursor]
Node = dict[str, Any]  # Of an expression in Polars' JSON.

# Both put NaN above every number, and make it equal to itself.
COMPARISONS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
MIRRORED = {"Eq": "Eq", "NotEq": "NotEq", "Lt": "Gt", "LtEq": "GtEq", "Gt": "Lt", "GtEq": "LtEq"}
BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}

# SQL compares each row with every value of a list, where Polars hashes. A longer list gives only its two ends.
LONGEST_LIST = 32


class NoSqlError(Exception):
    """No SQL is known to mean the same."""


class Translator:
    """Gives SQL whose parameters are in `values`."""

    def __init__(self, schema: polars.Schema) -> None:
        self.schema = schema
        self.values: list[object] = []

    def implied(self, node: Node) -> str:
        """Holds in every row that the filter keeps."""
        known = len(self.values)
        try:
            match node:
                case {"BinaryExpr": {"left": left, "op": "And" | "LogicalAnd", "right": right}}:
                    return f"({self.implied(left)} and {self.implied(right)})"
                case {"BinaryExpr": {"left": left, "op": "Or" | "LogicalOr", "right": right}}:
                    return f"({self.implied(left)} or {self.implied(right)})"
                case {"Function": {"input": [column, items], "function": {"Boolean": {"IsIn": options}}}}:
                    return self.among(column, items, options)
            return self.same(node)
        except NoSqlError:
            del self.values[known:]
            return "true"

    def same(self, node: Node) -> str:
        """Is true, false and NULL in the same rows as the filter."""
        match node:
            case {"Column": name} if self.schema[name] == polars.Boolean:
                return self.column(node)
            case {"BinaryExpr": {"left": left, "op": "And" | "Or" | "LogicalAnd" | "LogicalOr" as op, "right": right}}:
                return f"({self.same(left)} {op.removeprefix('Logical')} {self.same(right)})"
            case {"BinaryExpr": {"left": {"Literal": _} as left, "op": op, "right": right}} if op in MIRRORED:
                return self.compared(right, COMPARISONS[MIRRORED[op]], left)
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in COMPARISONS:
                return self.compared(left, COMPARISONS[op], right)
            case {"Function": {"input": [inner], "function": {"Boolean": "Not"}}}:
                return f"(not {self.same(inner)})"
            case {"Function": {"input": [column], "function": {"Boolean": "IsNull"}}}:
                return f"({self.column(column)} is null)"
            case {"Function": {"input": [column], "function": {"Boolean": "IsNotNull"}}}:
                return f"({self.column(column)} is not null)"
            case {"Function": {"input": [column, low, high], "function": {"Boolean": {"IsBetween": {"closed": ends}}}}}:
                above, below = BOUNDS[ends]
                return f"({self.compared(column, above, low)} and {self.compared(column, below, high)})"
            case {"Function": {"input": [column, start], "function": {"StringExpr": "StartsWith"}}}:
                name, text = self.column(column), self.parameter(self.single(column, start))
                return f"({name} >= {text} and starts_with({name}, {text}))"  # The first lets statistics skip files.
        raise NoSqlError

    def among(self, column: Node, items: Node, options: Node) -> str:
        name, lists = self.column(column), _constant(items)
        if options != {"nulls_equal": False} or lists.dtype != polars.List or len(lists) != 1 or lists[0] is None:
            raise NoSqlError
        values = lists[0].drop_nulls()
        if len(values) <= LONGEST_LIST:
            return f"({name} in {self.parameter(self.converted(column, values))})" if len(values) else "false"
        low, high = self.converted(column, values.sort().gather([0, -1]))
        return f"({name} between {self.parameter(low)} and {self.parameter(high)})"

    def compared(self, column: Node, operator: str, literal: Node) -> str:
        return f"({self.column(column)} {operator} {self.parameter(self.single(column, literal))})"

    def column(self, node: Node) -> str:
        if "Column" not in node:
            raise NoSqlError
        return '"{}"'.format(node["Column"].replace('"', '""'))

    def parameter(self, value: object) -> str:
        self.values.append(value)
        return f"${len(self.values)}"

    def single(self, column: Node, literal: Node) -> object:
        values = _constant(literal)
        if len(values) != 1:
            raise NoSqlError
        return self.converted(column, values)[0]

    def converted(self, column: Node, values: polars.Series) -> list[object]:
        """In the column's own type, in which no engine's rules for mixing types matter."""
        dtype = self.schema[column["Column"]]
        alike = values.dtype.base_type() == dtype.base_type() or (values.dtype.is_integer() and dtype.is_integer())
        if not alike or dtype.is_nested() or values.has_nulls():
            raise NoSqlError
        cast = values.cast(dtype, strict=False)
        if not cast.cast(values.dtype, strict=False).equals(values):
            raise NoSqlError
        if dtype.is_temporal() and not cast.dt.year().is_between(1, 9999).fill_null(False).all():
            raise NoSqlError  # Python has no such date.
        return cast.to_list()


def _constant(node: Node) -> polars.Series:
    if "Literal" not in node:
        raise NoSqlError
    try:
        return polars.select(polars.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")).to_series()
    except polars.exceptions.ComputeError:  # JSON has no NaN and no infinity.
        raise NoSqlError from None


def condition_of(predicate: polars.Expr, schema: polars.Schema) -> tuple[str, list[object]]:
    translator = Translator(schema)
    try:
        condition = translator.implied(json.loads(predicate.meta.serialize(format="json")))
    except RecursionError:
        return "", []
    return ("" if condition == "true" else condition), translator.values


def lazy_frame(scan: Scan) -> polars.LazyFrame:
    schema = polars.DataFrame(scan([], "", [], 0).read_all()).schema

    def read(
        columns: list[str] | None, predicate: polars.Expr | None, limit: int | None, batch_size: int | None
    ) -> Iterator[polars.DataFrame]:
        # Polars takes the limit before it filters.
        condition, values = ("", []) if predicate is None or limit is not None else condition_of(predicate, schema)
        cursor = scan(columns or schema.names(), condition, values, limit)
        while (batch := cursor.read_batch()) is not None:
            frame = polars.DataFrame(batch)
            yield frame if predicate is None else frame.filter(predicate)

    return register_io_source(read, schema=schema, validate_schema=True)
