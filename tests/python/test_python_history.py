"""The past of a table: reading it, following it, naming it, going back to it and giving it up."""

import datetime as dt
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import lechwe

FIRST, SECOND, THIRD = [(1, "a"), (2, "b")], [(1, "new"), (2, "b")], [(1, "new")]

pytestmark = pytest.mark.kinds("delta-mor", "delta-cow", "hudi-mor", "hudi-cow")


@pytest.fixture
def table(tmp_path):
    """Versions 1 to 3 hold FIRST, SECOND and THIRD."""
    with lechwe.create(tmp_path, "id int, v string", key="id", properties={"lechwe.autoCompact": "false"}) as table:
        for write, rows in (
            (table.insert, {"id": [1, 2], "v": ["a", "b"]}),
            (table.update, {"id": 1, "v": "new"}),
            (table.delete, {"id": 2}),
        ):
            time.sleep(0.02)  # So that each has a time of its own.
            write(rows, commit=True)
        yield table


def scanned(table, **options):
    return sorted(table.scan(**options).to_polars().rows())


def changes_in(rows):
    return sorted((r["_commit_version"], r["_change_type"], r["id"], r["v"]) for r in rows.to_pylist())


def test_history_lists_the_versions_newest_first(table):
    entries = table.history()
    assert [entry.version for entry in entries] == [3, 2, 1, 0]
    assert table.history(limit=2) == entries[:2]
    assert abs(entries[0].timestamp - dt.datetime.now(dt.UTC)) < dt.timedelta(hours=1)
    assert "lechwe" in entries[0].engine.lower()


def test_the_past_opens_by_version_or_time_for_reading_only(table, tmp_path):
    then = table.history()[1].timestamp + dt.timedelta(milliseconds=10)
    elsewhere = then.astimezone(dt.timezone(dt.timedelta(hours=-5)))
    for as_of in (then, then.replace(tzinfo=None), elsewhere, str(elsewhere)):
        assert scanned(lechwe.open(tmp_path, as_of=as_of)) == SECOND
    past = lechwe.open(tmp_path, version=1)
    assert (past.version, past.get(1), scanned(past)) == (1, {"id": 1, "v": "a"}, FIRST)
    with pytest.raises(lechwe.Error):
        past.upsert({"id": 3})
    assert scanned(table) == THIRD


@pytest.mark.parametrize(
    ("past", "message"),
    [
        ({"version": 99}, "99"),
        ({"version": -1}, "version"),
        ({"as_of": "yesterday"}, "yesterday"),
        ({"as_of": 5}, "as_of"),
        ({"as_of": dt.date(2001, 1, 1)}, None),
        ({"tag": "nope"}, "nope"),
        ({"tag": ""}, "empty"),
        ({"version": 1, "tag": "a"}, "only one"),
    ],
)
def test_a_past_that_is_not_there_is_refused(table, tmp_path, past, message):
    with pytest.raises(lechwe.Error, match=message):
        lechwe.open(tmp_path, **past)


def test_the_read_optimized_view_waits_for_a_flush(tmp_path):
    table = lechwe.create(tmp_path, "id int", key="id", properties={"lechwe.flushInterval": "1h"})
    table.upsert({"id": 1})
    assert (scanned(table), scanned(table, view="read-optimized"), table.check().unflushed_rows) == ([(1,)], [], 1)
    table.flush()
    assert scanned(table, view="read-optimized") == [(1,)]
    with pytest.raises(lechwe.InvalidInputError, match="view"):
        table.scan(view="fast")


def test_the_incremental_view_and_the_feed_take_a_version_a_time_or_an_instant(table, tmp_path, kind):
    _, second, first, _ = table.history()
    assert scanned(table, since=1) == scanned(table, view="incremental", since=1, where="id = 1") == THIRD
    assert (scanned(table, since=2), scanned(lechwe.open(tmp_path, version=1), since=0)) == ([], FIRST)
    assert (first.instant is None, first.action is None) == (kind.format == "delta",) * 2
    for name in ["timestamp"] + ["instant"] * (kind.format == "hudi"):
        start, end = getattr(first, name), getattr(second, name)
        assert (scanned(table, since=start), scanned(table, since=end)) == (THIRD, [])
        assert scanned(lechwe.open(tmp_path, as_of=start)) == FIRST
        assert table.changes(from_time=end, to_time=end).to_arrow() == table.changes(2, 2).to_arrow()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.scan(view="incremental"), "go together"),
        (lambda t: t.scan(view="snapshot", since=1), "go together"),
        (lambda t: t.scan(since="soon"), "soon"),
        (lambda t: t.scan(since=-1), "since"),
        (lambda t: t.changes(), "from_version or from_time"),
        (lambda t: t.changes(1, from_time="2025-01-01"), "only one"),
    ],
)
@pytest.mark.kinds("delta-mor")
def test_a_bad_view_or_range_is_refused(table, call, message):
    with pytest.raises(lechwe.InvalidInputError, match=message):
        call(table)


