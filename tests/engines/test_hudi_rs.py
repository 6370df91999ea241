"""hudi-rs reads what Lechwe writes, row for row."""

import random
import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from hudi import HudiQueryType, HudiReadOptions, HudiTable

import lechwe

from .judges import assert_same_rows

SCHEMA = pa.schema({"id": pa.int64(), "name": pa.string(), "ts": pa.int64(), "area": pa.string(), "v": pa.int32()})
KINDS = [("cow", "6"), ("mor", "6"), ("mor", "8"), ("cow", "9"), ("mor", "9")]
of_each_kind = pytest.mark.parametrize(("mode", "version"), KINDS)


def create(path, mode, version, schema=SCHEMA, **options):
    properties = {"hoodie.table.version": version, "hoodie.keep.min.commits": "4", "lechwe.autoCompact": "false"}
    return lechwe.create(path, schema, format="hudi", mode=mode, properties=properties, **options)


def read(path, schema, options=None):
    batches = [batch for batch in HudiTable(str(path)).read(options) if batch.num_rows]
    parts = [pa.table(batch).select(schema.names).cast(schema) for batch in batches]
    return pa.concat_tables(parts) if parts else schema.empty_table()


def assert_agree(table, path, key=("id",)):
    ours = table.scan().to_arrow()
    assert_same_rows(read(path, ours.schema), ours, key)
    return ours


def newest_instant(table):
    return next(entry.parameters["instant"] for entry in table.history() if "instant" in entry.parameters)


@of_each_kind
@pytest.mark.parametrize("order_by", ["ts", None])
def test_a_random_history(tmp_path, mode, version, order_by):
    draw = random.Random(f"{mode} {version} {order_by}")
    path = tmp_path / "t"
    key = ["id", "name"] if version == "9" else ["id"]
    table = create(path, mode, version, key=key, order_by=order_by, partition_by=["area"])
    lake = lechwe.connect(tmp_path)
    areas = ["eu", "a/b=c", None]

    def some_keys():
        return [{"id": number, "name": f"n,{number % 3}"} for number in draw.sample(range(60), 8)]

    def event(row, step):
        area = draw.choice(areas) if draw.random() < 0.15 else areas[row["id"] % 3]
        return {**row, "ts": step - draw.randrange(4), "area": area, "v": draw.randrange(100)}

    steps = ["upsert"] * 8 + ["delete"] * 3 + ["lower", "reinsert", "compact", "restore", "overwrite", "vacuum"]
    for step, action in enumerate(["upsert", *draw.sample(steps * 2, 2 * len(steps))]):
        if action == "upsert":
            table.upsert([event(row, step) for row in some_keys()])
        elif action == "delete":
            table.delete(some_keys())
        elif action == "lower":
            lake.sql(f"update t set ts = ts - 20, v = -1 where id % 7 = {step % 7}")
        elif action == "reinsert":
            rows = some_keys()
            table.delete(rows, commit=True)
            table.insert([event(row, 0) for row in rows])
        elif action == "compact":
            table.compact()
        elif action == "restore":
            table.restore(draw.randint(table.info().oldest_version, table.version))
        elif action == "overwrite":
            table.overwrite([event(row, step) for row in some_keys()], partitions=draw.random() < 0.7)
        else:
            table.vacuum(retain=timedelta(0), force=True)
        table.flush()
        assert_agree(table, path, key)
    assert table.check().problems == []


@of_each_kind
def test_the_three_views_and_the_past(tmp_path, mode, version):
    table = create(tmp_path, mode, version, key=["id"], order_by="ts")
    table.upsert([{"id": number, "ts": 1, "v": 0} for number in range(10)], commit=True)
    loaded, first = table.version, newest_instant(table)
    time.sleep(0.01)
    between = f"{datetime.now(UTC):%Y%m%d%H%M%S%f}"[:17]
    time.sleep(0.01)
    table.upsert([{"id": 3, "ts": 2, "v": 1}, {"id": 20, "ts": 2, "v": 1}], commit=True)
    table.delete([{"id": 4}], commit=True)
    assert any(tmp_path.glob(".*.log.*")) == (mode == "mor")
    schema = assert_agree(table, tmp_path).schema

    bases = read(tmp_path, schema, HudiReadOptions().with_hudi_option("hoodie.read.use.read_optimized.mode", "true"))
    assert bases.num_rows == (11 if mode == "mor" else 10)
    assert_same_rows(bases, table.scan(view="read-optimized").to_arrow())
    past = read(tmp_path, schema, HudiReadOptions().with_as_of_timestamp(first))
    assert_same_rows(past, lechwe.open(tmp_path, version=loaded).scan().to_arrow())

    # Rows that are only copied keep their commit time.
    table.compact()
    since = HudiReadOptions().with_query_type(HudiQueryType.Incremental).with_start_timestamp(between)
    changed = table.scan(since=loaded).to_arrow()
    assert sorted(changed["id"].to_pylist()) == [3, 20]
    times = pa.Table.from_batches(HudiTable(str(tmp_path)).read())
    assert sorted(row["id"] for row in times.to_pylist() if row["_hoodie_commit_time"] > first) == [3, 20]
    if mode == "cow":
        assert_same_rows(read(tmp_path, schema, since), changed)


@of_each_kind
def test_added_and_widened_columns(tmp_path, mode, version):
    table = create(tmp_path, mode, version, key=["id"], order_by="ts")
    table.upsert([{"id": number, "ts": 1, "v": number} for number in range(10)], commit=True)
    table.upsert([{"id": 1, "ts": 2}], commit=True)
    table.upsert([{"id": 2, "ts": 2, "extra": "x"}, {"id": 11, "ts": 2, "extra": "y"}], add_columns=True)
    assert_agree(table, tmp_path)
    lechwe.connect(tmp_path.parent).sql(f'alter table "{tmp_path.name}" alter v type bigint')
    table.upsert([{"id": 3, "ts": 3, "v": 2**40}], commit=True)
    assert assert_agree(table, tmp_path).num_rows == 11


@of_each_kind
def test_a_table_without_a_key(tmp_path, mode, version):
    table = create(tmp_path, mode, version, partition_by=["area"])
    table.insert([{"id": number % 5, "area": "ab"[number % 2], "v": number} for number in range(20)])
    table.delete(where="v < 4")
    assert assert_agree(table, tmp_path, key=["v"]).num_rows == 16


@pytest.mark.parametrize("mode", ["cow", "mor"])
def test_every_type(tmp_path, mode):
    """But for timestamps without a zone, which hudi-rs does not read."""
    lake = lechwe.connect(tmp_path)
    lake.sql(f"""
        create table t (id bigint primary key, flag boolean, tiny tinyint, real float, wide double, short decimal(9,2),
            long decimal(30,5), text varchar, bytes blob, day date, instant timestamptz, list int[],
            pair struct(a decimal(4,1), b varchar), map map(varchar, bigint))
        with (format = 'hudi', mode = '{mode}')""")
    values = """true, -7, 1.5, -2.25, -12.34, 1234567890123456789.01234, 'é', '\\x00\\xFF'::blob, date '1969-07-20',
        timestamptz '2024-03-01 10:00:00.000001+00', [1, null],
        {a: 1.5, b: null}, map {'k': 1}"""
    lake.sql(f"insert into t select range, {values} from range(3); insert into t (id) select range from range(3, 6)")
    table = lechwe.open(tmp_path / "t")
    table.flush()
    lake.sql(f"insert or replace into t values (4, {values}), (0{', null' * 13})")
    table.flush()
    assert assert_agree(table, tmp_path / "t").num_rows == 6
