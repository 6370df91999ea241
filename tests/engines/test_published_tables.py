"""Tables from the test suites of Delta Lake, its kernel, delta-rs and hudi-rs, each with its right answer."""

import json
import tarfile
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lechwe

from .judges import plain

FOLDER = Path(__file__).resolve().parents[3] / "shared/tables"
ARCHIVES = sorted(FOLDER.glob("*/*.tar.gz"))

pytestmark = pytest.mark.skipif(not ARCHIVES, reason=f"there are no published tables in {FOLDER}")


def published(table_format, name, tmp_path):
    """Unpacks a case and gives its folder, which holds the table beside its right answer."""
    archive = FOLDER / table_format / f"{name}.tar.gz"
    if not archive.exists():
        pytest.skip(f"there is no {archive}")
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    return tmp_path / name


def canonical(value):
    """Text that is the same for the same value, whatever the order of a map's entries or a struct's fields."""
    if not value.is_valid:
        return "null"
    if pa.types.is_map(value.type):
        return str(sorted((canonical(entry[0]), canonical(entry[1])) for entry in value.values))
    if pa.types.is_struct(value.type):
        return str(sorted((name, canonical(field)) for name, field in value.items()))
    if pa.types.is_list(value.type):
        return str([canonical(element) for element in value.values])
    return repr(value.value if pa.types.is_temporal(value.type) else value.as_py())


def rows_of(table):
    return Counter(zip(*(map(canonical, column) for column in table.columns), strict=True))


@pytest.mark.parametrize("archive", ARCHIVES, ids=[archive.name.removesuffix(".tar.gz") for archive in ARCHIVES])
def test_a_published_table_reads_right_or_is_refused(archive, tmp_path):
    case = published(archive.parent.name, archive.name.removesuffix(".tar.gz"), tmp_path)
    if json.loads((case / "case.json").read_text())["expect"] == "error":
        with pytest.raises((lechwe.CorruptError, lechwe.UnsupportedError, lechwe.NotFoundError)):
            lechwe.open(case / "table").scan().to_arrow()
        return

    expected = pq.read_table(case / "expected.parquet")
    table = lechwe.open(case / "table")
    found = table.scan().to_arrow()
    found.validate(full=True)
    assert not any(field.metadata for field in found.schema)
    found = found.select(expected.column_names)
    assert plain(pa.struct(found.schema)) == plain(pa.struct(expected.schema))
    assert rows_of(found) == rows_of(expected)

    # SQL decodes pages in a way of its own, and again in the form that it caches.
    lake = lechwe.connect(case)
    for _ in range(2):
        assert rows_of(lake.sql('from "table"').to_arrow().select(expected.column_names)) == rows_of(expected)

    # Statistics and partition values must not rule out a file that holds a value.
    for name, column in zip(expected.column_names, expected.columns, strict=True):
        quoted = '"' + name.replace('"', '""') + '"'
        counts = {f"{quoted} is null": column.null_count}
        if pa.types.is_integer(column.type) or pa.types.is_string(column.type) or pa.types.is_decimal(column.type):
            values = sorted(column.drop_null().to_pylist())
            for value in values[:1] + values[-1:]:
                counts[f"{quoted} = '" + str(value).replace("'", "''") + "'"] = values.count(value)
        for where, count in counts.items():
            assert table.scan(columns=[name], where=where).to_arrow().num_rows == count, where
            assert lake.sql(f'select count(*) from "table" where {where}').to_tuples() == [(count,)], where
