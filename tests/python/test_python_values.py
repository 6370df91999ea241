"""How Python's objects and data frames become rows and keys, and come back."""

import re
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from types import MappingProxyType
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lechwe

AN_UUID = UUID("123e4567-e89b-12d3-a456-426614174000")
PLUS_TWO = timezone(timedelta(hours=2))


@pytest.fixture
def create(tmp_path):
    return lambda columns, key="id": lechwe.create(tmp_path / "t", f"id bigint, {columns}", key=key)


def rows_of(table):
    return table.scan(from_key=()).to_arrow().to_pylist()


def refused(text):
    return pytest.raises(lechwe.InvalidInputError, match=re.escape(text))


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows,
        lambda rows: rows.to_batches()[0],
        lambda rows: rows.to_reader(1),
        lambda rows: rows.to_batches(1),
        lambda rows: rows.to_pylist(),
        lambda rows: map(MappingProxyType, rows.to_pylist()),
        lambda rows: [rows.to_pylist()[0], rows.slice(1)],
        lambda rows: rows.to_pandas(),
        lambda rows: rows.to_pandas().astype(object),
        lambda rows: rows.to_pandas().astype({"name": "category"}),
        lambda rows: rows.to_pandas().set_index("id"),
        lambda rows: rows.to_pandas().set_index("id", drop=False),
        lambda rows: rows.to_pandas().set_axis([7, 3]),
        lambda rows: pl.from_arrow(rows),
        lambda rows: pl.from_arrow(rows).cast({"name": pl.Categorical}),
    ],
)
def test_every_form_of_rows_gives_the_same_table(create, form):
    rows = [{"id": 1, "name": "é", "qty": None, "tags": ["a"]}, {"id": 2, "name": None, "qty": 5, "tags": None}]
    table = create("name string, qty int, tags string[]")
    table.upsert(form(pa.Table.from_pylist(rows)))
    assert rows_of(table) == rows


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("boolean", False),
        ("bigint", -(2**63)),
        ("double", 0.1),
        ("string", "a\0é"),
        ("binary", b"\xff\0"),
        ("decimal(38,10)", Decimal("-1234567890123456789012345678.0123456789")),
        ("decimal(20,10)", Decimal("0.0000000001")),
        ("date", date.min),
        ("date", date.max),
        ("timestamp", datetime(1969, 12, 31, 23, 59, 59, 999999)),
        ("timestamptz", datetime.max.replace(tzinfo=UTC)),
        ("int[][]", [[1, None], [], None]),
        ("struct(a int, b struct(c date))", {"a": None, "b": {"c": date(2024, 3, 1)}}),
        ("map(string, decimal(3,1)[])", {"x": [Decimal("1.5")], "y": None}),
        ("map(int[], int)", [([1], 2)]),
    ],
)
@pytest.mark.kinds("delta-mor", "hudi-mor")
def test_a_value_comes_back_as_it_went_in(create, kind, column, value):
    if kind.format == "hudi" and column == "map(int[], int)":
        with pytest.raises(lechwe.UnsupportedError, match="'v'"):
            create(f"v {column}")
        return
    table = create(f"v {column}")
    table.upsert([{"id": 1, "v": None}, {"id": 2, "v": value}])
    assert table.get(1) == {"id": 1, "v": None}
    assert repr(table.get(2)["v"]) == repr(value)


