"""Converting tables, other engines' too."""

import json
import tarfile
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import lechwe

PUBLISHED = Path(__file__).resolve().parents[3] / "shared/tables/hudi"


@pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")
def test_a_table_goes_to_hudi_and_back_with_its_unflushed_rows(tmp_path):
    table = lechwe.create(tmp_path / "t", "id int, ts int, tags string[]", key="id", order_by="ts")
    table.upsert([{"id": 1, "ts": 1, "tags": ["a", None]}, {"id": 2, "ts": 1}])
    table.delete({"id": 2, "ts": 5})
    assert table.convert(tmp_path / "hudi", format="hudi", mode="mor")[:4] == (1, 1, [], [])
    lechwe.open(tmp_path / "hudi").convert(tmp_path / "delta", format="delta", mode="cow", properties={"owner": "me"})
    assert lechwe.open(tmp_path / "delta").upsert({"id": 2, "ts": 4}).stale == 1
    back = DeltaTable(tmp_path / "delta")
    assert pa.table(back.scan()).to_pylist() == [{"id": 1, "ts": 1, "tags": ["a", None]}]
    assert back.metadata().configuration["owner"] == "me"


@pytest.mark.skipif(not PUBLISHED.exists(), reason=f"there are no published tables in {PUBLISHED}")
@pytest.mark.parametrize("archive", sorted(PUBLISHED.glob("*.tar.gz")), ids=lambda archive: archive.name)
def test_a_table_that_spark_wrote_becomes_a_delta_table_and_is_left_as_it_was(tmp_path, archive):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path / "source", filter="data")
    before = sorted((tmp_path / "source").rglob("*"))
    source = lechwe.open(next(tmp_path.glob("source/*/table")))
    if "duplicate-keys" in json.loads(next(tmp_path.glob("source/*/case.json")).read_text())["features"]:
        with pytest.raises(lechwe.DuplicateKeyError, match="share a key"):
            source.convert(tmp_path / "delta", format="delta")
        return
    source.convert(tmp_path / "delta", format="delta")
    copy = lechwe.open(tmp_path / "delta")
    assert (copy.info().key, copy.info().order_by) == (source.info().key, source.info().order_by)
    rows = [sorted(map(repr, table.scan().to_arrow().to_pylist())) for table in (source, copy)]
    assert rows[0] == rows[1]
    assert sorted((tmp_path / "source").rglob("*")) == before


def test_rows_that_share_a_key_are_refused_and_not_merged(tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"id": [1, 2, 2]}))
    assert lechwe.open(tmp_path / "t").convert(tmp_path / "keyless", format="hudi").rows == 3
    lechwe.adopt(tmp_path / "t", "id")
    with pytest.raises(lechwe.DuplicateKeyError, match=r"id = 2.*remove duplicates"):
        lechwe.open(tmp_path / "t").convert(tmp_path / "u", format="hudi")
    assert not (tmp_path / "u").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "iceberg"}, "iceberg"),
        ({"format": "delta", "mode": "fast"}, "mode"),
        ({"format": "delta", "properties": {"lechwe.key": "v"}}, "lechwe.key"),
        ({"format": "hudi", "properties": {"delta.appendOnly": "true"}}, "delta.appendOnly"),
    ],
)
def test_bad_options_are_refused_by_name(tmp_path, options, message):
    with pytest.raises(lechwe.Error, match=message):
        lechwe.create(tmp_path / "t", "id int, v int", key="id").convert(tmp_path / "u", **options)
    assert not (tmp_path / "u").exists()
