"""Checks and generated columns, as DuckDB and delta-rs see them."""

import json
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, Field, Schema, write_deltalake
from deltalake.exceptions import DeltaError

import lechwe

from .expressions import IN_DUCKDB, create_with_all, differences, edge_rows
from .judges import READERS, connect_duckdb


def test_a_generated_column_has_the_value_that_duckdb_gives_its_expression(tmp_path):
    ours = create_with_all(tmp_path, IN_DUCKDB).scan().to_arrow().sort_by("id")
    names = {"timestamp": "timestamptz", "timestamp_ntz": "timestamp"}
    columns = ", ".join(f"cast({sql} as {names.get(kind, kind)}) as {name}" for name, kind, sql in IN_DUCKDB)
    db = connect_duckdb().register("edges", edge_rows())
    assert not differences(IN_DUCKDB, ours, db.sql(f"select {columns} from edges order by id").to_arrow_table())


def test_delta_rs_keeps_to_lechwes_rules(tmp_path):
    schema = "id bigint, qty bigint check (qty > 0), twice bigint generated always as (qty * 2)"
    lechwe.create(tmp_path, schema, key="id", mode="cow", properties={"lechwe.log": "false"}).upsert(
        {"id": 1, "qty": 2}
    )
    protocol = DeltaTable(tmp_path).protocol()
    assert (protocol.min_reader_version, protocol.min_writer_version) == (1, 4)
    write_deltalake(tmp_path, pa.table({"id": [2], "qty": [3]}), mode="append")
    with pytest.raises(DeltaError):
        write_deltalake(tmp_path, pa.table({"id": [3], "qty": [0]}), mode="append")
    assert lechwe.open(tmp_path).get(2) == {"id": 2, "qty": 3, "twice": 6}


def test_lechwe_keeps_to_delta_rss_rules(tmp_path):
    twice = Field("twice", "long", metadata={"delta.generationExpression": "qty * 2"})
    DeltaTable.create(tmp_path, Schema([Field("id", "long"), Field("qty", "long"), twice]))
    DeltaTable(tmp_path).alter.add_constraint({"positive": "qty > 0"})
    lechwe.adopt(tmp_path, key="id")
    table = lechwe.open(tmp_path)
    table.upsert({"id": 1, "qty": 2})
    with pytest.raises(lechwe.InvalidInputError, match=r"check 'positive' \(qty > 0\) fails for id = 1, qty = 0"):
        table.update({"id": 1, "qty": 0})
    assert READERS["delta-rs"](tmp_path).to_pylist() == [{"id": 1, "qty": 2, "twice": 4}]


def test_an_invariant_of_an_early_table_is_a_check(tmp_path):
    invariant = json.dumps({"expression": {"expression": "n > 3"}})
    DeltaTable.create(tmp_path, Schema([Field("n", "long", metadata={"delta.invariants": invariant})]))
    table = lechwe.open(tmp_path)
    table.insert({"n": 4})
    with pytest.raises(lechwe.InvalidInputError, match=r"invariant of 'n' \(n > 3\) fails for n = 3"):
        table.insert({"n": 3})


def test_the_length_of_a_varchar_of_sparks_is_kept_to(tmp_path):
    short = Field("code", "string", metadata={"__CHAR_VARCHAR_TYPE_STRING": "varchar(3)"})
    DeltaTable.create(tmp_path, Schema([Field("n", "long"), short]))
    table = lechwe.open(tmp_path)
    table.insert([{"code": "äöü"}, {"code": None}])
    table.alter(rename={"code": "short code"})
    with pytest.raises(lechwe.InvalidInputError, match="length limit of 'short code'"):
        table.insert({"short code": "four"})
    table.alter(drop="short code")
    table.insert({"n": 1})
    assert table.scan().to_arrow().num_rows == 3


def test_a_table_with_a_check_that_lechwe_cannot_apply_reads_and_takes_rows_once_that_is_dropped(tmp_path):
    write_deltalake(tmp_path, pa.table({"n": [4, 9]}))
    DeltaTable(tmp_path).alter.add_constraint({"root": "sqrt(n) > 1"})
    table = lechwe.open(tmp_path)
    files = set(tmp_path.rglob("*.parquet"))
    with pytest.raises(lechwe.UnsupportedError, match=r"check 'root'.*function sqrt"):
        table.insert({"n": 16})
    assert set(tmp_path.rglob("*.parquet")) == files
    assert table.scan().to_arrow().num_rows == 2
    table.alter(drop_checks="root")
    assert table.insert({"n": 16}).inserted == 1


@pytest.mark.parametrize("reader", READERS)
def test_time_partitions_are_plain_columns_to_any_reader(tmp_path, reader):
    table = lechwe.create(
        tmp_path, "id int, ts timestamptz", key="id", partition_by=["year(ts)", "month(ts)", "day(ts)"]
    )
    ts = datetime(1969, 12, 31, 23, 59, 59, 999999, UTC)
    table.upsert({"id": 1, "ts": ts}, commit=True)
    assert (tmp_path / "ts_year=1969/ts_month=1969-12-01/ts_day=1969-12-31").is_dir()
    expected = {"id": 1, "ts": ts, "ts_year": 1969, "ts_month": date(1969, 12, 1), "ts_day": date(1969, 12, 31)}
    assert READERS[reader](tmp_path).to_pylist() == [expected]
