"""The past of a table: reading it, following it, naming it, going back to it and giving it up."""

import json
import os
import pty
import select
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")

FIRST, SECOND = [(1, 1, "x", "y"), (2, 1, "p", "q")], [(1, 2, "new", "y"), (2, 1, "p", "q")]


@pytest.fixture
def changed(cli, orders):
    """Versions 1 and 2 hold FIRST and SECOND."""
    time.sleep(0.02)  # So that each has a time of its own.
    cli.write("update", "id,ts,a\n1,2,new\n")


def report(cli, *words, **options):
    return json.loads(cli(*words, "--json", **options))


@contextmanager
def following(cli, *words, **options):
    with cli.start("changes", "t", "--follow", *words, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, wanted):
    shown = b""
    while wanted not in shown:
        assert select.select([descriptor], [], [], 60)[0], shown
        chunk = os.read(descriptor, 65536)
        assert chunk, shown
        shown += chunk


def test_history_gives_times_that_as_of_takes(cli, changed):
    entries = report(cli, "history", "t")
    assert [entry["version"] for entry in entries] == [2, 1, 0]
    assert [cli.rows("--as-of", entry["timestamp"]) for entry in entries] == [SECOND, FIRST, []]
    header, line = cli("history", "t", "--limit", 1).splitlines()
    timeline = "instant,action," if cli.kind.format == "hudi" else ""
    assert header.startswith(f"version,timestamp,{timeline}operation") and line.startswith(
        f"2,{entries[0]['timestamp']},"
    )


def test_scan_and_get_read_a_version(cli, changed):
    assert cli.rows("--version", 1) == FIRST
    assert cli.rows("--view", "read-optimized") == (FIRST if cli.kind == ("hudi", "mor") else SECOND)
    assert cli("get", "t", 1, "--version", 1) == "id,ts,a,b\n1,1,x,y\n"
    assert "99" in cli("scan", "t", "--version", 99, code=1)


def test_a_version_a_time_or_an_instant_marks_the_past(cli, changed):
    second, first, _ = report(cli, "history", "t")
    spellings = [lambda entry: entry["version"], lambda entry: entry["timestamp"]]
    if cli.kind.format == "hudi":
        spellings.append(lambda entry: entry["parameters"]["instant"])
        assert cli.rows("--as-of", first["parameters"]["instant"]) == FIRST
    for spell in spellings:
        assert cli.rows("--since", spell(first)) == SECOND[:1]
        assert cli.rows("--view", "incremental", "--since", spell(second)) == []
        assert cli("changes", "t", "--from", spell(second)) == cli("changes", "t", "--from", 2)
        assert cli("changes", "t", "--from", "2001-01-01", "--to", spell(first)).count("insert") == 2
    assert cli.rows("--since", 0, "--version", 1) == cli.rows("--since", "2001-01-01", "--version", 1) == FIRST
    assert cli.rows("--view", "real-time") == SECOND


def test_changes_have_both_images(cli, changed):
    lines = cli("changes", "t", "--from", 2, "--to", 2).splitlines()
    assert lines[0] == "id,ts,a,b,_change_type,_commit_version,_commit_timestamp"
    assert sorted(line.rpartition(",")[0] for line in lines[1:]) == [
        "1,1,x,y,update_preimage,2",
        "1,2,new,y,update_postimage,2",
    ]
    cli("changes", "t", "--from", 0, "-o", "all.parquet")
    assert pq.read_table("all.parquet").num_rows == 4


def test_follow_shows_each_version_on_a_terminal_until_ctrl_c(cli, orders):
    ours, theirs = pty.openpty()
    with following(cli, "--from", 2, stdout=theirs) as process:
        for word in ("early", "late"):
            cli.write("upsert", f"id,ts,a\n{len(word)},1,{word}\n")
            read_until(ours, word.encode())
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    os.close(ours)
    os.close(theirs)


def test_follow_ends_when_its_reader_goes_though_nothing_changes(cli, orders):
    with following(cli, "--from", 1) as process:
        read_until(process.stdout.fileno(), b"insert")
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_follow_ends_at_the_last_version_asked_for(cli, orders):
    with following(cli, "--from", 2, "--to", 2, "--json") as process:
        cli.write("delete", "id\n2\n")
        assert json.loads(process.communicate(timeout=60)[0])["_change_type"] == "delete"
        assert process.returncode == 0


def test_restore_makes_a_new_version(cli, changed):
    assert report(cli, "restore", "t", "--version", 1)["version"] == 3
    assert (cli.rows(), cli.rows("--version", 2)) == (FIRST, SECOND)
    assert "99" in cli("restore", "t", "--version", 99, code=1)


def test_a_tag_names_a_version(cli, changed):
    assert report(cli, "tag", "t", "before", "--version", 1)["version"] == 1
    assert (cli.rows("--tag", "before"), cli.info()["tags"]) == (FIRST, {"before": 1})
    assert [entry["version"] for entry in report(cli, "history", "t") if entry["tags"] == ["before"]] == [1]
    assert report(cli, "tag", "t", "before", "--delete") == {"tag": "before", "deleted": True}
    assert "before" in cli("scan", "t", "--tag", "before", code=1)


def test_vacuum_needs_force_for_a_short_retention(cli, changed):
    cli.write("overwrite", "id,ts\n9,1\n")
    assert "removed: files 0" in cli("vacuum", "t")
    assert "force" in cli("vacuum", "t", "--retain", "0s", code=1)
    *listed, summary = cli("vacuum", "t", "--retain", "0", "--force", "--dry-run").splitlines()
    assert listed and summary.startswith("would remove") and all(Path("t", name).exists() for name in listed)
    assert set(listed) <= set(report(cli, "vacuum", "t", "--retain", "0s", "--force")["removed"])
    assert "no longer" in cli("scan", "t", "--version", 1, code=1)
    assert cli.rows() == [(9, 1, None, None)]


def test_erase_is_blocked_by_a_tag(cli, changed):
    cli("tag", "t", "audit")
    assert "audit" in cli("erase", "t", "-", stdin="id\n1\n", code=1)
    cli("tag", "t", "audit", "--delete")
    assert report(cli, "erase", "t", "-", stdin="id\n1\n")["rows"] == 1
    assert cli.rows() == FIRST[1:]
    assert {key for file in Path("t").glob("*.parquet") for key in pq.read_table(file)["id"].to_pylist()} == {2}


@pytest.mark.kinds("delta-mor")
def test_adopt_gives_a_folder_of_parquet_files_a_key(cli):
    os.mkdir("t")
    pq.write_table(pa.table({"id": [1, 2, 2], "ts": [1, 5, 3]}), "t/a.parquet")
    shown = cli("adopt", "t", "--key", "id", "--dry-run")
    assert "duplicate keys 1" in shown and "--remove-duplicates" in shown
    assert "nope" in cli("adopt", "t", "--key", "nope", code=1)
    assert os.listdir("t") == ["a.parquet"]
    done = report(cli, "adopt", "t", "--key", "id", "--order-by", "ts", "--remove-duplicates")
    assert (done["duplicate_rows"], cli.info()["key"], cli.rows()) == (1, ["id"], [(1, 1), (2, 5)])
