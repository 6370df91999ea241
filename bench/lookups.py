"""The ways to look keys up in one of Lechwe's tables, for setting a partitioned table beside a plain one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from bench.jobs import Place, Stopwatch
from bench.orders import LATE, SEED, Numbers, Orders

PASSES = 9
FIRST_GETS = "first gets of a handle"


@dataclass(frozen=True)
class Keys:
    """Key numbers, all different. Those with two dimensions have a row for each pass."""

    first: Numbers
    warm_up: Numbers  # Enough to have met every file.
    gets: Numbers
    batches: Numbers
    probes: Numbers

    @classmethod
    def draw(cls, rows: int) -> Self:
        def some(wanted: int) -> int:
            return min(wanted, rows // (5 * PASSES))

        counts = [some(200), some(50_000), PASSES * some(200), PASSES * some(10_000), PASSES * some(100_000)]
        numbers = np.random.default_rng(SEED).choice(rows, sum(counts), replace=False)
        first, warm_up, *passes = np.split(numbers, np.cumsum(counts[:-1]))
        return cls(first, warm_up, *(each.reshape(PASSES, -1) for each in passes))

    def in_order(self) -> Numbers:
        """Those whose rows are given back."""
        return np.concatenate([self.first, self.gets.ravel(), np.tile(self.gets[-1], PASSES), self.batches.ravel()])


@dataclass(frozen=True)
class Lookups:
    seconds: dict[str, list[float]]  # For each kind of work, the time of each pass; for gets, divided by its keys.
    rows: pa.Table
    stale: int  # Of the late events.


def look_up(place: Place, orders: Orders, keys: Keys) -> Lookups:
    from bench.systems.lechwe import Lechwe

    seconds = {}
    rows = []
    with place.open() as system:
        assert isinstance(system, Lechwe)
        table = system.table

        def get(work: str, passes: list[Numbers]) -> None:
            watch = Stopwatch()
            for numbers in passes:
                rows.append(system.to_arrow(watch.time(list, map(table.get, orders.ids(numbers).to_pylist()))))
            seconds[work] = [each / len(passes[0]) for each in watch.seconds]

        get(FIRST_GETS, [keys.first])
        for key in orders.ids(keys.warm_up).to_pylist():
            table.get(key)
        get("get, row not cached", list(keys.gets))
        get("get, row cached", [keys.gets[-1]] * PASSES)

        watch = Stopwatch()
        for numbers in keys.batches:
            rows.append(watch.time(lambda ids: table.get_many(ids).to_arrow(), orders.ids(numbers)))
        seconds[f"get {keys.batches.shape[1]:,} rows"] = watch.seconds

        # An event that is older than its row is looked up and dropped, so nothing but the index is read or written.
        watch = Stopwatch()
        stale = sum(watch.time(table.upsert, orders.make(numbers, LATE)).stale for numbers in keys.probes)
        seconds[f"probe {keys.probes.shape[1]:,} keys"] = watch.seconds
    return Lookups(seconds, pa.concat_tables(each.cast(orders.schema) for each in rows), stale)
