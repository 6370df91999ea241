import fcntl
import json
import os
import signal
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")


@pytest.fixture
def changed(cli, orders):
    """The table t, with two files, three live rows, a dead one and a tombstone."""
    cli.write("upsert", "id,ts\n2,2\n3,2\n")
    cli.write("delete", "id,ts\n9,5\n")


def report(cli, *words):
    fields = json.loads(cli(*words, "--json"))
    assert fields.pop("seconds") > 0
    return fields


@pytest.mark.kinds("delta-mor")
def test_compact_drops_dead_rows_and_changes_no_answer(cli, changed):
    rows = cli.rows()
    assert cli.info()["dead_share"] == 0.25
    assert "dead rows   1 (25.0%)" in cli("info", "t")
    assert report(cli, "compact", "t") == {
        "files_removed": 2,
        "files_added": 1,
        "rows_copied": 3,
        "dead_rows_dropped": 1,
        "bytes_written": cli.info()["bytes"],
        "version": 4,
    }
    assert (cli.rows(), cli.info()["dead_share"]) == (rows, 0)
    assert cli("compact", "t").startswith("no file needs rewriting; version 4")


def test_a_late_event_brings_its_row_back_only_after_a_purge(cli, changed):
    assert cli("compact", "t").startswith("files ")
    assert cli.write("upsert", "id,ts\n9,4\n")["stale"] == 1
    cli("compact", "t", "--purge-tombstones")
    assert cli.write("upsert", "id,ts\n9,4\n")["inserted"] == 1


@pytest.mark.parametrize(("automatic", "files", "to_compact"), [("true", 1, 0), ("false", 10, 10)])
def test_a_write_sees_its_small_compaction_through_before_it_exits(cli, automatic, files, to_compact):
    for key in range(10):
        written = cli.write("upsert", f"id\n{key}\n", "--key", "id", "--set", f"lechwe.autoCompact={automatic}")
        assert written["version"] == key + 1
    info = cli.info()
    assert (info["rows"], info["files"], info["files_to_compact"]) == (10, files, to_compact)
    assert ("to compact  10" in cli("info", "t")) == (to_compact > 0)


@pytest.mark.parametrize(("words", "ids"), [((), "12,13,14,15"), (("--z-order",), "8,9,12,13")])
def test_compact_orders_the_rows_by_other_columns(cli, words, ids):
    cli.write("insert", "id,a,b\n" + "".join(f"{id},{(15 - id) // 4},{id % 4}\n" for id in range(16)), "--key", "id")
    cli("compact", "t", "--cluster-by", "a,b", *words)
    assert ",".join(str(row[0]) for row in cli.rows("--limit", 4)) == ids


def test_a_backup_is_a_table_of_its_own(cli, changed):
    rows = cli.rows()
    copied = report(cli, "backup", "t", "copy")
    assert (copied["version"], copied["bytes"] > cli.info()["bytes"]) == (3, True)
    cli.write("delete", "id,ts\n1,9\n")
    assert cli.rows(table="copy") == rows
    assert "empty" in cli("backup", "t", "copy", code=1)
    assert cli("backup", "t", "other").startswith("copied: files ")


def catches(process, number):
    (line,) = (line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if "SigCgt" in line)
    return int(line.split()[1], 16) >> (number - 1) & 1


def test_ctrl_c_cancels_a_compaction(cli, changed):
    files = sorted(Path("t").glob("*.parquet"))
    with open(f"t/{cli.kind.index_folder}/compaction.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = cli.start("compact", "t")
        while process.poll() is None and not catches(process, signal.SIGINT):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60) == (b"", b"lechwe: interrupted; no row changed\n")
    assert (process.returncode, cli.info()["version"], sorted(Path("t").glob("*.parquet"))) == (1, 3, files)


def test_a_sound_table_passes_the_check(cli, changed):
    files = 3 if cli.kind == ("hudi", "mor") else 2  # A log file counts too.
    assert cli("check", "t").startswith(f"sound: files {files}, rows 3; version 3")
    assert report(cli, "check", "t") == {
        "ok": True,
        "version": 3,
        "files": files,
        "rows": 3,
        "unflushed_rows": 0,
        "problems": [],
    }


def test_a_damaged_index_fails_the_check_until_it_is_repaired(cli, changed):
    run = max(Path("t", cli.kind.index_folder).glob("*.run"), key=lambda run: run.stat().st_mtime)
    run.write_bytes(b"damaged")
    assert "t has 1 problem; --repair" in cli("check", "t", code=1)
    repaired, summary = cli("check", "t", "--repair").splitlines()
    assert repaired.startswith("repaired: ") and run.name in repaired and summary.startswith("sound")
    assert report(cli, "check", "t")["problems"] == []


@pytest.mark.kinds("delta-mor")
def test_a_lost_data_file_is_named_and_cannot_be_repaired(cli, changed):
    lost = next(Path("t").glob("*.parquet"))
    lost.unlink()
    process = cli.start("check", "t", "--repair", "--json")
    output, errors = process.communicate(timeout=60)
    found = json.loads(output)
    assert (process.returncode, found["ok"], found["problems"][0]["repaired"]) == (1, False, False)
    assert lost.name in found["problems"][0]["message"]
    assert b"cannot be repaired" in errors


@pytest.mark.kinds("delta-mor")
def test_a_problem_exits_1_even_if_no_one_reads_the_report(cli, changed):
    next(Path("t").glob("*.parquet")).unlink()
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed:
        assert "problem" in cli("check", "t", stdout=closed, code=1)
