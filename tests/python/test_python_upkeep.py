"""Compaction and checks from Python, and what a compaction in the background means for the interpreter."""

import subprocess
import sys
import textwrap

import pytest

import lechwe

# For scripts that get a table's folder as their argument.
PRELUDE = """
import ctypes, fcntl, os, signal, sys, threading, time, warnings
import lechwe

def hold(name):
    lock = open(f"{sys.argv[1]}/_lechwe/{name}.lock", "w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lambda: fcntl.flock(lock, fcntl.LOCK_UN)

def stall_compaction(table):
    # Adds rows until a compaction has begun, and keeps that from committing until the result is called.
    while True:
        rows = table.info().rows
        table.insert({"id": range(rows, rows + 5000)}, commit=True)
        if table.info().files_to_compact:
            release = hold("writers")
            if table.info().files_to_compact:
                return release
            release()

table = lechwe.create(sys.argv[1], "id bigint", key="id")
"""


def run(script, folder):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def assert_sound(folder, rows):
    report = lechwe.open(folder).check()
    assert (report.problems, report.rows) == ([], rows)


@pytest.fixture
def table(tmp_path):
    """Two files, with three live rows and two dead ones."""
    with lechwe.create(tmp_path, "id bigint, ts int", key="id", order_by="ts") as table:
        table.insert({"id": [1, 2, 3, 4], "ts": [1, 1, 1, 1]}, commit=True)
        table.upsert({"id": 2, "ts": 2}, commit=True)
        table.delete({"id": 3, "ts": 5}, commit=True)
        yield table


@pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")
def test_compact_drops_dead_rows_and_changes_no_answer(table, kind):
    rows = table.scan(from_key=()).to_arrow()
    assert table.info().dead_share == (0.4 if kind.mode == "mor" else 0)
    report = table.compact()
    info = table.info()
    if kind.format == "delta":
        assert report == lechwe.CompactReport(
            files_removed=2, files_added=1, rows_copied=3, dead_rows_dropped=2, bytes_written=info.bytes, version=4
        )
    assert (info.files, info.dead_share, table.scan().to_arrow()) == (1, 0, rows)


@pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")
def test_a_late_event_brings_its_row_back_only_after_a_purge(table):
    table.compact()
    assert table.upsert({"id": 3, "ts": 4}).stale == 1
    table.compact(purge_tombstones=True)
    assert table.upsert({"id": 3, "ts": 4}).inserted == 1


@pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")
def test_check_reports_a_damaged_index_and_repair_rebuilds_it(table, tmp_path, kind):
    assert table.check() == lechwe.CheckReport(version=3, files=table.info().files, rows=3, problems=[])
    run_file = max((tmp_path / kind.index_folder).glob("*.run"), key=lambda run: run.stat().st_mtime)
    run_file.write_bytes(b"damaged")
    for repair in (False, True):
        report = table.check(repair=repair)
        (problem,) = report.problems
        assert run_file.name in problem.message
        assert problem.repaired == report.ok == repair
    assert table.check().problems == []


@pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")
def test_a_backup_has_the_unflushed_rows_and_no_later_ones(table, tmp_path_factory):
    target = tmp_path_factory.mktemp("backups") / "copy"
    assert table.upsert({"id": 7, "ts": 1}).version is None
    report = table.backup(target)
    table.upsert({"id": 8, "ts": 1})
    copy = lechwe.open(target)
    assert (copy.version, copy.get(7), copy.get(8)) == (report.version, {"id": 7, "ts": 1}, None)
    with pytest.raises(lechwe.Error, match="empty"):
        table.backup(target)


