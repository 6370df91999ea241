"""The measured work. Each job runs in a new process, which imports this module and one system."""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from bench.systems import Contender, IndexedSystem, KeyedSystem, System

if TYPE_CHECKING:
    from bench.checksum import Checksum

# No repeat starts once those before it have taken this long, so a slow system gets fewer.
PATIENCE_SECONDS = 8


class HideDataFrames:
    """pyarrow imports pandas wherever it is installed, which would add some 50 MB to the memory of some systems."""

    @classmethod
    def install(cls) -> None:
        sys.meta_path.insert(0, cls())

    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname in ("pandas", "polars"):
            raise ModuleNotFoundError(name=fullname)


@dataclass(frozen=True)
class Place:
    """Where one system keeps one table."""

    contender: Contender
    folder: Path
    schema: pa.Schema

    def disk_bytes(self, pattern: str = "**/*") -> int:
        return sum(file.stat().st_size for file in self.folder.glob(pattern) if file.is_file())

    @contextmanager
    def create(self) -> Iterator[System]:
        if self.folder.exists():
            shutil.rmtree(self.folder)
        self.folder.mkdir()
        system = self.contender.at(self.folder, self.schema)
        yield system
        system.close()

    @contextmanager
    def open(self) -> Iterator[System]:
        system = self.contender.at(self.folder, self.schema)
        system.open()
        yield system
        system.close()


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: list[float] = []

    def repeats[T](self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if sum(self.seconds) > PATIENCE_SECONDS:
                return
            yield item

    def time[T](self, work: Callable[..., T], *arguments: Any) -> T:
        os.sync()  # Else one that syncs would wait for what another left unwritten.
        start = time.perf_counter()
        result = work(*arguments)
        self.seconds.append(time.perf_counter() - start)
        return result


def peak_bytes() -> int:
    """Unlike ru_maxrss, VmHWM owes nothing to the parent process."""
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) << 10


def written_bytes() -> int:
    [count] = re.findall(r"wchar:\s*(\d+)", Path("/proc/self/io").read_text())
    return int(count)


def load(place: Place, source: Place, repeats: int) -> list[float]:
    with source.open() as reader:
        rows = reader.scan().read_all()
    watch = Stopwatch()
    for _ in watch.repeats(range(repeats)):
        with place.create() as system:
            watch.time(system.load, rows)
    return watch.seconds


@dataclass(frozen=True)
class Upserts:
    seconds: list[float]  # One for each batch that was applied.
    idle_bytes: int  # Before the system is imported.
    peak_bytes: int  # From the start of the process to the end of the first batch.


def read_batch(file: Path) -> pa.Table:
    return pa.ipc.open_file(pa.OSFile(str(file))).read_all()


def upsert(place: Place, batches: list[Path]) -> Upserts:
    watch = Stopwatch()
    idle, peak = peak_bytes(), 0
    with place.open() as system:
        assert isinstance(system, KeyedSystem)
        for file in watch.repeats(batches):
            watch.time(system.upsert, read_batch(file))
            peak = peak or peak_bytes()
    return Upserts(watch.seconds, idle, peak)


def upsert_in_turns(places: list[Place], batches: list[list[Path]]) -> list[list[float]]:
    """Each table gets its own batches. Taking turns, they meet the machine in the same state."""
    watches = [Stopwatch() for _ in places]
    with ExitStack() as stack:
        systems = [stack.enter_context(place.open()) for place in places]
        for files in zip(*batches, strict=True):
            for system, watch, file in zip(systems, watches, files, strict=True):
                assert isinstance(system, KeyedSystem)
                watch.time(system.upsert, read_batch(file))
    return [watch.seconds for watch in watches]


@dataclass(frozen=True)
class Series:
    seconds: list[float]  # One for each batch. Closing counts towards the last.
    during_compaction: list[float]  # Those of them that began or ended while one was under way.
    written_bytes: int  # To files of any kind, by any thread.


def upsert_series(place: Place, batches: list[Path]) -> Series:
    """Back to back, so that Lechwe's work in the background competes with the writes."""
    from bench.systems.lechwe import Lechwe

    tables = [read_batch(file) for file in batches]
    os.sync()
    before = written_bytes()
    with place.open() as system:
        assert isinstance(system, Lechwe)
        times, compacting = [], []
        for table in tables:
            compacting.append(system.is_compacting())
            times.append(time.perf_counter())
            system.upsert(table)
    seconds = [end - start for start, end in pairwise([*times, time.perf_counter()])]
    during = [each for each, ends in zip(seconds, pairwise(compacting), strict=False) if any(ends)]
    return Series(seconds, during, written_bytes() - before)


def upsert_and_await_upkeep(place: Place, batches: list[Path]) -> None:
    from bench.systems.lechwe import Lechwe

    with place.open() as system:
        assert isinstance(system, Lechwe)
        for file in batches:
            system.upsert(read_batch(file))
        system.await_upkeep()


@dataclass(frozen=True)
class Gets:
    seconds: list[float]  # The mean of each pass but the first, which warms up.
    rows: pa.Table  # Of every pass that was made.


def get(place: Place, passes: list[list[Any]]) -> Gets:
    watch = Stopwatch()
    warm_up, *timed = passes
    with place.open() as system:
        assert isinstance(system, IndexedSystem)
        getter = system.getter()
        rows = [system.to_arrow(list(map(getter, warm_up)))]
        for keys in watch.repeats(timed):
            rows.append(system.to_arrow(watch.time(list, map(getter, keys))))
    return Gets([seconds / len(warm_up) for seconds in watch.seconds], pa.concat_tables(rows))


@dataclass(frozen=True)
class Streamed:
    seconds: float
    peak_bytes: int


def stream(source: Place, target: Place) -> Streamed:
    """Copies a table a batch at a time."""
    watch = Stopwatch()
    with source.open() as reader, target.create() as writer:
        watch.time(lambda: writer.load(reader.scan()))
    return Streamed(watch.seconds[0], peak_bytes())


def checksum(place: Place) -> "Checksum":
    from bench.checksum import checksum_of  # Brings in DuckDB, which the other jobs must not pay for.

    with place.open() as system:
        return checksum_of(system.scan())