def test_changes_include_both_ends(table):
    updates = [(2, "update_postimage", 1, "new"), (2, "update_preimage", 1, "a")]
    assert changes_in(table.changes(from_version=2).to_arrow()) == [*updates, (3, "delete", 2, "b")]
    assert changes_in(table.changes(2, 2).to_arrow()) == updates
    with pytest.raises(lechwe.InvalidInputError):
        table.changes(3, 1)


def test_a_followed_feed_gives_each_version_as_it_comes_until_the_table_is_closed(table):
    feed = iter(table.changes(4, follow=True))
    with ThreadPoolExecutor(1) as thread:
        try:
            for version in (4, 5):
                batch = thread.submit(next, feed)
                table.insert({"id": version}, commit=True)
                assert changes_in(batch.result(60)) == [(version, "insert", version, None)]
            rest = thread.submit(list, feed)
        finally:
            table.close()
        assert rest.result(60) == []


@pytest.mark.parametrize("read", ["list(feed)", "feed.to_arrow()", "pyarrow.table(feed)"])
@pytest.mark.kinds("delta-mor")
def test_ctrl_c_stops_a_followed_feed(table, tmp_path, read):
    script = f"""
import sys, lechwe, pyarrow
feed = lechwe.open(sys.argv[1]).changes(1, follow=True)
try:
    print(flush=True)
    {read}
except KeyboardInterrupt:
    sys.exit(7)
"""
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 7
        finally:
            process.kill()


def test_restore_makes_a_new_version(table, tmp_path):
    table.alter(add="n int")
    report = table.restore(1)
    assert (report.version, report.rows, scanned(table)) == (5, 2, FIRST)
    table.update({"id": 2, "v": "again"})
    assert table.get(2) == {"id": 2, "v": "again"}
    assert scanned(lechwe.open(tmp_path, version=3)) == THIRD


def test_a_tag_keeps_its_version_from_a_vacuum(table, tmp_path):
    assert (table.tag("first", 1), table.info().tags) == (1, {"first": 1})
    table.overwrite({"id": 9})
    table.vacuum("0s", force=True)
    assert scanned(lechwe.open(tmp_path, tag="first")) == FIRST
    table.tag("first", delete=True)
    assert table.vacuum(dt.timedelta(0), force=True).removed
    with pytest.raises(lechwe.Error):
        scanned(lechwe.open(tmp_path, version=1))
    assert scanned(table) == [(9, None)]


def test_a_dry_run_lists_what_a_vacuum_removes(table, tmp_path):
    table.overwrite({"id": 9})
    assert table.vacuum().removed == []
    listed = table.vacuum("0s", dry_run=True, force=True).removed
    assert listed and all((tmp_path / name).exists() for name in listed)
    assert table.vacuum("0s", force=True).oldest_version == table.info().oldest_version > 3
    assert not any((tmp_path / name).exists() for name in listed)


@pytest.mark.parametrize(
    ("retain", "message"), [("1s", "force"), ("soon", "soon"), (7, "timedelta"), (dt.timedelta(-1), "length of time")]
)
@pytest.mark.kinds("delta-mor")
def test_a_bad_retention_is_refused(table, retain, message):
    with pytest.raises(lechwe.InvalidInputError, match=message):
        table.vacuum(retain)


def test_erase_takes_keys_and_gives_up_the_past(table, tmp_path):
    table.insert({"id": 3, "v": "stays"})
    assert table.erase([1, 2]).rows == 1
    assert scanned(table) == [(3, "stays")]
    assert {v for file in tmp_path.glob("*.parquet") for v in pq.read_table(file)["v"].to_pylist()} == {"stays"}


@pytest.mark.kinds("delta-mor")
def test_adopt_reports_duplicates_and_removes_them_when_asked(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1, 2, 2], "ts": [1, 5, 3]}))
    report = lechwe.adopt(tmp_path, "id", order_by="ts", dry_run=True)
    assert (report.rows, report.duplicate_keys, report.duplicate_rows) == (3, 1, 1)
    assert report.changes and lechwe.open(tmp_path).info().key == []
    lechwe.adopt(tmp_path, ["id"], order_by="ts", remove_duplicates=True)
    table = lechwe.open(tmp_path)
    table.upsert({"id": 1, "ts": 2})
    assert scanned(table) == [(1, 2), (2, 5)]
