"""Every type, encoding and codec comes back from other engines as it went in."""

import datetime as dt
import math
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import lechwe

from .judges import FILE_READERS, READERS, assert_same_rows, data_files, read_files_with_pyarrow, with_each

# Enough for many pages.
ROWS = 20_000

TIMES = [dt.datetime.min, dt.datetime.max, dt.datetime(1969, 12, 31, 23, 59, 59, 999_999), dt.datetime(2024, 2, 29)]
POINT = pa.struct({"x": pa.int32(), "label": pa.string()})


def integers(bits):
    return [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 0, -1, 42]


def decimals(precision, scale):
    return [Decimal(f"{digits}e-{scale}") for digits in ("9" * precision, "-" + "9" * precision, 0, 1, -128)]


COLUMNS = {
    "boolean": (pa.bool_(), [True, False, False]),
    "tinyint": (pa.int8(), integers(8)),
    "smallint": (pa.int16(), integers(16)),
    "int": (pa.int32(), integers(32)),
    "bigint": (pa.int64(), integers(64)),
    "float": (pa.float32(), [math.nan, math.inf, -math.inf, -0.0, 0.0, 1.5, 2.0**-149]),
    "double": (pa.float64(), [math.nan, math.inf, -math.inf, -0.0, 0.0, 0.1, 5e-324, 1.7976931348623157e308]),
    "small_decimal": (pa.decimal128(9, 2), decimals(9, 2)),
    "medium_decimal": (pa.decimal128(18, 0), decimals(18, 0)),
    "wide_decimal": (pa.decimal128(38, 10), decimals(38, 10)),
    "string": (pa.string(), ["", "Zürich", "東京 \U0001f600", 'a "quote",\n\\ and a \0', "long " * 100]),
    "binary": (pa.binary(), [b"", b"\0", b"\xff\xfe", bytes(range(256))]),
    "date": (pa.date32(), [time.date() for time in TIMES]),
    "timestamptz": (pa.timestamp("us", "UTC"), [time.replace(tzinfo=dt.UTC) for time in TIMES]),
    "timestamp": (pa.timestamp("us"), TIMES),
    "struct": (POINT, [{"x": 1, "label": "a"}, {"x": None, "label": ""}, {"x": None, "label": None}]),
    "list": (pa.list_(pa.int64()), [[], [None], [1, None, 3], list(range(40))]),
    "map": (pa.map_(pa.string(), pa.int64()), [[], [("", None)], [("a", 1), ("b", 2)]]),
    "list_of_lists": (pa.list_(pa.list_(pa.string())), [[], [[]], [None], [["a", None], [], ["b"]]]),
    "nested": (
        pa.struct({"points": pa.list_(POINT), "prices": pa.map_(pa.int32(), pa.list_(pa.decimal128(9, 2)))}),
        [
            {"points": None, "prices": None},
            {"points": [None, {"x": 7, "label": None}], "prices": [(1, None), (2, [Decimal("0.10"), None])]},
        ],
    ),
}
FLOATS = {"float", "double"}
NESTED = {name for name, (type, _) in COLUMNS.items() if pa.types.is_nested(type)}
WITHOUT_DELTA = FLOATS | NESTED | {"boolean", "wide_decimal"}

# For each encoding, the columns that take it and the names by which Parquet knows it.
ENCODINGS = {
    "plain": (COLUMNS.keys(), {"PLAIN"}),
    "dictionary": (COLUMNS.keys() - {"boolean"}, {"RLE_DICTIONARY", "PLAIN_DICTIONARY"}),
    "delta": (
        COLUMNS.keys() - WITHOUT_DELTA,
        {"DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"},
    ),
    "byte_stream_split": (FLOATS, {"BYTE_STREAM_SPLIT"}),
}
# pyarrow calls Parquet's LZ4_RAW "LZ4".
CODECS = {"none": "UNCOMPRESSED", "snappy": "SNAPPY", "gzip": "GZIP", "lz4_raw": "LZ4", "zstd": "ZSTD"}


