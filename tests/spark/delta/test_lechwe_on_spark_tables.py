"""Lechwe adopts and writes tables that Spark made, and Spark goes on with them."""

from datetime import UTC, datetime

import pytest

import lechwe

VECTORS = "delta.enableDeletionVectors = true"
FEED = "delta.enableChangeDataFeed = true"

# What follows "using delta". Features share a table, as each table takes Spark some seconds.
TABLES = {
    "plain": "",
    "column mapping by name, partitions and the change feed": (
        f"partitioned by (region) tblproperties (delta.columnMapping.mode = 'name', {FEED})"
    ),
    "column mapping by id, in-commit timestamps and V2 checkpoints": (
        "tblproperties (delta.columnMapping.mode = 'id', delta.enableInCommitTimestamps = true, "
        f"delta.checkpointPolicy = 'v2', delta.checkpointInterval = 2, {VECTORS})"
    ),
    "liquid clustering, row tracking and the change feed": (
        f"cluster by (v) tblproperties (delta.enableRowTracking = true, {VECTORS}, {FEED})"
    ),
}


@pytest.mark.parametrize("clauses", TABLES.values(), ids=TABLES.keys())
def test_both_write_to_an_adopted_table(shared, clauses):
    shared.sql(f"create table $t (id bigint, ts int, region string, v string) using delta {clauses}")
    shared.sql(
        "insert into $t select /*+ coalesce(1) */ * from values "
        "(3, 1, 'eu', 'c'), (1, 1, 'eu', 'a'), (2, 2, 'eu', 'b'), (2, 1, 'us', 'duplicate'), (4, 1, 'us', 'd')"
    )
    protocols = shared.protocols()
    assert lechwe.adopt(shared.path, "id", order_by="ts", remove_duplicates=True).duplicate_rows == 1

    table = lechwe.open(shared.path)
    table.upsert([{"id": 1, "ts": 2, "region": "us"}, {"id": 5, "ts": 1, "region": "eu", "v": "e"}])
    table.delete([{"id": 4}])
    shared.sql("update $t set v = 'spark' where id in (1, 3)")
    table.upsert({"id": 3, "ts": 3})
    table.compact()
    shared.sql("insert into $t values (6, 1, 'eu', 'f')")
    shared.sql("optimize $t")
    table.upsert({"id": 6, "ts": 2})

    shared.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    rows = [(1, 2, "us", "spark"), (2, 2, "eu", "b"), (3, 3, "eu", "spark"), (5, 1, "eu", "e"), (6, 2, "eu", "f")]
    shared.assert_rows(table, rows)
    assert shared.protocols() == protocols
    if FEED in clauses:
        shared.assert_same_changes(1)
    if "RowTracking" in clauses:
        assert len(set(shared.rows("select _metadata.row_id from $t"))) == len(rows)


def test_both_apply_a_default(shared):
    shared.sql(
        "create table $t (id bigint, status string default 'new', n int) using delta "
        "tblproperties ('delta.feature.allowColumnDefaults' = 'supported')"
    )
    lechwe.adopt(shared.path, "id")
    table = lechwe.open(shared.path)
    table.upsert({"id": 1, "n": 1})
    shared.sql("insert into $t (id, n) values (2, 2)")
    shared.assert_rows(table, [(1, "new", 1), (2, "new", 2)])


def test_spark_reads_its_parquet_folder_as_the_table_that_it_has_become(shared):
    rows = shared.sql("select id, timestamp'2024-03-01 12:00:00' as `made at`, id % 2 as half from range(4)")
    rows.coalesce(1).write.partitionBy("half").parquet(str(shared.path))
    lechwe.adopt(shared.path, "id")
    table = lechwe.open(shared.path)
    table.upsert({"id": 0, "half": 7})
    shared.sql("delete from $t where id = 3")
    made = datetime(2024, 3, 1, 12, tzinfo=UTC)
    assert shared.rows("select id, half from $t where `made at` = '2024-03-01 12:00:00'") == [(0, 7), (1, 1), (2, 0)]
    assert table.get_many([0, 3]).to_arrow().to_pylist() == [{"id": 0, "made at": made, "half": 7}]
