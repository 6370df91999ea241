from datetime import date
from decimal import Decimal

import pytest

import lechwe

pytestmark = pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")

SCHEMA = "day date, id bigint, region string, v int"


def test_info_describes_the_partitions_and_tablets(tmp_path):
    ranges = [(None, date(2025, 1, 1)), ("2025-01-01", None)]
    table = lechwe.create(
        tmp_path, SCHEMA, key=["day", "id"], partition_by="region", buckets=4, bucket_by="id", ranges=ranges
    )
    table.upsert([{"day": "2024-05-01", "id": id, "region": f"r{id % 3}"} for id in range(30)], commit=True)
    info = lechwe.open(tmp_path).info()
    assert (info.partition_by, info.partitions, info.buckets, info.bucket_by) == (["region"], 3, 4, ["id"])
    assert (info.range_by, info.ranges) == ("day", [(None, date(2025, 1, 1)), (date(2025, 1, 1), None)])


@pytest.mark.parametrize(("type", "bound"), [("binary", b"\x00\xff"), ("decimal(5,2)", Decimal("1.50")), ("int", -1)])
@pytest.mark.kinds("delta-mor")
def test_a_bound_is_given_as_a_key_is(tmp_path, type, bound):
    table = lechwe.create(tmp_path, f"k {type}", key="k", ranges=[(bound, None)])
    assert table.info().ranges == [(bound, None)]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"partition_by": "week(day)"}, "by 'week.day.' is not supported"),
        ({"partition_by": "nope"}, "no column 'nope'"),
        ({"buckets": -1}, "buckets must be an integer"),
        ({"buckets": 10**6}, "from 1 to 10000"),
        ({"ranges": (1, 2)}, "list of .from, to. pairs"),
        ({"ranges": [(1.5, 2)]}, "column 'id'"),
        ({"ranges": [(1, 5), (4, 9)]}, "overlap"),
    ],
)
@pytest.mark.kinds("delta-mor")
def test_a_bad_layout_is_refused_before_anything_is_made(tmp_path, option, message):
    with pytest.raises(lechwe.Error, match=message):
        lechwe.create(tmp_path / "t", SCHEMA, key="id", **option)
    assert not (tmp_path / "t").exists()


def test_a_table_may_begin_with_no_range_and_get_them_later(tmp_path):
    table = lechwe.create(tmp_path, SCHEMA, key="id", ranges=[])
    with pytest.raises(lechwe.InvalidInputError, match="5 is outside every range"):
        table.upsert({"id": 5})
    assert table.alter(add_ranges=[(0, 10), (10, 20)]) == 1
    table.upsert([{"id": 5}, {"id": 15}])
    table.alter(drop_ranges=[(0, 10)])
    assert (table.get(5), table.info().rows, table.info().ranges) == (None, 1, [(10, 20)])


def test_alter_sets_and_unsets_properties(tmp_path):
    table = lechwe.create(tmp_path, SCHEMA, key="id", properties={"owner": "me"})
    table.alter(set={"lechwe.flushInterval": "1s"}, unset="owner")
    properties = lechwe.open(tmp_path).info().properties
    assert (properties["lechwe.flushInterval"], "owner" in properties) == ("1s", False)
    with pytest.raises(lechwe.InvalidInputError, match="cannot change"):
        table.alter(set={"lechwe.key": "v"})
    with pytest.raises(lechwe.InvalidInputError, match="has no ranges"):
        table.alter(add_ranges=[(1, 2)])


def test_a_small_write_has_no_version_until_it_is_flushed(tmp_path):
    table = lechwe.create(tmp_path, SCHEMA, key="id", properties={"lechwe.flushInterval": "1h"})
    assert table.upsert({"id": 1}).version is None
    info = table.info()
    assert (info.write_ahead_log, info.unflushed_rows, info.rows, info.version) == (True, 1, 1, 0)
    assert (table.flush(), table.flush(), table.info().unflushed_rows) == (1, 1, 0)
    assert table.upsert({"id": 2}, commit=True).version == 2
    assert table.delete({"id": 2}, commit=True).version == 3
