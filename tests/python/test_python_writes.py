"""Copy-on-write, tables without a key, overwrites, and deletes that list no keys."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable

import lechwe

pytestmark = pytest.mark.kinds("delta-mor", "delta-cow", "hudi-mor", "hudi-cow")


def rows_of(rows):
    return sorted(tuple(row.values()) for row in rows.to_pylist())


def scanned(table, **options):
    return rows_of(table.scan(**options).to_arrow())


@pytest.fixture
def table(tmp_path):
    with lechwe.create(tmp_path, "id int, region string, n int", "id", partition_by="region") as t:
        t.insert({"id": [1, 2, 3], "region": ["eu", "eu", "us"], "n": [10, 20, 30]}, commit=True)
        yield t


@pytest.mark.kinds("delta-cow")
def test_any_delta_reader_reads_a_copy_on_write_table(tmp_path):
    with lechwe.create(tmp_path, "id int, v string", key="id", mode="cow") as table:
        table.insert({"id": [1, 2, 3], "v": ["a", "b", "c"]}, commit=True)
        table.upsert({"id": 2, "v": "new"})
        table.delete({"id": 3})
        assert table.info().mode == "cow"
    assert rows_of(DeltaTable(tmp_path).to_pyarrow_table()) == [(1, "a"), (2, "new")]


@pytest.mark.kinds("delta-mor", "delta-cow")
def test_a_change_of_mode_keeps_the_rows(table):
    table.delete({"id": 1})
    for mode, n in (("cow", 1), ("mor", 2), ("cow", 3)):
        table.alter(mode=mode)
        table.update({"id": 2, "n": n})
        assert (table.info().mode, scanned(table)) == (mode, [(2, "eu", n), (3, "us", 30)])


def test_a_table_without_a_key_appends(tmp_path):
    table = lechwe.create(tmp_path, "a int, b string")
    table.insert({"a": 1, "b": "x"})
    table.insert([{"a": 1, "b": "x"}, {"a": 2}])
    assert table.delete(where="b is null").deleted == 1
    assert scanned(table) == [(1, "x"), (1, "x")]
    for call in (table.get, lambda key: table.get_many([key]), lambda key: table.upsert({"a": key})):
        with pytest.raises(lechwe.Error, match="no key"):
            call(1)
    with pytest.raises(lechwe.InvalidInputError, match="without a key"):
        lechwe.create(tmp_path / "u", "a int", ranges=[(1, 2)])


def test_overwrite_replaces_every_row(table):
    table.upsert({"id": 9, "region": "asia"})
    table.overwrite({"id": 2, "region": "us"})
    assert scanned(table) == [(2, "us", None)]
    table.overwrite(pa.table({"id": pa.array([], pa.int32())}))
    assert scanned(table) == []


def test_overwrite_of_partitions_spares_the_others(table):
    table.overwrite([{"id": 4, "region": "eu", "n": 40}], partitions=True)
    assert scanned(table) == [(3, "us", 30), (4, "eu", 40)]


def test_delete_missing_makes_the_table_equal_the_input(table):
    report = table.upsert({"id": 2, "n": 21}, delete_missing=True)
    assert ((report.updated, report.deleted), scanned(table)) == ((1, 2), [(2, "eu", 21)])


def test_delete_by_a_condition_sees_unflushed_rows_and_can_be_sent_twice(table):
    table.upsert({"id": 4, "region": "us", "n": 40})
    assert table.delete(where="n > 25", writer="job", batch=1).deleted == 2
    assert table.delete(where="true", writer="job", batch=1).already_applied
    assert scanned(table) == [(1, "eu", 10), (2, "eu", 20)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.delete(), "either"),
        (lambda t: t.delete({"id": 1}, where="true"), "either"),
        (lambda t: t.delete(where=""), None),
        (lambda t: t.delete(where="nope > 1"), "nope"),
        (lambda t: t.delete(where=True), "where"),
        (lambda t: t.upsert({"id": 1}, delete_missing="no"), "delete_missing"),
        (lambda t: t.overwrite({"id": 1}, partitions=["eu"]), "partitions"),
        (lambda t: t.overwrite([{"id": 1}, {"id": "x"}]), "row 2"),
    ],
)
@pytest.mark.kinds("delta-mor")
def test_a_bad_call_changes_nothing(table, call, message):
    with pytest.raises(lechwe.InvalidInputError, match=message):
        call(table)
    assert (table.version, table.info().rows) == (1, 3)
