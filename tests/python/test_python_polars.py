"""Table.scan_polars, judged by Polars itself on the same rows in memory."""

import datetime as dt
import operator
import random
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lechwe

NAN, INF = float("nan"), float("inf")
ODD = '"odd"-name?'
TIMES = [dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(2024, 2, 29), dt.datetime(2024, 2, 29, 0, 0, 0, 1)]
COLUMNS = {
    "small": (pl.Int8, [-128, 0, 1, 127]),
    "big": (pl.Int64, [-(2**63), 0, 2**53, 2**53 + 1, 2**63 - 1]),
    "single": (pl.Float32, [-INF, -0.0, 0.1, 1.0, NAN]),
    "real": (pl.Float64, [-INF, -0.0, 0.0, 0.1, 1e300, INF, NAN]),
    "amount": (pl.Decimal(10, 2), [Decimal("-0.01"), Decimal("1.00"), Decimal("1.23"), Decimal("99999999.99")]),
    ODD: (pl.String, ["", "O'Neil", "O'", "' or true --", "%", "a\0b", "Z", "é", "😀" * 40, "😀" * 41]),
    "data": (pl.Binary, [b"", b"\0", b"'", b"\xff"]),
    "flag": (pl.Boolean, [False, True]),
    "day": (pl.Date, [dt.date(1, 1, 1), dt.date(2024, 2, 29), dt.date(9999, 12, 31)]),
    "local": (pl.Datetime("us"), TIMES),
    "instant": (pl.Datetime("us", "UTC"), [time.replace(tzinfo=dt.UTC) for time in TIMES]),
}
# Of other types than their columns.
STRANGERS = {
    "small": [300, 0.5, NAN],
    "big": [float(2**53), 2**63],
    "single": [1, 1e300],
    "real": [1],
    "amount": [1, 1.23, Decimal("1.234"), Decimal("1.230"), Decimal(10**20)],
    "day": [dt.datetime(2024, 2, 29, 3), pl.lit(2**30).cast(pl.Date)],
    "local": [dt.date(2024, 2, 29), pl.lit(1709164800_000000500).cast(pl.Datetime("ns"))],
}
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.fixture(scope="module")
def rows():
    choose = random.Random(1).choice
    columns = [pl.Series(n, [choose([*values, None]) for _ in range(90)], t) for n, (t, values) in COLUMNS.items()]
    return pl.DataFrame([pl.Series("id", range(90)), *columns])


@pytest.fixture(scope="module")
def table(rows, tmp_path_factory):
    """Files of three rows, so that statistics skip many, and some rows in the write-ahead log."""
    properties = {"lechwe.autoCompact": "false"}
    with lechwe.create(tmp_path_factory.mktemp("t"), rows.schema, key="id", properties=properties) as table:
        for first in range(0, len(rows), 3):
            table.insert(rows.slice(first, 3), commit=first < 80)
        yield table


def assert_same(table, rows, condition):
    assert_frame_equal(table.scan_polars().filter(condition).collect().sort("id"), rows.filter(condition))


def simple_filters(name):
    column, (dtype, values) = pl.col(name), COLUMNS[name]
    yield from (compare(column, value) for value in [*values, *STRANGERS.get(name, [])] for compare in COMPARISONS)
    yield from (compare(pl.lit(values[1], dtype), column) for compare in COMPARISONS)
    yield from (column.is_null(), column.is_not_null(), column == pl.lit(None), column.ne_missing(values[0]))
    yield from (
        column.is_between(pl.lit(values[0]), pl.lit(values[1]), ends) for ends in ("both", "left", "right", "none")
    )
    for listed in ([], values[:2], [values[-1], None], values[1:] * 40):
        yield from (column.is_in(pl.Series(listed, dtype=dtype).implode(), nulls_equal=n) for n in (False, True))
    if dtype == pl.String:
        yield from (column.str.starts_with(value) for value in values)
    if dtype == pl.Boolean:
        yield column


@pytest.mark.parametrize("name", COLUMNS)
def test_a_filter_and_its_negation_give_polars_own_rows(table, rows, name):
    for condition in simple_filters(name):
        assert_same(table, rows, condition)
        assert_same(table, rows, ~condition)


def test_so_do_filters_that_are_combined(table, rows):
    chance = random.Random(2)
    simple = [condition for name in COLUMNS for condition in simple_filters(name)]
    opaque = [pl.col("id") % 3 == 0, pl.col("real").is_nan(), pl.col("small") > pl.col("id"), (~pl.col("small")) > 0]

    def combined(depth):
        if depth == 0:
            return chance.choice(simple if chance.random() < 0.8 else opaque)
        both = chance.choice([operator.and_, operator.or_])(combined(depth - 1), combined(chance.randrange(depth)))
        return ~both if chance.random() < 0.3 else both

    for _ in range(300):
        assert_same(table, rows, combined(chance.randint(1, 3)))


def test_limits_counts_and_joins(table, rows):
    lazy, whole = table.scan_polars(), table.scan().to_polars()
    late = pl.col("id") >= 5
    assert lazy.collect_schema() == rows.schema
    assert lazy.head(7).filter(late).collect()["id"].to_list() == whole.head(7).filter(late)["id"].to_list()
    assert lazy.filter(late).head(7).select(ODD).collect().equals(whole.filter(late).head(7).select(ODD))
    assert lazy.select(pl.len()).collect().item() == len(rows)
    assert lazy.join(lazy, on="id").select(pl.len()).collect(engine="streaming").item() == len(rows)
    assert lazy.filter(pl.col("id") < 0).collect().schema == rows.schema


@pytest.fixture
def half_lost(tmp_path):
    """Its second file is gone, so only a query that skips that file can succeed."""
    schema = "id bigint, name string, day date, amount decimal(10,2), real double"
    with lechwe.create(tmp_path, schema, key="id") as table:
        table.insert({"id": 1, "name": "O'Neil", "day": "2024-01-01", "amount": "1.5", "real": 1}, commit=True)
        kept = set(tmp_path.glob("*.parquet"))
        table.insert({"id": 200, "name": "Abel", "day": "2025-01-01", "amount": "2.5", "real": 0}, commit=True)
    (lost,) = set(tmp_path.glob("*.parquet")) - kept
    lost.unlink()
    return lechwe.open(tmp_path).scan_polars()


@pytest.mark.parametrize(
    "condition",
    [
        pl.col("id") == 1,
        ~(pl.col("id") > 1) & (pl.col("id") % 2 == 1),
        pl.col("id").is_in([1, 300]),
        pl.col("id").is_in(list(range(100))),
        pl.col("name").str.starts_with("O'"),
        pl.col("day").is_between(dt.date(2024, 1, 1), dt.date(2024, 6, 1)) | pl.col("name").is_null(),
        pl.col("amount") < 2,
        pl.col("real") > 0.5,
    ],
)
def test_a_filter_skips_files(half_lost, condition):
    assert half_lost.filter(condition).collect()["id"].to_list() == [1]


def test_a_limit_stops_the_scan(half_lost):
    assert half_lost.head(1).collect()["id"].to_list() == [1]
    with pytest.raises(Exception, match="parquet"):
        half_lost.collect()


def test_each_collect_sees_the_newest_rows_and_reads_only_its_columns(tmp_path):
    table = lechwe.create(tmp_path, "id bigint, n int, other int", key="id")
    lazy = table.scan_polars()
    table.insert({"id": 1, "n": 2})
    table.alter(drop="other")
    assert lazy.select("n").collect().item() == 2
    with pytest.raises(Exception, match="other"):
        lazy.collect()
