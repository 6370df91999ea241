"""Other engines judge what Lechwe writes under Delta's optional features."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import lechwe

from .judges import READERS, assert_same_rows, read_with_delta_rs, read_with_lechwe
from .test_foreign_schemas import define, field

POINT = pa.struct({"x y": pa.int32(), "tags": pa.map_(pa.string(), pa.struct({"n": pa.int64()}))})


@pytest.mark.parametrize("mode", ["name", "id"])
def test_names_with_spaces_are_stored_under_column_mapping(tmp_path, mode):
    schema = pa.schema({"order id": pa.int64(), "sales region": pa.string(), "points (m)": pa.list_(POINT)})
    properties = {"delta.columnMapping.mode": mode}

    def rows(*ids, x=1):
        points = [[{"x y": x, "tags": [("a", {"n": id})]}, None] if id % 2 else None for id in ids]
        return pa.table([ids, ["eu"] * len(ids), points], schema=schema)

    with lechwe.create(
        tmp_path, schema, key=["order id"], partition_by=["sales region"], properties=properties
    ) as table:
        table.upsert(rows(1, 2, 3))
    with lechwe.open(tmp_path) as table:
        table.upsert(rows(3, 4, x=2))
        assert table.get(3)["points (m)"][0]["x y"] == 2
    for read in (read_with_lechwe, read_with_delta_rs):
        assert_same_rows(read(tmp_path), pa.concat_tables([rows(1, 2), rows(3, 4, x=2)]), key=["order id"])


@pytest.mark.parametrize(
    "properties",
    [
        {"delta.checkpointPolicy": "v2"},
        {"delta.enableInCommitTimestamps": "true"},
        {"delta.checkpoint.writeStatsAsStruct": "true"},
        {"delta.checkpoint.writeStatsAsStruct": "true", "delta.checkpoint.writeStatsAsJson": "false"},
    ],
)
def test_delta_rs_reads_from_a_checkpoint_in_each_form(tmp_path, properties):
    at = dt.datetime(2024, 3, 1, tzinfo=dt.UTC)
    rows = pa.table({"id": [1, 2, 3], "day": [at.date()] * 3, "at": [at] * 3, "price": [Decimal("1.50")] * 3})
    properties = properties | {"delta.checkpointInterval": "2", "lechwe.log": "false"}
    with lechwe.create(tmp_path, rows.schema, key=["id"], partition_by=["day"], properties=properties) as table:
        table.upsert(rows)
        table.delete([{"id": 3}])
    for version in (0, 1):
        (tmp_path / f"_delta_log/{version:020}.json").unlink()
    for read in (read_with_lechwe, read_with_delta_rs):
        assert_same_rows(read(tmp_path), rows.slice(0, 2))


def test_writing_to_a_plain_table_of_delta_rs_leaves_its_protocol_alone(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1, 2], "v": ["a", "b"]}))
    theirs = DeltaTable(tmp_path)
    theirs.alter.set_table_properties({"lechwe.key": "id"}, raise_if_not_exists=False)
    table = lechwe.open(tmp_path)
    table.insert({"id": 3, "v": "c"})
    table.upsert({"id": 1, "v": "x"})
    assert DeltaTable(tmp_path).protocol().min_writer_version == theirs.protocol().min_writer_version
    for read in READERS.values():
        assert_same_rows(read(tmp_path), pa.table({"id": [1, 2, 3], "v": ["x", "b", "c"]}))


def test_another_engines_default_is_applied_if_it_is_plain_and_must_be_given_if_not(tmp_path):
    columns = [
        field("id", "long"),
        field("n", "long", CURRENT_DEFAULT="42"),
        field("m", "long", CURRENT_DEFAULT="1 + 1"),
    ]
    define(tmp_path, columns, **{"lechwe.key": "id"})
    table = lechwe.open(tmp_path)
    with pytest.raises(lechwe.UnsupportedError, match=r"row 2.*the default '1 \+ 1' of column 'm'"):
        table.upsert([{"id": 1, "m": 1}, {"id": 2}])
    table.upsert({"id": 3, "m": 5})
    assert table.get(3) == {"id": 3, "n": 42, "m": 5}
    assert table.upsert({"id": 1, "n": None, "m": None}).inserted == 1
