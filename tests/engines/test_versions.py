"""Other engines open Lechwe's checkpoints, and see each version as it was committed."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lechwe

from .judges import OTHER_READERS, READERS, assert_same_rows, copy_from_checkpoint, read_with_lechwe, with_each

SCHEMA = pa.schema({"id": pa.int64(), "v": pa.string()})


def rows_of(values):
    return pa.table({"id": list(values), "v": list(values.values())}, SCHEMA)


SURVIVORS = rows_of({1: "a", 3: "c", 4: "d"})


@pytest.fixture
def checkpointed(tmp_path):
    table = lechwe.create(tmp_path / "t", SCHEMA, key=["id"], properties={"delta.checkpointInterval": "2"})
    table.upsert(rows_of({1: "a", 2: "b", 3: "c", 4: "d"}), commit=True)
    assert table.delete([{"id": 2}], commit=True).version == 2
    return copy_from_checkpoint(tmp_path / "t", 2)


@with_each(READERS)
def test_a_checkpoint_stands_in_for_the_commits_before_it(checkpointed, read):
    assert_same_rows(read(checkpointed), SURVIVORS)


def test_the_pointer_describes_the_checkpoint_that_exists(checkpointed):
    pointer = json.loads((checkpointed / "_delta_log/_last_checkpoint").read_text())
    [file] = (checkpointed / "_delta_log").glob("*.parquet")
    assert file.name == f"{pointer['version']:020}.checkpoint.parquet"
    assert pointer["size"] == pq.read_metadata(file).num_rows
    assert "parts" not in pointer


def test_a_pointer_that_wrongly_says_one_part_still_opens(checkpointed):
    file = checkpointed / "_delta_log/_last_checkpoint"
    file.write_text(json.dumps({**json.loads(file.read_text()), "parts": 1}))
    assert_same_rows(read_with_lechwe(checkpointed), SURVIVORS)


@with_each(OTHER_READERS)
def test_every_earlier_version_is_read_as_it_was_committed(tmp_path, read):
    """With few keys, files gather deletion vectors and die altogether, between checkpoints and across them."""
    draw = random.Random(1)
    table = lechwe.create(tmp_path, SCHEMA, key=["id"], properties={"delta.checkpointInterval": "4"})
    live = {}
    history = [rows_of(live)]
    for version in range(1, 20):
        if version % 3:
            batch = dict.fromkeys(draw.sample(range(12), 5), f"from {version}")
            report = table.upsert(rows_of(batch), commit=True)
            live |= batch
        else:
            doomed = list(live) if version == 12 else draw.sample(list(live), 3)
            report = table.delete(pa.table({"id": doomed}), commit=True)
            live = {id: value for id, value in live.items() if id not in doomed}
        assert report.version == version
        history.append(rows_of(live))

    for version, expected in enumerate(history):
        assert_same_rows(read(tmp_path, version=version), expected)
