"""Spark judges what checks and generated columns mean."""

from contextlib import contextmanager
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

import lechwe
from tests.engines.expressions import CHECKS_IN_DUCKDB, IN_DUCKDB, IN_SPARK, create_with_all, differences, edge_rows

EDGE_COLUMNS = """id bigint, tiny tinyint, i int, big bigint, money decimal(10,2), wide decimal(30,6), f float,
    x double, finite double, s string, t string, flag boolean, bytes binary, d date, wall timestamp_ntz, ts timestamp,
    order int, nest struct<n: bigint, at: timestamp>"""


@contextmanager
def session(spark, zone="UTC", ansi=True):
    spark.conf.set("spark.sql.session.timeZone", zone)
    spark.conf.set("spark.sql.ansi.enabled", ansi)
    try:
        yield
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
        spark.conf.unset("spark.sql.ansi.enabled")


def create_in_spark(shared, columns, generated, partition_by=()):
    """Spark's SQL cannot make a generated column."""
    builder = shared.spark._jvm.io.delta.tables.DeltaTable
    table = builder.create(shared.spark._jsparkSession).location(str(shared.path))
    table.addColumns(shared.spark._jvm.org.apache.spark.sql.types.StructType.fromDDL(columns))
    for name, kind, sql in generated:
        table.addColumn(
            builder.columnBuilder(shared.spark._jsparkSession, name).dataType(kind).generatedAlwaysAs(sql).build()
        )
    names = shared.spark.sparkContext._gateway.new_array(shared.spark._jvm.java.lang.String, len(partition_by))
    for i, name in enumerate(partition_by):
        names[i] = name
    table.partitionedBy(names).execute()


def computed_by_spark(shared, texts):
    columns = ", ".join(f"{sql} as {name}" for name, sql in texts.items())
    return shared.spark.sql(f"select id, {columns} from delta.`{shared.path}`").toArrow().sort_by("id")


def test_what_lechwe_stores_has_the_same_value_and_type_in_any_session(shared):
    table = create_with_all(shared.path, IN_DUCKDB)
    ours = table.scan().to_arrow().sort_by("id")
    for zone, ansi in [("America/New_York", True), ("Pacific/Kiritimati", False)]:
        with session(shared.spark, zone, ansi):
            theirs = computed_by_spark(shared, table.info().generated)
        assert not differences(IN_DUCKDB, ours, theirs)
        assert not [sql for name, _, sql in IN_DUCKDB if ours[name].type != theirs[name].type]


def test_delta_allows_spark_each_expression_that_lechwe_stores(shared):
    stored = create_with_all(shared.path.with_name("ours"), IN_DUCKDB).info().generated
    create_in_spark(shared, EDGE_COLUMNS, [(name, kind, stored[name]) for name, kind, _ in IN_DUCKDB])


def test_a_check_keeps_the_rows_that_it_does_in_spark(shared):
    table = create_with_all(shared.path, [])
    table.alter(add_checks={f"c{i}": f"({sql}) is null or true" for i, sql in enumerate(CHECKS_IN_DUCKDB)})
    stored = [sql.removesuffix(" IS NULL OR true") for sql in table.info().checks.values()]
    theirs = computed_by_spark(shared, {f"c{i}": sql for i, sql in enumerate(stored)})
    for i, sql in enumerate(CHECKS_IN_DUCKDB):
        checked = lechwe.create(shared.path.with_name(f"c{i}"), edge_rows().schema, checks={"c": sql})
        checked.insert(edge_rows().filter(theirs[f"c{i}"]))
        for row in edge_rows().filter(pa.compute.invert(theirs[f"c{i}"].fill_null(False))).to_pylist():
            with pytest.raises(lechwe.InvalidInputError, match="check 'c'"):
                checked.insert(row)


def test_what_spark_stores_has_the_value_that_a_session_in_utc_gives_it(shared):
    create_in_spark(shared, EDGE_COLUMNS, IN_SPARK)
    table = lechwe.open(shared.path)
    table.insert(edge_rows())
    ours = table.scan().to_arrow().sort_by("id")
    for ansi in (True, False):
        with session(shared.spark, ansi=ansi):
            assert not differences(IN_SPARK, ours, computed_by_spark(shared, table.info().generated))


@pytest.mark.parametrize("function", ["upper", "lower"])
def test_a_letter_changes_case_as_in_spark_or_fails_its_row(shared, function):
    table = lechwe.create(shared.path, f"id int, s string, changed string as ({function}(s))")
    letters = [chr(point) for point in range(1, 0x1F000) if not 0xD800 <= point < 0xE000]
    refused = []

    def insert(part):
        try:
            table.insert({"id": ord(part[0]), "s": "a" + " a".join(part)})
        except lechwe.InvalidInputError:
            if len(part) == 1:
                refused.append(part[0])
            else:
                insert(part[: len(part) // 2])
                insert(part[len(part) // 2 :])

    insert(letters)
    assert ("ß" if function == "upper" else "Σ") in refused
    assert len(refused) < 500
    pairs = shared.sql(f"select changed, {function}(s) from $t").collect()
    assert not [
        (a, b) for ours, theirs in pairs for a, b in zip(ours.split(" "), theirs.split(" "), strict=True) if a != b
    ]


def test_spark_keeps_to_lechwes_rules_in_any_zone(shared):
    schema = (
        "id bigint, ts timestamptz, wall timestamp, qty int check (qty between 1 and 9), note string default 'none'"
    )
    table = lechwe.create(shared.path, schema, key="id", partition_by=["year(ts)", "month(wall)", "day(ts)"])
    late = datetime(2023, 12, 31, 23, 30)
    table.upsert({"id": 1, "ts": late.replace(tzinfo=UTC), "wall": late, "qty": 1}, commit=True)
    insert = f"insert into $t (id, ts, wall, qty) values (2, timestamp '{late}Z', timestamp_ntz '{late}', {{}})"
    with session(shared.spark, "Asia/Tokyo"):
        with pytest.raises(Exception, match="CHECK constraint check_1"):
            shared.sql(insert.format(10))
        shared.sql(insert.format(2))
        shared.sql("update $t set qty = 3 where id = 1")
    rest = ("none", 2023, date(2023, 12, 1), date(2023, 12, 31))
    shared.assert_rows(table, [(id, late.replace(tzinfo=UTC), late, qty, *rest) for id, qty in [(1, 3), (2, 2)]])


def test_lechwe_keeps_to_sparks_rules_and_finds_rows_that_another_zone_placed(shared):
    create_in_spark(shared, "id bigint, ts timestamp, s string", [("date", "date", "CAST(ts AS DATE)")], ["date"])
    shared.sql("alter table $t set tblproperties ('delta.dataSkippingNumIndexedCols' = '0')")
    shared.sql("""alter table $t add constraint Named check (`s` != "it's" and length(s) >= 1L)""")
    with session(shared.spark, "Asia/Tokyo"):
        shared.sql("insert into $t (id, ts, s) values (1, timestamp '2024-03-01 23:30:00Z', 'a')")
    lechwe.adopt(shared.path, key="id")
    table = lechwe.open(shared.path)
    ts = datetime(2024, 3, 1, 23, 30, tzinfo=UTC)
    table.upsert({"id": 2, "ts": ts, "s": "b"})
    with pytest.raises(lechwe.InvalidInputError, match="check 'named'"):
        table.update({"id": 2, "s": "it's"})
    shared.assert_rows(table, [(1, ts, "a", date(2024, 3, 2)), (2, ts, "b", date(2024, 3, 1))])
    assert table.scan(where="ts < '2024-03-02'").to_arrow().num_rows == 2
