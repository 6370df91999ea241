"""Spark reads the row ids and row commit versions that Lechwe keeps."""

import json

import pytest

import lechwe

# What follows "using delta", up to the property that turns row tracking on.
TABLES = {
    "deletion vectors": "tblproperties (delta.enableDeletionVectors = true,",
    "copy-on-write, partitions and column mapping by id": (
        "partitioned by (region) tblproperties (delta.enableDeletionVectors = false, delta.columnMapping.mode = 'id',"
    ),
}


def identities(shared):
    """The row id and the row commit version of each key."""
    shared.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    rows = shared.rows("select id, _metadata.row_id, _metadata.row_commit_version from $t")
    assert len({row_id for _, row_id, _ in rows}) == len(rows)
    return {key: (row_id, version) for key, row_id, version in rows}


def preserved(shared, version):
    first_line = (shared.path / "_delta_log" / f"{version:020}.json").read_text().splitlines()[0]
    return json.loads(first_line)["commitInfo"]["tags"]["delta.rowTracking.preserved"]


@pytest.mark.parametrize("clauses", TABLES.values(), ids=TABLES.keys())
def test_rows_keep_their_ids(shared, clauses):
    shared.sql(f"create table $t (id bigint, region int, v int) using delta {clauses} delta.enableRowTracking = true)")
    shared.sql("insert into $t select /*+ coalesce(1) */ 7 - id, cast(id % 2 as int), 0 from range(8)")
    shared.sql("update $t set v = 1 where id in (1, 2)")  # Spark's own hidden columns.
    expected = identities(shared)
    lechwe.adopt(shared.path, "id")
    table = lechwe.open(shared.path)

    rows = [{"id": 1, "v": 2}, {"id": 3, "region": 5}, {"id": 10, "region": 0}]
    updated = table.upsert(rows, commit=True).version
    found = identities(shared)
    assert found[10][0] not in {row_id for row_id, _ in expected.values()}
    expected |= {1: (expected[1][0], updated), 3: (expected[3][0], updated), 10: (found[10][0], updated)}
    assert found == expected

    table.delete([{"id": 4}], commit=True)
    table.compact()
    table.restore(updated)
    table.compact(cluster_by=["v"])
    assert {preserved(shared, version) for version in range(updated, table.version + 1)} == {"true"}
    table.erase([{"id": 5}])
    del expected[5]
    assert identities(shared) == expected

    shared.sql("update $t set v = 3 where id = 3")
    expected[3] = (expected[3][0], table.version)
    assert identities(shared) == expected


def test_a_file_that_returns_keeps_the_ids_that_it_has_been_given_since(shared):
    with lechwe.create(shared.path, "id bigint, v int", "id") as table:
        before = table.upsert([{"id": id, "v": 0} for id in range(3)], commit=True).version
        shared.sql("alter table $t set tblproperties (delta.enableRowTracking = true)")
        expected = identities(shared)
        table.upsert({"id": 1, "v": 1}, commit=True)
        table.restore(before)
    assert identities(shared) == expected
