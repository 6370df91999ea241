"""Scans of Hudi tables into Arrow, beside hudi-rs."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median_low

import pyarrow as pa
from hudi import HudiReadOptions, HudiTable

import lechwe
from bench.checksum import Checksum, checksum_of
from bench.jobs import Stopwatch
from bench.lab import Lab, WrongAnswer, run
from bench.orders import Orders
from bench.results import Result, Target
from bench.systems import LECHWE_HUDI

REPEATS = 3
FEW_COLUMNS = ["status", "amount"]

type Reader = Callable[[Path, list[str]], pa.Table]


def read_with_lechwe(folder: Path, columns: list[str]) -> pa.Table:
    with lechwe.open(folder) as table:
        return table.scan(columns).to_arrow()


def read_with_hudi_rs(folder: Path, columns: list[str]) -> pa.Table:
    batches = HudiTable(str(folder)).read(HudiReadOptions().with_projection(columns))
    return pa.Table.from_batches(batches).select(columns)


def scan(read: Reader, folder: Path, columns: list[str]) -> tuple[float, Checksum]:
    """Each pass opens the table."""
    watch = Stopwatch()
    for _ in range(REPEATS - 1):
        watch.time(read, folder, columns)
    rows = watch.time(read, folder, columns)
    return median_low(watch.seconds), checksum_of(rows)


def _compare(lab: Lab, state: str, folder: Path) -> Iterator[Result]:
    for columns in (Orders(lab.rows).schema.names, FEW_COLUMNS):
        title = f"Hudi scan of {len(columns)} columns, {state}"
        ours, found = run(scan, read_with_lechwe, folder, columns)
        peers = {}
        if not lab.only_lechwe:
            peers["hudi-rs"], expected = run(scan, read_with_hudi_rs, folder, columns)
            if found != expected:
                raise WrongAnswer(f"Lechwe or hudi-rs: {title}")
        yield Result(title, "seconds", Target("beats", 2), ours, peers)


def beside_hudi_rs(lab: Lab) -> Iterator[Result]:
    orders = Orders(lab.rows)
    yield from _compare(lab, "base files only", lab.load(LECHWE_HUDI, orders).place.folder)
    with lab.updated(orders, lab.rows // 8, LECHWE_HUDI) as (table, _):
        yield from _compare(lab, "10% in logs", table.folder)
        # Lechwe then merges the logs at each opening, as it does another engine's.
        shutil.rmtree(table.folder / ".hoodie" / ".lechwe")
        yield from _compare(lab, "10% in foreign logs", table.folder)
