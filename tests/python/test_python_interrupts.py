"""Ctrl-C. tests/table/stop_test.cc stops each call at every place where the engine asks."""

import fcntl
import signal
import time
import uuid

import polars as pl
import pyarrow as pa
import pytest

import lechwe


@pytest.fixture
def ctrl_c():
    """Interrupts the first native call that looks for signals again and again. Python looks once, as it returns."""
    seen = []

    def handle(number, frame):
        seen.append((frame.f_code, frame.f_lasti))
        if len(seen) >= 3 and len(set(seen[-3:])) == 1:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, handle)
    yield lambda: signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize(
    ("lock", "call"),
    [
        ("compaction", lambda table: table.compact()),
        ("writers", lambda table: table.compact()),
        ("writers", lambda table: table.flush()),
        ("writers", lambda table: table.tag("name")),
        ("writers", lambda table: table.restore(0)),
        ("writers", lambda table: table.alter(add="n int")),
        ("writers", lambda table: table.changes(0)),
        ("writers", lambda table: lechwe.adopt(table.info().location, "id")),
        ("cleanup", lambda table: table.vacuum()),
        ("cleanup", lambda table: table.erase([1])),
        ("cleanup", lambda table: table.backup(f"{table.info().location}.{uuid.uuid4()}")),
    ],
)
def test_a_call_that_waits_for_another_process_stops(tmp_path, ctrl_c, lock, call):
    with lechwe.create(tmp_path / "t", "id bigint", key="id") as table:
        table.insert({"id": 1}, commit=True)
        with open(tmp_path / f"t/_lechwe/{lock}.lock", "w") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            table.insert({"id": 2})
            with pytest.raises(KeyboardInterrupt):
                ctrl_c()
                call(table)
        call(table)
        assert table.check().ok


@pytest.fixture(scope="module")
def many_files(tmp_path_factory):
    with lechwe.create(tmp_path_factory.mktemp("t"), "id bigint", key="id", buckets=256) as table:
        table.insert({"id": range(2560)}, commit=True)
        yield table


@pytest.mark.parametrize("read", [lechwe.Result.to_arrow, lechwe.Result.to_dicts, list, repr, pa.table, pl.DataFrame])
def test_a_scan_that_finds_no_row_stops(many_files, ctrl_c, read):
    slow = many_files.scan(where="levenshtein(repeat(id::text, 300), repeat('x', 500)) < 0")
    with pytest.raises(KeyboardInterrupt):
        ctrl_c()
        try:
            read(slow)
        except Exception as error:  # Another library first raises its own.
            assert "interrupted" in str(error)
            time.sleep(0)
