"""Another engine, which knows nothing of the key, adds files to a Lechwe table."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import lechwe

from .judges import READERS, assert_same_rows

SCHEMA = pa.schema([pa.field("id", pa.int64(), False), pa.field("ts", pa.int64(), False), ("v", pa.string())])


def rows(*triples):
    return pa.table(list(zip(*triples, strict=True)), schema=SCHEMA)


def commit_file(path, data):
    """For files that no real engine would write."""
    pq.write_table(data, path / "foreign.parquet", write_page_index=True)
    size = (path / "foreign.parquet").stat().st_size
    add = {"path": "foreign.parquet", "partitionValues": {}, "size": size, "modificationTime": 1, "dataChange": True}
    (path / f"_delta_log/{lechwe.open(path).version + 1:020}.json").write_text(json.dumps({"add": add}) + "\n")


@pytest.fixture
def duplicated(tmp_path):
    table = lechwe.create(tmp_path, SCHEMA, key=["id"], order_by="ts")
    table.upsert(rows((1, 9, "ours"), (2, 5, "ours"), (3, 5, "ours")), commit=True)
    theirs = rows((4, 2, "first"), (3, 5, "tie"), (1, 1, "older"), (2, 9, "newer"), (4, 1, "second"))
    write_deltalake(tmp_path, theirs, mode="append")
    return table


def test_a_scan_shows_every_duplicate_and_get_gives_the_winner(duplicated):
    assert duplicated.scan().to_arrow().num_rows == 8
    winners = ["ours", "newer", "tie", "first"]
    assert [duplicated.get(key)["v"] for key in (1, 2, 3, 4)] == winners
    assert duplicated.get_many([1, 2, 3, 4]).to_arrow()["v"].to_pylist() == winners


def test_the_next_write_to_a_duplicated_key_leaves_one_row_at_most(duplicated, tmp_path):
    assert duplicated.upsert({"id": 1, "ts": 5, "v": "stale"}).stale == 1
    duplicated.upsert({"id": 2, "ts": 10}, commit=True)
    duplicated.delete([{"id": 3}, {"id": 4}], commit=True)
    for read in READERS.values():
        assert_same_rows(read(tmp_path), rows((1, 9, "ours"), (2, 10, "newer")))


def test_null_in_a_not_null_column_is_an_error_that_names_the_file(tmp_path):
    table = lechwe.create(tmp_path, SCHEMA, key=["id"])
    commit_file(tmp_path, pa.table({"id": [1], "ts": pa.array([None], pa.int64()), "v": ["x"]}))
    for use in (lambda: table.get(1), lambda: table.update({"id": 1, "v": "y"}), lambda: table.scan().to_arrow()):
        with pytest.raises(lechwe.CorruptError, match=r"foreign\.parquet, column 'ts'"):
            use()


def test_a_column_that_a_file_lacks_is_null(tmp_path):
    point = pa.struct([pa.field("x", pa.int32(), False)])
    table = lechwe.create(tmp_path, pa.schema({"id": pa.int64(), "v": pa.string(), "point": point}), key=["id"])
    commit_file(tmp_path, pa.table({"id": [1], "v": ["x"]}))
    table.update({"id": 1, "v": "y"}, commit=True)
    assert table.scan().to_arrow().to_pylist() == [{"id": 1, "v": "y", "point": None}]
