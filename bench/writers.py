"""Work for several writers at once. They start each pass together, and it lasts until the last has finished."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.jobs import Place, read_batch
from bench.systems import KeyedSystem, RowSystem

# When a writer started and finished each pass, by a clock that all processes share.
type Spans = list[tuple[float, float]]

# So that a writer that fails does not leave the others waiting for ever.
LONGEST_WAIT_SECONDS = 120


def seconds_of_passes(writers: Iterable[Spans]) -> list[float]:
    return [max(end for _, end in spans) - min(start for start, _ in spans) for spans in zip(*writers, strict=True)]


def _passes(write: Callable[[Any], object], passes: Iterable[Sequence[Any]], barrier: threading.Barrier) -> Spans:
    spans = []
    try:
        for items in passes:
            barrier.wait()
            start = time.monotonic()
            for item in items:
                write(item)
            spans.append((start, time.monotonic()))
    except BaseException:
        barrier.abort()
        raise
    barrier.wait()  # Closing a table must not compete with the others' writes.
    return spans


def _deal[T](items: Sequence[T], hands: int) -> list[Sequence[T]]:
    return [items[hand::hands] for hand in range(hands)]


def rows_in_threads(place: Place, batch: Path, passes: int, threads: int) -> list[float]:
    """Writes each row of the batch by itself."""
    barrier = threading.Barrier(threads, timeout=LONGEST_WAIT_SECONDS)
    with place.open() as system, ThreadPoolExecutor(threads) as pool:
        assert isinstance(system, RowSystem)
        write, rows = system.row_writer(), system.to_rows(read_batch(batch))
        os.sync()
        return seconds_of_passes(
            pool.map(lambda own: _passes(write, _deal(own, passes), barrier), _deal(rows, threads))
        )


def rows_in_process(barrier: threading.Barrier, number: int, place: Place, batch: Path, passes: int) -> Spans:
    """The same, for one process's share of the batch."""
    with place.open() as system:
        assert isinstance(system, RowSystem)
        rows = read_batch(batch)
        own = system.to_rows(rows.take(list(range(number, len(rows), barrier.parties))))
        return _passes(system.row_writer(), _deal(own, passes), barrier)


def batches_in_process(barrier: threading.Barrier, number: int, place: Place, passes: list[list[Path]]) -> Spans:
    with place.open() as system:
        assert isinstance(system, KeyedSystem)
        own = [[read_batch(file) for file in files[number :: barrier.parties]] for files in passes]
        return _passes(system.upsert, own, barrier)


def bare_syncs(file: Path, passes: int, count: int) -> list[float]:
    """The mean time of each pass to write a row's worth of bytes into space that the file has, and sync it."""
    record = b"x" * 128
    file.write_bytes(bytes(len(record) * count))
    os.sync()
    with file.open("r+b", buffering=0) as log:

        def write(number: int) -> None:
            os.pwrite(log.fileno(), record, number * len(record))
            os.fdatasync(log.fileno())

        spans = _passes(write, [range(count)] * passes, threading.Barrier(1))
    file.unlink()
    return [seconds / count for seconds in seconds_of_passes([spans])]