@pytest.mark.parametrize(
    ("column", "values", "stored"),
    [
        ("bigint", [2.0, 2**53 + 1, Decimal("3.00"), np.uint8(4), "5", pd.NA], [2, 2**53 + 1, 3, 4, 5, None]),
        ("decimal(38,1)", [2**100, 0.1, 7], [2**100, Decimal("0.1"), 7]),
        ("double", [2**70, Decimal("0.1"), np.float32(0.5), Decimal("Infinity")], [2.0**70, 0.1, 0.5, float("inf")]),
        ("string", [AN_UUID, 10**20, pa.scalar("x")], [str(AN_UUID), str(10**20), "x"]),
        ("binary", [AN_UUID, bytearray(b"a")], [AN_UUID.bytes, b"a"]),
        ("boolean", [np.True_], [True]),
        ("date", [np.datetime64("2024-03-01"), datetime(2024, 3, 1), pd.NaT], [date(2024, 3, 1)] * 2 + [None]),
        (
            "timestamptz",
            [datetime(2024, 3, 1, 2, tzinfo=PLUS_TWO), date(2024, 3, 1), pd.Timestamp("2024-03-01 01:00", tz="CET")],
            [datetime(2024, 3, 1, tzinfo=UTC)] * 3,
        ),
        ("int[]", [np.array([1, 2]), (3.0, 4)], [[1, 2], [3, 4]]),
        (
            "struct(a int, b int)",
            [{"A": 1}, {"b": 2}, {}],
            [{"a": 1, "b": None}, {"a": None, "b": 2}, dict.fromkeys("ab")],
        ),
        ("map(string, int)", [[("a", 1)], {}, [{"key": "b", "value": 2}]], [{"a": 1}, {}, {"b": 2}]),
    ],
)
def test_each_value_of_a_mixed_column_converts_on_its_own(create, column, values, stored):
    table = create(f"v {column}")
    table.upsert([{"id": i, "v": value} for i, value in enumerate(values)])
    assert [table.get(i)["v"] for i in range(len(values))] == stored


@pytest.mark.parametrize("form", [list, lambda rows: pd.DataFrame(rows, dtype=object)])
@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("bigint", 1, 1.5),
        ("bigint", 1, 2**63),
        ("bigint", 1, True),
        ("bigint", 1, [1]),
        ("bigint", 1, object()),
        ("double", 0.5, 2**53 + 1),
        ("double", 0.5, Decimal("0.12345678901234567890")),
        ("decimal(5,2)", 1, Decimal("1.005")),
        ("string", "a", 1.5),
        ("string", "a", Decimal("1.5")),
        ("string", "a", "\ud800"),
        ("date", date(2024, 3, 1), datetime(2024, 3, 1, 12)),
        ("timestamp", datetime(2024, 3, 1), datetime(2024, 3, 1, tzinfo=UTC)),
        ("timestamp", datetime(2024, 3, 1), pd.Timestamp("2024-03-01 00:00:00.000000001")),
        ("timestamp", datetime(2024, 3, 1), np.datetime64("2024-03-01T00:00:00.000000001")),
        ("struct(a int)", {"a": 1}, {"z": 1}),
        ("int[]", [1], "12"),
    ],
    ids=ascii,
)
def test_a_value_that_does_not_fit_is_refused_by_row_and_column(create, form, column, good, bad):
    table = create(f"v {column}")
    with refused("row 2, column 'v'"):
        table.upsert(form([{"id": 1, "v": good}, {"id": 2, "v": bad}]))
    assert table.version == 0


@pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")
def test_a_name_missing_from_a_dict_keeps_its_value_and_none_clears_it(create):
    table = create("a int, b int")
    table.upsert([{"id": i, "a": 1, "b": 1} for i in (1, 2, 3)])
    table.upsert([{"id": 1, "a": None}, {"B": 2, "ID": 2}, {"id": 3}])
    assert rows_of(table) == [{"id": 1, "a": None, "b": 1}, {"id": 2, "a": 1, "b": 2}, {"id": 3, "a": 1, "b": 1}]
    with refused("row 1, 'a' occurs twice"):
        table.upsert({"id": 1, "a": 1, "A": 2})


def test_nan_is_null_in_pandas_and_a_value_elsewhere(create):
    table = create("x double")
    table.upsert(pd.DataFrame({"id": [1], "x": [np.nan]}))
    table.upsert({"id": 2, "x": np.nan})
    assert table.get(1)["x"] is None
    assert np.isnan(table.get(2)["x"])


@pytest.mark.parametrize("form", [list, lambda rows: pd.DataFrame(rows).astype({"v": object})])
def test_rows_stay_aligned_and_numbered_across_batches(create, form):
    table = create("v string")
    rows = [{"id": i, "v": str(i)} for i in range(40_000)]
    table.upsert(form(rows))
    assert rows_of(table) == rows
    with refused("row 40001, column 'v'"):
        table.upsert(form([*rows, {"id": 0, "v": 1.5}]))


