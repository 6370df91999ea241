"""Values that a condition refers to."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lechwe

TEXTS = ["O'Neil", "' or true --", "a\0b", "\\", "?", "$1", "é\u00a0😀", ""]
ROW = {
    "flag": True,
    "big": 2**62 + 1,
    "real": 0.1,
    "amount": Decimal("12.30"),
    "data": b"\0\xff'",
    "day": dt.date(2024, 2, 29),
    "local": dt.datetime(2024, 2, 29, 1, 2, 3, 4),
    "instant": dt.datetime(2024, 2, 29, 1, tzinfo=dt.timezone(dt.timedelta(hours=2))),
    "tags": [1, 2],
    "point": {"x": 1},
}


@pytest.fixture
def table(tmp_path):
    schema = """id bigint, name string, flag boolean, big bigint, real double, amount decimal(10,2), data binary,
        day date, local timestamp, instant timestamptz, tags int[], point struct(x int)"""
    with lechwe.create(tmp_path, schema, key="id") as table:
        table.insert({"id": range(len(TEXTS)), "name": TEXTS})
        table.update({"id": 1, **ROW}, commit=True)
        yield table


def ids(table, where, parameters):
    return sorted(row["id"] for row in table.scan("id", where, parameters=parameters).to_dicts())


def test_text_stays_text(table):
    for key, text in enumerate(TEXTS):
        assert ids(table, "name = ?", [text]) == [key]
        assert ids(table, "name = $name and '$name' <> '?'", {"name": text}) == [key]


@pytest.mark.parametrize("column", ROW)
def test_a_value_of_each_type_finds_its_row(table, column):
    assert ids(table, f"{column} = ?", [ROW[column]]) == [1]


def test_other_forms_of_values(table):
    assert ids(table, "day = ? and big > ? and id < ?", ("2024-02-29", np.int64(2**62), 2**70)) == [1]
    assert ids(table, "local = $1 or name = $2", [pd.Timestamp(ROW["local"]), uuid.uuid4()]) == [1]
    assert ids(table, "name = ?", [None]) == []
    assert ids(table, "real < ?", [float("nan")]) == [1]


@pytest.mark.parametrize("make", [list, tuple, set, np.array, pa.array, pd.Series, pl.Series])
def test_in_takes_any_collection(table, make):
    assert ids(table, "id in ?", [make([2, 5, 99])]) == [2, 5]
    assert ids(table, "id not in ? and id < 3", [make([1])]) == [0, 2]
    assert ids(table, "id in ?", [make([])]) == []


def test_delete_takes_them_too(table):
    assert table.delete(where="name = ?", parameters=["' or true --"]).deleted == 1
    assert table.info().rows == len(TEXTS) - 1


@pytest.mark.parametrize(
    ("where", "parameters", "message"),
    [
        ("id = ? or id = ?", [1], r"no value was given for parameter \$2"),
        ("id = ?", [1, 2], r"parameter \$2, which the SQL does not have"),
        ("id = $a", {"a": 1, "A": 2}, "given twice"),
        ("name = ?", "text", "parameters must be a list, a tuple or a dict, not str"),
        ("id = ?", [object()], r"parameter \$1: .* object"),
        ("id in $ids", {"ids": [1, "a"]}, r"parameter \$ids: .*no type holds both int and str"),
        (None, [1], "no condition"),
    ],
)
def test_what_does_not_fit_is_refused(table, where, parameters, message):
    with pytest.raises(lechwe.InvalidInputError, match=message):
        table.scan(where=where, parameters=parameters)