@pytest.mark.parametrize("z_order", [False, True])
@pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")
def test_compact_orders_the_rows_by_other_columns(tmp_path, z_order):
    table = lechwe.create(tmp_path, "id bigint, a int, b int", key="id")
    table.insert([{"id": id, "a": (15 - id) // 4, "b": id % 4} for id in range(16)])
    table.compact(cluster_by=["a", "b"], z_order=z_order)
    first = {(row["a"], row["b"]) for row in table.scan(limit=4).to_arrow().to_pylist()}
    assert first == ({(0, 0), (0, 1), (1, 0), (1, 1)} if z_order else {(0, 0), (0, 1), (0, 2), (0, 3)})


def test_the_options_are_true_or_false(table):
    with pytest.raises(lechwe.InvalidInputError, match="purge_tombstones must be True or False"):
        table.compact(purge_tombstones="no")
    with pytest.raises(lechwe.InvalidInputError, match="repair must be True or False"):
        table.check(repair="no")


def test_info_shows_why_a_compaction_failed_and_writes_go_on(tmp_path):
    script = """
        table.insert({"id": 0}, commit=True)
        (lost,) = (name for name in os.listdir(sys.argv[1]) if name.endswith(".parquet"))
        os.remove(f"{sys.argv[1]}/{lost}")
        assert table.info().compaction_error is None
        for key in range(1, 10):
            table.insert({"id": key}, commit=True)
        while table.info().compaction_error is None:
            time.sleep(0.01)
        print(lost in table.info().compaction_error, table.info().files_to_compact, table.insert({"id": 10}).inserted)
    """
    assert run(script, tmp_path) == "True 10 1"


def test_ctrl_c_cancels_a_compaction(tmp_path):
    script = """
        table.insert({"id": 1}, commit=True)
        table.insert({"id": 2}, commit=True)
        release = hold("compaction")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            table.compact()
        except KeyboardInterrupt:
            release()
            print(table.version, table.info().files)
    """
    assert run(script, tmp_path) == "2 2"


@pytest.mark.parametrize("drop", ["table.close()", "del table"])
def test_other_threads_run_while_a_table_waits_for_its_compaction(tmp_path, drop):
    script = f"""
        threading.Timer(0.2, stall_compaction(table)).start()
        {drop}
        print(lechwe.open(sys.argv[1]).info().files_to_compact)
    """
    assert run(script, tmp_path) == "0"


def test_parent_and_child_both_go_on_after_a_fork_during_compaction(tmp_path):
    script = """
        warnings.simplefilter("ignore", DeprecationWarning)  # Of a fork in a process that has threads.
        for delay in (0, 0, 0.001, 0.003, 0.01, 0.1):
            release = stall_compaction(table)
            first = table.info().rows
            time.sleep(delay)
            child = os.fork()
            release()
            mine = range(first + (child == 0), first + 24, 2)
            for key in mine:  # Enough for each to begin a compaction of its own.
                table.insert({"id": key}, commit=True)
                assert table.get(key) == {"id": key}
            if child == 0:
                table.compact()
                assert table.info().compaction_error is None
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
            assert (table.info().rows, table.info().compaction_error) == (first + 24, None)
        print(table.info().rows)
    """
    assert_sound(tmp_path, int(run(script, tmp_path)))


def test_a_forked_child_can_exit_without_touching_the_table(tmp_path):
    script = """
        warnings.simplefilter("ignore", DeprecationWarning)
        release = stall_compaction(table)
        child = os.fork()
        if child == 0:
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
        release()
        print(table.info().rows)
    """
    assert_sound(tmp_path, int(run(script, tmp_path)))


def test_a_child_does_not_keep_the_lock_of_a_parent_that_dies_while_compacting(tmp_path):
    script = """
        warnings.simplefilter("ignore", DeprecationWarning)
        release = stall_compaction(table)
        if os.fork() != 0:
            os._exit(0)
        signal.alarm(60)
        release()
        table.compact()
        print(table.info().files)
    """
    assert int(run(script, tmp_path)) == 1


def test_the_interpreter_can_exit_while_daemon_threads_write(tmp_path):
    script = """
        def write():
            while True:
                table.upsert({"id": range(2000)}, commit=True)

        for _ in range(3):
            threading.Thread(target=write, daemon=True).start()
        while table.version < 30:
            time.sleep(0.01)
    """
    run(script, tmp_path)
    assert_sound(tmp_path, 2000)


def test_a_compaction_can_finish_while_the_process_tears_its_libraries_down(tmp_path):
    script = """
        table = lechwe.create(sys.argv[1] + "/wide", "id bigint, v double, l int[]", key="id")
        for first in range(10):
            rows = {"id": range(first, 400_000, 10), "v": [None, 1.5] * 20_000, "l": [[1, 2]] * 40_000}
            table.insert(rows, commit=True)
        ctypes.CDLL(None).exit(0)
    """
    run(script, tmp_path)
    assert_sound(tmp_path / "wide", 400_000)


@pytest.mark.parametrize(
    "keep", ["", "ctypes.pythonapi.Py_IncRef(ctypes.py_object(table))"], ids=["collected", "never collected"]
)
def test_the_interpreter_can_exit_during_compaction(tmp_path, keep):
    script = f"""
        {keep}
        for first in range(10):
            table.insert({{"id": range(first, 3_000_000, 10)}}, commit=True)
    """
    run(script, tmp_path)
    assert_sound(tmp_path, 3_000_000)
    assert lechwe.open(tmp_path).info().files_to_compact == 0
