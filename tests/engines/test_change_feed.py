"""Lechwe and delta-rs read each other's changes."""

from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import lechwe

from .test_published_tables import published, rows_of

FEED_ON = {"delta.enableChangeDataFeed": "true"}
ADDED = ["_change_type", "_commit_version", "_commit_timestamp"]


def assert_feeds_agree(path, first):
    found = lechwe.open(path).changes(first).to_arrow()
    expected = pa.table(DeltaTable(path).load_cdf(starting_version=first).read_all())
    assert found.num_rows > 0
    assert rows_of(found) == rows_of(expected.select(found.column_names).cast(found.schema))


def changes_in(table, version):
    rows = table.changes(version, version).to_arrow().drop_columns(ADDED[1:])
    return [tuple(row.values()) for row in rows.to_pylist()]


@pytest.mark.parametrize("mode", ["mor", "cow"])
@pytest.mark.parametrize("partition_by", [None, "p"])
def test_delta_rs_reads_our_changes(tmp_path, mode, partition_by):
    schema = "id bigint, p string, v struct(a bigint)"
    with lechwe.create(tmp_path, schema, "id", partition_by=partition_by, mode=mode, properties=FEED_ON) as table:
        table.upsert([{"id": id, "p": "ab"[id % 2], "v": {"a": id}} for id in range(8)], commit=True)
        table.upsert([{"id": 1, "p": "c"}, {"id": 2, "v": None}, {"id": 9, "p": "a"}], commit=True)
        table.upsert([{"id": 4, "p": "a"}], commit=True)  # Changes nothing.
        table.delete(where="p = 'b'")
        table.compact()
        table.restore(2)
        table.overwrite([{"id": 0, "p": "z"}])
    assert_feeds_agree(tmp_path, 0)


def test_a_column_that_is_added_again_after_a_restore_is_new_and_delta_rs_still_writes_the_table(tmp_path):
    with lechwe.create(tmp_path, "id bigint", "id", mode="cow", properties=FEED_ON) as table:
        table.upsert({"id": 1}, commit=True)
        table.upsert({"id": 1, "w": "old"}, add_columns=True)
        table.restore(1)
        table.upsert({"id": 2, "w": "new"}, add_columns=True)
        write_deltalake(tmp_path, pa.table({"id": [3], "w": ["theirs"]}), mode="append")
        inserted = [row["w"] for row in table.changes(0).to_arrow().to_pylist() if row["_change_type"] == "insert"]
        assert inserted == [None, "new", "theirs"]
        assert "old" not in table.changes(0).to_arrow()["w"].to_pylist()

        restored = table.restore(2).version
    theirs = pa.table(DeltaTable(tmp_path).load_cdf(starting_version=restored).read_all())
    assert sorted(zip(*theirs.select(["id", "_change_type", "w"]).to_pydict().values(), strict=True)) == [
        (1, "update_postimage", "old"),
        (1, "update_preimage", None),
        (2, "delete", None),
        (3, "delete", None),
    ]


def test_we_read_the_changes_of_delta_rs(tmp_path):
    rows = pa.table({"id": [1, 2, 3, 4], "p": ["a", "a", "b", None], "v": [1.5, 2.5, 3.5, 4.5]})
    write_deltalake(tmp_path, rows, partition_by="p", configuration=FEED_ON)
    DeltaTable(tmp_path).update({"p": "'c'"}, predicate="id = 1")
    write_deltalake(tmp_path, rows.slice(2), mode="append")
    DeltaTable(tmp_path).optimize.compact()
    DeltaTable(tmp_path).delete("id = 4")
    DeltaTable(tmp_path).delete("p = 'b'")
    assert_feeds_agree(tmp_path, 0)


def test_rows_that_another_engine_only_rewrote_drop_out(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [3, 1, 2], "v": ["c", "a", "b"]}))
    DeltaTable(tmp_path).update({"v": "'x'"}, predicate="id = 1")
    assert changes_in(lechwe.open(tmp_path), 1) == [(1, "a", "delete"), (1, "x", "insert")]

    lechwe.adopt(tmp_path, "id")
    DeltaTable(tmp_path).update({"v": "'y'"}, predicate="id = 2")
    table = lechwe.open(tmp_path)
    assert changes_in(table, table.version) == [(2, "b", "update_preimage"), (2, "y", "update_postimage")]


def test_the_feed_crosses_a_new_order_of_columns_but_not_a_new_type(tmp_path):
    write_deltalake(tmp_path, pa.table({"p": ["a", "b"], "v": [1, 2]}), partition_by="p")
    replace = {"mode": "overwrite", "schema_mode": "overwrite", "partition_by": "p"}
    write_deltalake(tmp_path, pa.table({"w": [None, "new"], "v": [1, 3], "p": ["a", "b"]}), **replace)
    write_deltalake(tmp_path, pa.table({"v": ["text"], "p": ["a"]}), **replace)
    table = lechwe.open(tmp_path)
    assert changes_in(table, 1) == [(None, 2, "b", "delete"), ("new", 3, "b", "insert")]
    with pytest.raises(lechwe.UnsupportedError, match="was bigint"):
        changes_in(table, 2)


@pytest.mark.parametrize(("name", "first"), [("cdf-table-backtick-column-names", 0), ("checkpoint-cdf-table", 3)])
def test_the_feed_of_a_published_table_agrees_with_delta_rs(tmp_path, name, first):
    assert_feeds_agree(published("delta", name, tmp_path) / "table", first)


@pytest.mark.parametrize(
    "name",
    [
        "cdf-column-mapping-id-mode",
        "basic-with-inserts-merge",
        "basic-with-inserts-overwrite-restore",
        "dv-partitioned-with-checkpoint",
        "log-replay-dv-key-cases",
        "time-travel-schema-changes-b",
    ],
)
def test_replaying_the_feed_of_a_published_table_gives_its_rows(tmp_path, name):
    case = published("delta", name, tmp_path)
    expected = pq.read_table(case / "expected.parquet")
    rows = Counter()
    feed = lechwe.open(case / "table").changes(0).to_arrow()
    for i, change in enumerate(feed["_change_type"].to_pylist()):
        (row,) = rows_of(feed.select(expected.column_names).slice(i, 1))
        rows[row] += 1 if change in ("insert", "update_postimage") else -1
        assert rows[row] >= 0
    assert rows == rows_of(expected)