def rows_of(ids, shift=0):
    """Each column cycles through its values and NULL."""
    columns = {"id": pa.array(ids, pa.int64())}
    for name, (type, values) in COLUMNS.items():
        columns[name] = pa.array([*values, None], type).take([(id + shift) % (len(values) + 1) for id in ids])
    return pa.table(columns)


LOADED = rows_of(range(ROWS))


def load(folders, properties=None):
    path = folders.mktemp("types") / "t"
    lechwe.create(path, LOADED.schema, key=["id"], properties=properties or {}).upsert(LOADED, commit=True)
    return path


def column_chunks(path, columns):
    footers = [pq.read_metadata(file) for file in data_files(path)]
    groups = [footer.row_group(group) for footer in footers for group in range(footer.num_row_groups)]
    chunks = [group.column(column) for group in groups for column in range(group.num_columns)]
    return [chunk for chunk in chunks if chunk.path_in_schema.split(".")[0] in columns]


@pytest.fixture(scope="module")
def with_defaults(tmp_path_factory):
    return load(tmp_path_factory)


@pytest.fixture(scope="module", params=ENCODINGS)
def encoded(request, tmp_path_factory):
    columns, parquet_names = ENCODINGS[request.param]
    path = load(tmp_path_factory, {f"lechwe.encoding.{column}": request.param for column in columns})
    assert {bool(parquet_names & set(chunk.encodings)) for chunk in column_chunks(path, columns)} == {True}
    return path


@pytest.fixture(scope="module", params=CODECS)
def compressed(request, tmp_path_factory):
    path = load(tmp_path_factory, {f"lechwe.codec.{column}": request.param for column in COLUMNS})
    assert {chunk.compression for chunk in column_chunks(path, COLUMNS)} == {CODECS[request.param]}
    return path


@with_each(READERS | FILE_READERS)
def test_every_type_is_read_back(with_defaults, read):
    assert_same_rows(read(with_defaults), LOADED)


@with_each(READERS | FILE_READERS)
def test_every_encoding_is_read_back(encoded, read):
    assert_same_rows(read(encoded), LOADED)


@pytest.mark.parametrize("column", sorted(WITHOUT_DELTA))
def test_a_type_without_delta_encoding_is_refused_at_creation(tmp_path, column):
    with pytest.raises(lechwe.InvalidInputError, match=f"lechwe.encoding.{column}'.* has no delta encoding"):
        lechwe.create(tmp_path, LOADED.schema, key="id", properties={f"lechwe.encoding.{column}": "delta"})


@with_each(READERS | FILE_READERS)
def test_every_codec_is_read_back(compressed, read):
    assert_same_rows(read(compressed), LOADED)


@with_each(READERS)
def test_every_type_is_read_back_after_whole_updates_partial_updates_and_deletes(tmp_path_factory, read):
    path = load(tmp_path_factory)
    updated, patched, deleted = (range(start, ROWS, 11) for start in range(3))
    table = lechwe.open(path)
    table.upsert(rows_of(updated, shift=1), commit=True)
    table.upsert(pa.table({"id": patched, "int": [7] * len(patched)}), commit=True)
    table.delete(pa.table({"id": deleted}), commit=True)

    patches = rows_of(patched)
    patches = patches.set_column(
        patches.column_names.index("int"), "int", pa.repeat(pa.scalar(7, pa.int32()), len(patched))
    )
    others = LOADED.filter(~pc.field("id").isin([*updated, *patched, *deleted]))
    assert_same_rows(read(path), pa.concat_tables([others, rows_of(updated, shift=1), patches]))


def test_pages_carry_checksums_that_another_reader_can_verify(tmp_path_factory):
    path = load(tmp_path_factory, {"lechwe.codec.bigint": "none", "lechwe.encoding.bigint": "plain"})
    file, chunk = data_files(path)[0], column_chunks(path, ["bigint"])[0]
    damaged = bytearray(file.read_bytes())
    damaged[chunk.data_page_offset + chunk.total_compressed_size - 1] ^= 1
    file.write_bytes(damaged)
    with pytest.raises(OSError, match="checksum"):
        read_files_with_pyarrow(path)
