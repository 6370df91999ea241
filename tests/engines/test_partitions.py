"""Other engines read Lechwe's partitioned tables, and Lechwe reads and writes theirs."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import lechwe

from .judges import READERS, Where, assert_same_rows, copy_from_checkpoint, with_each

AWKWARD = ["a b", "a%20b", "50%", "a/b", "/a/", "x:y", "k=v", "a+b", "..", "Zürich", "東京", "a#b?c", "a\nb", " "]

VALUES = {
    "boolean": pa.array([True, False]),
    "tinyint": pa.array([-128, 127], pa.int8()),
    "smallint": pa.array([-32768, 0], pa.int16()),
    "int": pa.array([-(2**31), 2**31 - 1], pa.int32()),
    "bigint": pa.array([-(2**63), 2**63 - 1]),
    "string": pa.array(["null", "007"]),
    "date": pa.array([date(1, 1, 1), date(2024, 2, 29), date(9999, 12, 31)]),
    "timestamp": pa.array([datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(2024, 3, 1)]),
    "timestamptz": pa.array([datetime(1969, 12, 31, 23, 59, 59, 999999, UTC), datetime(2024, 3, 1, tzinfo=UTC)]),
    "decimal": pa.array([Decimal("-0.0000000005"), Decimal("0"), Decimal("12.5")], pa.decimal128(12, 10)),
    "long decimal": pa.array([Decimal("9" * 38), Decimal("-1")], pa.decimal128(38, 0)),
}


def rows_with(values, v=0):
    """A row for each value of p, and one for NULL."""
    p = pa.concat_arrays([values, pa.nulls(1, values.type)])
    return pa.table({"id": range(len(p)), "p": p, "v": [v] * len(p)})


@with_each(READERS)
@pytest.mark.parametrize("values", VALUES.values(), ids=VALUES.keys())
def test_each_type_of_partition_column(tmp_path, values, read):
    rows = rows_with(values)
    with lechwe.create(tmp_path, rows.schema, key="id", partition_by="p") as table:
        table.upsert(rows)
    assert_same_rows(read(tmp_path), rows)
    assert_same_rows(read(tmp_path, Where("p is null", pl.col("p").is_null())), rows[-1:])


@with_each(READERS)
def test_awkward_characters_in_a_partition_value(tmp_path, read):
    path = tmp_path / "t"
    rows = rows_with(pa.array(AWKWARD), v=1)
    table = lechwe.create(path, rows.schema, key="id", partition_by="p")
    table.upsert(rows_with(pa.array(AWKWARD)), commit=True)
    table.update(rows.select(["id", "v"]), commit=True)
    assert_same_rows(read(path), rows)
    table.compact()
    assert_same_rows(read(path), rows)
    for row, value in enumerate(AWKWARD):
        assert_same_rows(read(path, Where(f"p = '{value}'", pl.col("p") == value)), rows.slice(row, 1))
    assert list(tmp_path.iterdir()) == [path]
    assert {file.parent.parent for file in path.rglob("part-*.parquet")} == {path}


@with_each(READERS)
def test_a_key_moves_between_partitions(tmp_path, read):
    table = lechwe.create(tmp_path, "id bigint, p string, ts bigint", key="id", order_by="ts", partition_by="p")
    table.upsert([{"id": 1, "p": "eu", "ts": 1}, {"id": 2, "p": "eu", "ts": 1}], commit=True)
    for region, ts in [("us", 2), ("asia", 3), ("eu", 2)]:
        table.upsert({"id": 1, "p": region, "ts": ts}, commit=True)
    expected = pa.table({"id": [1, 2], "p": ["asia", "eu"], "ts": [3, 1]})
    for _ in ("before compaction", "after"):
        assert_same_rows(read(tmp_path), expected)
        assert_same_rows(read(tmp_path, Where("p in ('eu', 'us')", pl.col("p").is_in(["eu", "us"]))), expected[1:])
        table.compact()


@with_each(READERS)
def test_a_checkpoint_of_partitions_and_tablets_stands_in_for_the_commits_before_it(tmp_path, read):
    rows = pa.table({"id": [1, 2, 3, 4], "p": ["a/b", "a/b", None, "c"], "day": [date(2024, 3, 1)] * 4})
    layout = {"partition_by": ["p", "day"], "buckets": 1, "ranges": [(None, 4), (4, None)]}
    table = lechwe.create(tmp_path / "t", rows.schema, key="id", properties={"delta.checkpointInterval": "2"}, **layout)
    table.upsert(rows, commit=True)
    assert table.delete({"id": 2}, commit=True).version == 2
    table.close()
    assert_same_rows(read(copy_from_checkpoint(tmp_path / "t", 2)), rows.take([0, 2, 3]))


@with_each(READERS)
def test_the_rows_of_a_dropped_range_are_gone(tmp_path, read):
    rows = pa.table({"id": range(30)})
    table = lechwe.create(tmp_path, rows.schema, key="id", buckets=3, ranges=[(0, 10), (10, None)])
    table.upsert(rows)
    table.alter(drop_ranges=[(0, 10)])
    assert_same_rows(read(tmp_path), rows[10:])


FOREIGN_VALUES = {
    **{name: VALUES[name] for name in ("boolean", "bigint", "date", "timestamp", "timestamptz")},
    "string": pa.array(AWKWARD),
    "decimal": pa.array([Decimal("0.05"), Decimal("12.50")], pa.decimal128(10, 2)),
    "float": pa.array([0.1, -2.5], pa.float32()),
    "double": pa.array([0.1, 1e20]),
}


@pytest.mark.parametrize("values", FOREIGN_VALUES.values(), ids=FOREIGN_VALUES.keys())
def test_a_partitioned_table_that_delta_rs_wrote_is_read(tmp_path, values):
    rows = rows_with(values)
    write_deltalake(tmp_path, rows, partition_by=["p"])
    assert_same_rows(lechwe.open(tmp_path).scan().to_arrow(), rows)
    DeltaTable(tmp_path).create_checkpoint()
    assert_same_rows(lechwe.open(tmp_path).scan(where="p is not null").to_arrow(), rows[:-1])


@pytest.mark.parametrize(
    "changed",
    [{"buckets": "3"}, {"buckets": "many"}, {"bucketBy": "gone"}, {"ranges": "/70,70/"}, {"ranges": "%"}],
    ids=str,
)
def test_a_layout_property_that_another_engine_changes_gives_no_wrong_answer(tmp_path, changed):
    table = lechwe.create(tmp_path, "id bigint, v bigint", key="id", buckets=8, ranges=[(None, 50), (50, None)])
    table.upsert({"id": range(100), "v": [0] * 100}, commit=True)
    log = tmp_path / "_delta_log"
    (line,) = (line for line in (log / f"{0:020}.json").read_text().splitlines() if '"metaData"' in line)
    action = json.loads(line)
    action["metaData"]["configuration"] |= {f"lechwe.{name}": value for name, value in changed.items()}
    (log / f"{2:020}.json").write_text(json.dumps(action) + "\n")

    assert table.upsert({"id": range(0, 100, 2), "v": [1] * 50}, commit=True).updated == 50
    for handle in (table, lechwe.open(tmp_path)):
        for key in range(100):
            assert handle.scan(where=f"id = {key}").to_arrow().to_pylist() == [{"id": key, "v": 1 - key % 2}]
        handle.compact()
    assert table.check().ok
