"""Runs SQL on Lechwe or on DuckDB, and times it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bench.jobs import Stopwatch

type Rows = list[tuple[Any, ...]]


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def same_rows(left: Rows, right: Rows) -> bool:
    """A sum of floats depends a little on the order in which they are added."""
    return len(left) == len(right) and all(
        math.isclose(a, b) if isinstance(a, float) and isinstance(b, float) else a == b
        for left_row, right_row in zip(left, right, strict=True)
        for a, b in zip(left_row, right_row, strict=True)
    )


@dataclass(frozen=True)
class Database:
    engine: Literal["lechwe", "duckdb"]
    location: Path | None = None  # A lake, or DuckDB's file.
    setup: str = "select 1"
    orders: str = "orders"  # What {orders} stands for in a query.

    @contextmanager
    def connect(self) -> Iterator[Callable[[str], Rows]]:
        if self.engine == "lechwe":
            import lechwe

            with lechwe.connect(self.location) as lake:
                lake.sql(self.setup)
                yield lambda sql: lake.sql(sql.replace("{orders}", self.orders)).to_tuples()
        else:
            from bench.systems.duckdb import connect

            with connect(self.location or ":memory:") as db:
                db.execute(self.setup)
                yield lambda sql: db.execute(sql.replace("{orders}", self.orders)).fetchall()


@dataclass(frozen=True)
class Queried:
    seconds: list[float]
    rows: Rows


def execute(database: Database, sql: str) -> float:
    watch = Stopwatch()
    with database.connect() as run:
        watch.time(run, sql)
    return watch.seconds[0]


def first_time(queries: Sequence[str], databases: Sequence[Database], repeats: int) -> list[list[Queried]]:
    """For each query, the outcome on each database. They take turns, and a new connection has empty caches."""

    def run_anew(database: Database, watch: Stopwatch, sql: str) -> Rows:
        with database.connect() as run:
            return watch.time(run, sql)

    return [_in_turns(sql, databases, repeats, run_anew) for sql in queries]


def repeated(queries: Sequence[str], databases: Sequence[Database], repeats: int) -> list[list[Queried]]:
    """The same, on one connection to each, after a run that warms its caches."""
    with ExitStack() as stack:
        runs = {database: stack.enter_context(database.connect()) for database in databases}
        outcomes = []
        for sql in queries:
            for run in runs.values():
                run(sql)
            outcomes.append(_in_turns(sql, databases, repeats, lambda each, watch, sql: watch.time(runs[each], sql)))
        return outcomes


def _in_turns(
    sql: str, databases: Sequence[Database], repeats: int, run: Callable[[Database, Stopwatch, str], Rows]
) -> list[Queried]:
    watches = {database: Stopwatch() for database in databases}
    for _ in range(repeats):
        answers = [run(database, watch, sql) for database, watch in watches.items()]
    return [Queried(watch.seconds, rows) for watch, rows in zip(watches.values(), answers, strict=True)]
