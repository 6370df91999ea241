"""Logs written by hand, for what the published tables leave out: files older than the schema, and rare types."""

import datetime as dt
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lechwe


def field(name, type, **metadata):
    return {"name": name, "type": type, "nullable": True, "metadata": metadata}


def mapped(name, type, physical, id):
    return field(name, type, **{"delta.columnMapping.physicalName": physical, "delta.columnMapping.id": id})


def struct(*fields):
    return {"type": "struct", "fields": fields}


def array(element):
    return {"type": "array", "elementType": element, "containsNull": True}


def with_id(name, type, id):
    return pa.field(name, type, metadata={"PARQUET:field_id": str(id)})


def commit(path, *actions):
    log = path / "_delta_log"
    log.mkdir(exist_ok=True)
    (log / f"{len(list(log.glob('*.json'))):020}.json").write_text("\n".join(map(json.dumps, actions)))


def define(path, fields, features=(), **properties):
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}
    metadata = {"id": "x", "format": {"provider": "parquet"}, "schemaString": json.dumps(struct(*fields))}
    commit(path, {"protocol": protocol}, {"metaData": metadata | {"configuration": properties}})


def add(path, rows, stats=None, **options):
    pq.write_table(rows, path / "data.parquet", **options)
    commit(
        path, {"add": {"path": "data.parquet", "size": 1, "modificationTime": 1, "stats": stats and json.dumps(stats)}}
    )


def scan(path, where=None):
    return lechwe.open(path).scan(where=where).to_arrow().to_pylist()


@pytest.mark.parametrize(
    ("narrow", "value", "wide", "widened"),
    [
        (pa.int8(), -3, "long", -3),
        (pa.int32(), 7, "double", 7.0),
        (pa.int64(), 2**62, "decimal(22,2)", Decimal(2**62)),
        (pa.float32(), 0.7, "double", 0.699999988079071),
        (pa.date32(), dt.date(2024, 3, 1), "timestamp_ntz", dt.datetime(2024, 3, 1)),
        (pa.decimal128(5, 2), Decimal("1.25"), "decimal(30,4)", Decimal("1.25")),
    ],
)
def test_a_file_from_before_a_widening_reads_as_the_wide_type(tmp_path, narrow, value, wide, widened):
    define(tmp_path, [field("x", wide), field("xs", array(wide))], ["typeWidening"])
    add(tmp_path, pa.table({"x": pa.array([value], narrow), "xs": pa.array([[value]], pa.list_(narrow))}))
    assert scan(tmp_path) == [{"x": widened, "xs": [widened]}]


def test_the_bound_of_a_float_holds_for_the_double_that_it_became(tmp_path):
    define(tmp_path, [field("x", "double")], ["typeWidening"])
    add(tmp_path, pa.table({"x": pa.array([0.7], pa.float32())}), {"numRecords": 1, "minValues": {"x": 0.7}})
    assert len(scan(tmp_path, "x < 0.69999999::double")) == 1


@pytest.mark.parametrize("options", [{}, {"use_compliant_nested_type": False}, {"store_schema": False}])
def test_nested_fields_that_a_file_lacks_are_null_and_those_it_has_too_many_are_dropped(tmp_path, options):
    point = struct(field("new", "long"), field("x", "long"))
    define(tmp_path, [field("s", point), field("l", array(point)), field("none", struct(field("new", "long")))])
    old = {"gone": "a", "x": 1}
    lists = pa.array([[old, None], None]).cast(pa.large_list(pa.array([old]).type))
    add(tmp_path, pa.table({"s": [old, None], "l": lists, "none": [old, None]}), **options)
    new = {"new": None, "x": 1}
    assert scan(tmp_path) == [{"s": new, "l": [new, None], "none": {"new": None}}, {"s": None, "l": None, "none": None}]


def test_mapping_by_id_ignores_names_and_needs_ids(tmp_path):
    inner = struct(mapped("a", "long", "b", 2), mapped("b", "long", "a", 3))
    define(tmp_path, [mapped("s", inner, "col-1", 1)], ["columnMapping"], **{"delta.columnMapping.mode": "id"})
    stored = with_id("other", pa.struct([with_id("p", pa.int64(), 3), with_id("q", pa.int64(), 2)]), 1)
    add(tmp_path, pa.table([[{"p": 30, "q": 20}]], pa.schema([stored])))
    assert scan(tmp_path) == [{"s": {"a": 20, "b": 30}}]
    add(tmp_path, pa.table({"col-1": [{"a": 1, "b": 2}]}))
    with pytest.raises(lechwe.CorruptError, match="no ids"):
        scan(tmp_path)


def test_an_open_table_follows_a_rename_of_its_key_and_never_serves_a_dropped_column(tmp_path):
    def redefine(*fields):
        define(tmp_path, fields, ["columnMapping"], **{"delta.columnMapping.mode": "name", "lechwe.key": "id"})

    redefine(mapped("id", "long", "id", 1), mapped("v", "string", "v", 2))
    add(tmp_path, pa.table({"id": [1], "v": ["old"]}))
    table = lechwe.open(tmp_path)
    assert table.get(1) == {"id": 1, "v": "old"}
    redefine(mapped("id", "long", "id", 1), mapped("v", "string", "col-3", 3))
    assert table.get(1) == {"id": 1, "v": None}
    redefine(mapped("key", "long", "id", 1), mapped("id", "string", "col-4", 4))
    assert table.get(1) == {"key": 1, "id": None}


def test_void_is_null_at_any_depth(tmp_path):
    fields = [field("id", "long"), field("v", "void"), field("s", struct(field("x", "long"), field("v", "void")))]
    define(tmp_path, fields, **{"lechwe.key": "id"})
    add(tmp_path, pa.table({"id": [1], "s": [{"x": 2}]}))
    row = {"id": 1, "v": None, "s": {"x": 2, "v": None}}
    assert scan(tmp_path) == scan(tmp_path, "v is null") == [row]
    table = lechwe.open(tmp_path)
    assert [table.get(1)] == table.get_many([1]).to_arrow().to_pylist() == [row]
    with pytest.raises(lechwe.UnsupportedError, match="void"):
        table.upsert({"id": 2})


def test_a_variant_passes_through_unless_it_is_shredded(tmp_path):
    define(tmp_path, [field("v", "variant")], ["variantType", "variantShredding"])
    variant = {"metadata": b"\x01\x00\x00", "value": b"\x0c\x2a"}
    add(tmp_path, pa.table({"v": [variant, None]}))
    assert scan(tmp_path) == [{"v": variant}, {"v": None}]
    add(tmp_path, pa.table({"v": [variant | {"typed_value": 1}]}))
    with pytest.raises(lechwe.UnsupportedError, match="variantShredding"):
        scan(tmp_path)
