"""Changes to columns, asked for or brought by a write."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder

import lechwe

pytestmark = pytest.mark.kinds("delta-mor", "delta-cow")
every_kind = pytest.mark.kinds("delta-mor", "delta-cow", "hudi-mor", "hudi-cow")


@pytest.fixture
def table(tmp_path):
    with lechwe.create(tmp_path, "id bigint, a string, b string", key="id") as table:
        table.insert({"id": 1, "a": "keep", "b": "gone"}, commit=True)
        yield table


def read_by_delta_rs(path):
    query = QueryBuilder().register("t", DeltaTable(path)).execute("select * from t order by id")
    return pa.table(query.read_all()).to_pylist()


def test_a_name_that_comes_back_has_no_old_values(table, tmp_path):
    table.alter(rename={"a": "c"}, drop="b", add=["b string", "a string"])
    table.insert({"id": 2, "a": "new"}, commit=True)
    rows = [{"id": 1, "c": "keep", "b": None, "a": None}, {"id": 2, "c": None, "b": None, "a": "new"}]
    for _ in ("before compaction", "after it"):
        assert table.scan().to_arrow().sort_by("id").to_pylist() == read_by_delta_rs(tmp_path) == rows
        assert table.get(1) == rows[0]
        assert table.scan(where="c = 'keep' and a is null and b is null").to_arrow().to_pylist() == rows[:1]
        assert table.scan(where="a = 'keep' or b = 'gone'").to_arrow().num_rows == 0
        table.compact()
    assert lechwe.open(tmp_path, version=1).get(1) == {"id": 1, "a": "keep", "b": "gone"}


@every_kind
def test_names_that_differ_only_in_case_add_no_column(tmp_path, kind):
    table = lechwe.create(tmp_path, "id int, userName string", key="id")
    table.upsert({"ID": 1, "USERNAME": "x"}, add_columns=True, commit=True)
    for rows in ({"id": 2, "tag": "a", "TAG": "b"}, pa.table({"id": [2], "tag": ["a"], "TAG": ["b"]})):
        with pytest.raises(lechwe.InvalidInputError, match="case"):
            table.upsert(rows, add_columns=True)
    rows = [{"id": 1, "userName": "x"}]
    assert lechwe.open(tmp_path).scan().to_arrow().to_pylist() == rows
    if kind.format == "delta":
        assert pl.read_delta(str(tmp_path)).to_dicts() == read_by_delta_rs(tmp_path) == rows


def test_a_handle_follows_the_changes_that_another_makes(table, tmp_path):
    assert table.get_many([1]).to_arrow().num_rows == 1
    table.upsert({"id": 2, "a": "x"})
    with lechwe.open(tmp_path) as other:
        other.alter(rename={"id": "key"})
        assert table.get_many([1]).to_arrow()["key"].to_pylist() == [1]
        other.alter(add="flag boolean", drop="b")
        table.upsert({"key": 2, "flag": True})
        assert table.get(2) == {"key": 2, "a": "x", "flag": True}
        other.alter(rename="a=c")
        with pytest.raises(lechwe.InvalidInputError, match="'a'"):
            table.upsert({"key": 2, "a": "y"})
        other.alter(drop="c")
        assert table.schema.names == ["key", "flag"]


@every_kind
def test_defaults_fill_only_new_rows(table):
    table.alter(add="n int default 5", defaults={"a": "'none'"})
    table.upsert([{"id": 1}, {"id": 2}, {"id": 3, "n": None}])
    assert [(table.get(i)["a"], table.get(i)["n"]) for i in (1, 2, 3)] == [("keep", None), ("none", 5), ("none", None)]
    table.alter(defaults={"a": None})
    assert table.info().defaults == {"n": "5"}


def test_nested_fields_and_odd_names_change(table):
    table.alter(add={"s": "struct(x int, y int)", '"a.b c"': "int"})
    table.upsert({"id": 1, "s": {"x": 1, "y": 2}, "a.b c": 3})
    table.alter(drop="s.y", rename={"s.x": "z", '"a.b c"': "d"}, widen=["s.z bigint", "d double"], add="s.w date")
    assert table.get(1) == {"id": 1, "a": "keep", "b": "gone", "s": {"z": 1, "w": None}, "d": 3.0}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"add": "a int"}, "exists"),
        ({"add": "c"}, "needs a type"),
        ({"add": {"c": int}}, "must be a string"),
        ({"drop": "id"}, "key"),
        ({"drop": ["a", "nope"]}, "nope"),
        ({"widen": "a int"}, "widen"),
        ({"defaults": {"a": "1 +"}}, "'a'"),
        ({"mode": "fast"}, "mode"),
    ],
)
def test_a_bad_alteration_changes_nothing(table, change, message):
    with pytest.raises((lechwe.InvalidInputError, lechwe.UnsupportedError), match=message):
        table.alter(**change)
    assert table.version == 1


NOON = dt.datetime(2024, 3, 1, 12)


@pytest.mark.parametrize(
    ("values", "type", "stored"),
    [
        ([None, True], "boolean", None),
        ([1, np.int8(2)], "bigint", None),
        ([1, 2.5], "double", None),
        ([1, 2**70], "decimal(38,0)", None),
        ([Decimal("1.5"), 2, Decimal("1.25E-3")], "decimal(18,5)", None),
        (["007", uuid.UUID(int=0)], "string", ["007", str(uuid.UUID(int=0))]),
        ([b"a", bytearray(b"b")], "binary", None),
        ([NOON.date()], "date", None),
        ([NOON, NOON.date()], "timestamp", [NOON, NOON.replace(hour=0)]),
        ([NOON.replace(tzinfo=dt.UTC)], "timestamptz", None),
        ([[], [1, None, 0.5]], "double[]", None),
        ([{"x": 1}, {"y": ["a"]}], "struct(x bigint, y string[])", [{"x": 1, "y": None}, {"x": None, "y": ["a"]}]),
    ],
)
@pytest.mark.parametrize("form", [list, lambda rows: pd.DataFrame(rows, dtype=object)], ids=["dicts", "pandas"])
@pytest.mark.kinds("delta-mor", "hudi-mor")
def test_a_new_column_gets_the_type_of_its_values(tmp_path, form, values, type, stored):
    table = lechwe.create(tmp_path, "id int, seen timestamp", key="id")  # Only alter can bring the first timestamp.
    table.upsert(form([{"id": i, "new": value} for i, value in enumerate(values)]), add_columns=True)
    assert table.info().columns["new"] == type
    assert [table.get(i)["new"] for i in range(len(values))] == (stored or values)


def holding_itself():
    values = []
    values += [values, values]
    return values


@pytest.mark.parametrize(
    "values", [[1, "a"], [True, 1], [0.5, 2**53 + 1], [0.5, Decimal(1)], [object()], [None], [holding_itself()]]
)
def test_values_that_tell_no_type_are_refused(table, values):
    with pytest.raises(lechwe.InvalidInputError, match="'new'"):
        table.upsert([{"id": i, "new": value} for i, value in enumerate(values)], add_columns=True)
    assert table.version == 1


def test_a_column_may_first_appear_late_in_a_write(table, tmp_path):
    rows = [{"id": i, "n": 1} for i in range(20_000)] + [{"id": -1, "n": 0.5, "late": "x"}]
    with pytest.raises(lechwe.InvalidInputError, match="'n'"):
        table.upsert(rows)
    table.upsert(iter(rows), add_columns=True)
    assert pl.read_delta(str(tmp_path)).sort("id").select("id", "a", "n", "late").rows()[:3] == [
        (-1, None, 0.5, "x"),
        (0, None, 1.0, None),
        (1, "keep", 1.0, None),
    ]


def test_a_write_adds_nested_fields(tmp_path):
    table = lechwe.create(tmp_path, "id int, s struct(x int), l struct(x int)[]", key="id")
    table.upsert(pl.DataFrame({"id": [1], "s": [{"x": 1, "y": "a"}]}), add_columns=True)
    table.upsert({"id": 2, "l": [{"z": 1.5}]}, add_columns=True, commit=True)
    assert read_by_delta_rs(tmp_path) == [
        {"id": 1, "s": {"x": 1, "y": "a"}, "l": None},
        {"id": 2, "s": None, "l": [{"x": None, "z": 1.5}]},
    ]
