"""Rows going in and out in the forms of other libraries, and how tables and results show themselves."""

import datetime as dt
import inspect
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lechwe

ROWS = [
    {"id": 1, "name": "kob", "n": 2**60 + 1, "price": Decimal("12.50"), "tags": ["a"]},
    {"id": 2, "name": None, "n": None, "price": None, "tags": None},
]


@pytest.fixture
def table(tmp_path):
    with lechwe.create(
        tmp_path / "t", "id bigint, name string, n bigint, price decimal(10,2), tags string[]", "id"
    ) as t:
        t.insert(ROWS, commit=True)
        yield t


def test_to_dicts_gives_what_get_does(table):
    assert table.scan().to_dicts() == [table.get(1), table.get(2)] == ROWS
    assert table.get_many([]).to_dicts() == []


def test_to_pandas_rounds_no_integer(table):
    for backend in ("numpy", "pyarrow"):
        frame = table.scan().to_pandas(dtype_backend=backend)
        assert (list(frame), frame["n"][0], frame["n"][1]) == (list(ROWS[0]), 2**60 + 1, pd.NA)
    assert table.scan("n").to_pandas()["n"].tolist() == [2**60 + 1, pd.NA]


def test_the_libraries_get_the_very_buffers_of_a_result(table):
    result = table.get_many([1, 2])
    address = result.to_arrow()["id"].chunk(0).buffers()[1].address
    assert result.to_polars()["id"].to_arrow().buffers()[1].address == address
    assert pa.array(result.to_pandas(dtype_backend="pyarrow")["id"]).buffers()[1].address == address


def test_a_table_is_an_arrow_stream(table, tmp_path):
    assert pa.table(table).to_pylist() == pl.DataFrame(table).to_dicts() == ROWS
    assert duckdb.from_arrow(table).sum("id").fetchall() == [(3,)]
    assert lechwe.create(tmp_path / "copy", table, key="id").insert(table).inserted == 2


def test_a_lazy_frame_is_written_as_it_is_computed(table):
    table.update(table.scan_polars().select("id", n=pl.col("id") * 10))
    assert [row["n"] for row in table.get_many(pl.LazyFrame({"id": [2, 1]})).to_dicts()] == [20, 10]


@pytest.mark.parametrize("make", [np.array, pa.array, pd.Series, pd.Index, pl.Series])
def test_a_dict_takes_the_columns_of_any_library(table, make):
    table.upsert({"id": make([3, 4]), "name": make(["x", "y"]), "n": [None, 7]})
    assert [(row["name"], row["n"]) for row in table.get_many(make([4, 3])).to_dicts()] == [("y", 7), ("x", None)]
    with pytest.raises(lechwe.InvalidInputError, match="row 2.*'n'"):
        table.upsert({"id": make([5, 6]), "n": make([1.0, 1.5])})


def test_only_pandas_takes_nan_for_null(tmp_path):
    table = lechwe.create(tmp_path, "id int, a double, b double, c string, ts timestamp", key="id")
    times = np.array(["2024-01-01T00:00:01", "NaT"], "datetime64[ns]")
    objects = pd.Series(["x", np.nan], dtype=object)
    table.insert({"id": [1, 2], "a": np.full(2, np.nan), "b": pd.Series([1, np.nan]), "c": objects, "ts": times})
    row = table.get(2)
    assert np.isnan(row["a"]) and row["b"] is row["c"] is row["ts"] is None
    assert table.get(1)["ts"] == dt.datetime(2024, 1, 1, 0, 0, 1)


def test_a_result_shows_its_first_rows(table):
    assert repr(table.scan(["id", "name", "price", "tags"])).splitlines() == [
        "id      name    price          tags",
        "bigint  string  decimal(10,2)  string[]",
        "------  ------  -------------  --------",
        "1       'kob'   12.50          ['a']",
        "2       NULL    NULL           NULL",
        "(2 rows, 4 columns)",
    ]


def test_showing_a_result_takes_nothing_from_it(table):
    table.insert({"id": range(3, 100)}, commit=True)
    table.insert({"id": range(100, 200)}, commit=True)
    result = table.scan()
    table.delete(where="true")
    assert repr(result) == repr(result) and repr(result).endswith("(first 10 rows, 5 columns)")
    assert sorted(row["id"] for row in result.to_dicts()) == list(range(1, 200))
    assert repr(result).endswith("(0 rows, 5 columns)")


def test_a_wide_result_is_cut_to_the_line(tmp_path):
    table = lechwe.create(tmp_path, ", ".join(f"c{n} string" for n in range(40)))
    table.insert({"c0": "\x1b[2J\n" + "x" * 500})
    lines = repr(table.scan()).splitlines()
    assert len(lines) == 5 and all(len(line) <= 120 and line.isprintable() for line in lines)


def test_showing_a_feed_that_follows_does_not_wait(table):
    assert "_change_type" in repr(table.changes(2, follow=True))


def test_the_results_of_sql_show_themselves_and_give_dicts():
    db = lechwe.connect()
    stream = db.sql("select * from range(20) where range in ?", [range(15)], stream=True)
    assert repr(stream).endswith("(first 10 rows, 1 column)") and len(stream.to_dicts()) == 15
    assert "read already" in repr(stream)
    assert repr(db.sql("create temp table t as from f", f=pl.LazyFrame({"n": [1, 2]}))) == "(2 rows changed)"
    with pytest.raises(lechwe.InvalidInputError, match="same name"):
        db.sql("select 1 as n, 2 as n").to_dicts()


def test_a_table_shows_its_state_even_when_it_is_closed(table, tmp_path):
    assert repr(table) == f"<lechwe.Table '{tmp_path}/t': version 1, 2 rows, key (id)>"
    table.close()
    assert (repr(table), table._repr_html_()) == ("<lechwe.Table: the table is closed>", None)


def test_the_notebook_view_escapes_everything(tmp_path):
    table = lechwe.create(tmp_path / "<i>", '"<b>" string, s struct("<u>" int)')
    table.insert({"<b>": "<script>&"})
    for html in (table._repr_html_(), table.scan()._repr_html_()):
        assert "&lt;script&gt;&amp;" in html and "&lt;b&gt;" in html
        assert not any(tag in html for tag in ("<script>", "<b>", "<i>", "<u>"))


def test_every_public_name_has_a_docstring():
    calls = [member for kind in (lechwe.Table, lechwe.Result) for member in inspect.getmembers(kind)]
    calls += inspect.getmembers(lechwe, callable)
    assert [name for name, member in calls if not name.startswith("_") and not member.__doc__] == []