def test_no_rows_change_nothing_but_their_columns_are_checked(create):
    table = create("v string")
    for rows in ([], table.schema.empty_table(), table.scan().to_pandas().astype({"v": object})):
        assert table.upsert(rows).version == 0
    with refused("'colour'"):
        table.upsert(pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64(), "colour": pa.utf8()}), []))


def test_a_generator_may_reuse_its_dict(create):
    def rows():
        row = {"v": []}
        for row["id"] in (1, 2):
            row["v"].append(row["id"])
            yield row

    table = create("v int[]")
    table.upsert(rows())
    assert rows_of(table) == [{"id": 1, "v": [1]}, {"id": 2, "v": [1, 2]}]


def test_an_exception_behind_the_rows_is_reported_and_changes_nothing(create):
    batch = pa.record_batch({"id": [1]})

    def batches():
        yield batch
        raise ZeroDivisionError("the feed broke")

    table = create("v int")
    with pytest.raises(ZeroDivisionError, match="the feed broke"):
        table.upsert(batches())
    with refused("the feed broke"):
        table.upsert(pa.RecordBatchReader.from_batches(batch.schema, batches()))
    assert (table.version, rows_of(table)) == (0, [])


@pytest.mark.parametrize("rows", [None, 1, "rows.csv", [(1, 2)]], ids=lambda rows: type(rows).__name__)
def test_what_is_not_rows_is_refused(create, rows):
    with refused("rows must be"):
        create("v int").upsert(rows)


@pytest.mark.parametrize(
    ("column", "spellings", "wrong"),
    [
        ("int", [7, np.int16(7), 7.0, "7"], [True, 7.5, 2**40, None, b"7", [7], object()]),
        ("string", [str(AN_UUID), AN_UUID], [1.5, date.min]),
        ("binary", [AN_UUID.bytes, AN_UUID], [7]),
        ("boolean", [True, np.True_], [1]),
        ("date", [date(2024, 3, 1), "2024-03-01"], [19783, datetime(2024, 3, 1, 1)]),
        ("timestamptz", [datetime(2024, 3, 1, 2, tzinfo=PLUS_TWO), pd.Timestamp("2024-03-01")], [0]),
        ("timestamp", [datetime(2024, 3, 1), date(2024, 3, 1)], [datetime(2024, 3, 1, tzinfo=UTC)]),
        ("decimal(6,2)", [Decimal("12.00"), Decimal("1.2e1"), 12], [Decimal("12.001"), AN_UUID]),
    ],
)
@pytest.mark.kinds("delta-mor", "hudi-mor")
def test_a_key_is_found_by_any_exact_spelling_and_a_wrong_one_is_refused(create, kind, column, spellings, wrong):
    if kind.format == "hudi" and column == "binary":
        with pytest.raises(lechwe.UnsupportedError, match="'k'"):
            create(f"k {column}", key="k")
        return
    table = create(f"k {column}", key="k")
    table.upsert({"id": 1, "k": spellings[0]})
    assert [table.get(key)["id"] for key in spellings] == [1] * len(spellings)
    for key in wrong:
        with refused("'k'"):
            table.get(key)


@pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")
def test_a_composite_key_is_a_tuple(create):
    table = create("region string", key=["region", "id"])
    table.upsert([{"region": region, "id": i} for region in ("eu", "us") for i in (1, 2)])
    assert table.get(("us", 2)) == {"id": 2, "region": "us"}
    assert table.get(("us", 3)) is None
    assert table.get_many([("us", 1), ("eu", 2)]).to_arrow()["id"].to_pylist() == [1, 2]
    assert table.scan(from_key=("eu", 2), to_key="us").to_arrow().to_pylist() == [{"id": 2, "region": "eu"}]
    with refused("(region, id)"):
        table.get("us")
    with refused("row 2"):
        table.get_many([("us", 1), ("eu",)])


def test_a_date_that_python_cannot_hold_is_an_error_in_get_but_not_in_arrow(create):
    table = create("day date")
    table.upsert(pa.table({"id": [1], "day": pa.array([3_000_000], pa.date32())}))
    with pytest.raises(lechwe.UnsupportedError, match="'day' holds a date outside"):
        table.get(1)
    assert table.get_many([1]).to_arrow()["day"][0].value == 3_000_000
