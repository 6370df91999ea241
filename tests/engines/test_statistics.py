"""Statistics never make a reader skip a row that it should find."""

import datetime as dt
import math
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake

import lechwe

from .judges import READERS, Where, assert_same_rows, copy_from_checkpoint, logged_statistics, with_each


def write_files(path, type, files, properties=None):
    """Makes a table (id, x) with one data file for each list of values, and returns its rows. Ids count from 0."""
    values = [value for file in files for value in file]
    rows = pa.table({"id": range(len(values)), "x": pa.array(values, type)})
    table = lechwe.create(path, rows.schema, key=["id"], properties=properties or {})
    start = 0
    for file in files:
        table.upsert(rows.slice(start, len(file)), commit=True)
        start += len(file)
    assert [statistics["numRecords"] for statistics in logged_statistics(path)] == [len(file) for file in files]
    return rows


def logged_bounds(path):
    return [
        (statistics.get("minValues", {}).get("x"), statistics.get("maxValues", {}).get("x"))
        for statistics in logged_statistics(path)
    ]


@with_each(READERS)
def test_nan_is_found_though_it_lies_outside_the_min_and_max(tmp_path, read):
    rows = write_files(tmp_path, pa.float64(), [[2.5, math.nan], [math.inf, -math.inf]])
    assert_same_rows(read(tmp_path, Where("x <> 2.5", pl.col("x") != 2.5)), rows.take([1, 2, 3]))
    # All of these readers rank NaN above every number.
    assert_same_rows(read(tmp_path, Where("x > 100", pl.col("x") > 100)), rows.take([1, 2]))


LONG_STRINGS = ["m" * 32 + "zzz", "m" * 32 + "\U0001f600", "m" * 32 + "\U0010ffff" * 2, "m" * 31 + "éé"]


@with_each(READERS)
def test_a_string_too_long_for_the_statistics_is_found(tmp_path, read):
    rows = write_files(tmp_path, pa.string(), [[text] for text in LONG_STRINGS])
    for id, text in enumerate(LONG_STRINGS):
        assert_same_rows(read(tmp_path, Where(f"x = '{text}'", pl.col("x") == text)), rows.take([id]))


def test_the_bounds_of_a_long_string_are_valid_utf8_and_hold_it(tmp_path):
    write_files(tmp_path, pa.string(), [[text] for text in LONG_STRINGS])
    for text, (low, high) in zip(LONG_STRINGS, logged_bounds(tmp_path), strict=True):
        assert low is None or low.encode() <= text.encode()
        assert high is None or high.encode() >= text.encode()


WIDE = pa.decimal128(38, 4)
WIDE_DECIMALS = [Decimal("9" * 34 + ".9999"), Decimal("9007199254740993.0001"), Decimal("-0.0001")]


@with_each(READERS)
def test_a_wide_decimal_is_found_through_the_commits_and_through_a_checkpoint(tmp_path, read):
    path = tmp_path / "t"
    rows = write_files(path, WIDE, [[value] for value in WIDE_DECIMALS], {"delta.checkpointInterval": "3"})
    from_checkpoint = copy_from_checkpoint(path, 3)
    for file in (path / "_delta_log").glob("*checkpoint*"):
        file.unlink()
    for id, value in enumerate(WIDE_DECIMALS):
        where = Where(f"x = cast('{value}' as decimal(38,4))", pl.col("x") == pl.lit(value, pl.Decimal(38, 4)))
        assert_same_rows(read(path, where), rows.take([id]))
        assert_same_rows(read(from_checkpoint, where), rows.take([id]))


def test_the_bounds_of_a_wide_decimal_are_exact_or_left_out(tmp_path):
    write_files(tmp_path, WIDE, [[value] for value in WIDE_DECIMALS])
    for value, bounds in zip(WIDE_DECIMALS, logged_bounds(tmp_path), strict=True):
        assert set(bounds) <= {value, None}


INSTANT = pa.timestamp("us", "UTC")
EARLIER = dt.datetime(2024, 3, 1, 11, tzinfo=dt.UTC)
JUST_BEFORE = dt.datetime(2024, 3, 1, 12, 0, 0, 123_500, tzinfo=dt.UTC)
LATEST = JUST_BEFORE.replace(microsecond=123_987)
FINDS_THE_LATEST = [
    Where(f"x > '{JUST_BEFORE.isoformat()}'", pl.col("x") > JUST_BEFORE),
    Where(f"x = '{LATEST.isoformat()}'", pl.col("x") == LATEST),
]


@with_each(READERS)
def test_microseconds_are_found_though_statistics_hold_milliseconds(tmp_path, read):
    rows = write_files(tmp_path, INSTANT, [[EARLIER, LATEST]])
    for where in FINDS_THE_LATEST:
        assert_same_rows(read(tmp_path, where), rows.take([1]))


@pytest.mark.parametrize("key", ["id", "x"])
def test_microseconds_above_the_maximum_that_another_engine_stored_are_found_and_deleted(tmp_path, key):
    rows = pa.table({"id": [0, 1], "x": pa.array([EARLIER, LATEST], INSTANT)})
    table = lechwe.create(tmp_path, rows.schema, key=[key])
    write_deltalake(tmp_path, rows, mode="append")
    [(_, stored_maximum)] = logged_bounds(tmp_path)
    assert dt.datetime.fromisoformat(stored_maximum) == LATEST.replace(microsecond=123_000)

    for where in FINDS_THE_LATEST:
        assert_same_rows(table.scan(where=where.sql).to_arrow(), rows.take([1]))
    [latest] = rows.take([1]).to_pylist()
    assert table.get(latest[key]) == latest
    assert table.delete(rows.take([1]).select([key]), commit=True).deleted == 1
    for read in READERS.values():
        assert_same_rows(read(tmp_path), rows.take([0]))
