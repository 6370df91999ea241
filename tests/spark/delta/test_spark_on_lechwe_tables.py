"""Spark reads and writes tables that Lechwe made."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

import lechwe

in_both_modes = pytest.mark.parametrize("mode", ["mor", "cow"])


def upsert(table, *rows):
    return table.upsert([dict(zip(table.schema.names, row, strict=True)) for row in rows], commit=True)


@in_both_modes
def test_spark_reads_partitions_checkpoints_and_earlier_versions(shared, mode):
    table = lechwe.create(
        shared.path,
        "id bigint, region string, v int",
        key="id",
        partition_by="region",
        mode=mode,
        properties={"delta.checkpointInterval": "3"},
    )
    upsert(table, (1, "eu", 0), (2, "eu", 0), (3, "a/b c%", 0), (4, None, 0), (5, "eu", 0))
    upsert(table, (1, "us", 1), (4, None, 1))
    table.delete([{"id": 2}], commit=True)
    table.upsert({"id": 6, "region": "eu", "v": 2})
    table.flush()
    assert shared.rows("select id, v from $t version as of 2") == [(1, 1), (2, 0), (3, 0), (4, 1), (5, 0)]

    for version in range(3):  # Leaves only the checkpoint to start from.
        (shared.path / f"_delta_log/{version:020}.json").unlink()
    shared.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    shared.assert_rows(table, [(1, "us", 1), (3, "a/b c%", 0), (4, None, 1), (5, "eu", 0), (6, "eu", 2)])
    assert shared.rows("select id from $t where region = 'eu' and v < 1") == [(5,)]


def test_spark_reads_every_type(shared):
    values = {
        "flag": pa.array([True]),
        "tiny": pa.array([-128], pa.int8()),
        "real": pa.array([1.5], pa.float32()),
        "money": pa.array([Decimal("-12.34")], pa.decimal128(10, 2)),
        "huge": pa.array([Decimal(10**37)], pa.decimal128(38, 0)),
        "text": pa.array(["žluť"]),
        "bytes": pa.array([b"\x00\xff"]),
        "day": pa.array([date(1500, 3, 1)]),
        "instant": pa.array([datetime(2024, 3, 1, 1, 2, 3, 4, UTC)]),
        "zoneless": pa.array([datetime(2024, 3, 1, 1, 2, 3, 4)]),
        "list": pa.array([[1, None]]),
        "map": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int32())),
        "struct": pa.array([{"x": [{"y": "z"}]}]),
    }
    rows = pa.table({"id": [1, 2]} | {name: pa.concat_arrays([v, pa.nulls(1, v.type)]) for name, v in values.items()})
    lechwe.create(shared.path, rows.schema, key="id").upsert(rows, commit=True)
    assert shared.rows() == shared.ordered(rows)


def test_spark_reads_added_dropped_renamed_and_widened_columns(shared):
    table = lechwe.create(shared.path, "id bigint, n int, old string, gone string", key="id")
    upsert(table, (1, 1, "a", "x"), (2, 2, "b", "x"))
    table.alter(add="extra double", drop="gone", rename={"old": "new"}, widen="n bigint")
    upsert(table, (2, 2**40, "B", 0.5))
    shared.assert_rows(table, [(1, 1, "a", None), (2, 2**40, "B", 0.5)])
    shared.sql("update $t set new = 'A' where n = 1")
    shared.assert_rows(table, [(1, 1, "A", None), (2, 2**40, "B", 0.5)])


@in_both_modes
def test_spark_reads_the_change_feed(shared, mode):
    feed = {"delta.enableChangeDataFeed": "true"}
    schema = "id bigint, region string, v int"
    table = lechwe.create(shared.path, schema, key="id", partition_by="region", mode=mode, properties=feed)
    upsert(table, (1, "eu", 0), (2, "eu", 0), (3, "eu", 0))
    upsert(table, (1, "us", 1), (4, "eu", 1))
    table.delete([{"id": 2}], commit=True)
    table.compact()
    assert shared.rows("select id, region, v, _change_type from table_changes('$t', 2)") == [
        (1, "eu", 0, "update_preimage"),
        (1, "us", 1, "update_postimage"),
        (2, "eu", 0, "delete"),
        (4, "eu", 1, "insert"),
    ]
    shared.assert_same_changes(0)


@in_both_modes
def test_lechwe_goes_on_after_spark_merges_optimizes_restores_and_vacuums(shared, mode):
    table = lechwe.create(shared.path, "id bigint, ts int, v string", key="id", order_by="ts", mode=mode)
    upsert(table, (1, 1, "a"), (2, 1, "b"), (3, 1, "c"), (9, 1, "z"))
    table.delete([{"id": 9, "ts": 5}], commit=True)

    shared.sql(
        "merge into $t t using (select col1 id, 2 ts, 'spark' v from values (1), (4)) s on t.id = s.id "
        "when matched then update set * when not matched then insert *"
    )
    assert upsert(table, (1, 1, "late"), (4, 3, "ours")).stale == 1
    kept = table.version
    shared.sql("optimize $t")
    upsert(table, (2, 4, "ours"))
    shared.assert_rows(table, [(1, 2, "spark"), (2, 4, "ours"), (3, 1, "c"), (4, 3, "ours")])

    shared.sql(f"restore table $t to version as of {kept}")
    table.upsert({"id": 3, "ts": 6, "v": "logged"})
    before = len(list(shared.path.glob("*.parquet")))
    shared.sql("vacuum $t retain 0 hours")
    assert len(list(shared.path.glob("*.parquet"))) < before
    table.close()

    table = lechwe.open(shared.path)
    assert upsert(table, (9, 4, "revived")).stale == 1  # The tombstone has outlasted all of it.
    table.compact()
    shared.assert_rows(table, [(1, 2, "spark"), (2, 1, "b"), (3, 6, "logged"), (4, 3, "ours")])
