"""delta-rs writes to Lechwe's tables, and Lechwe adopts those of delta-rs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable, write_deltalake

import lechwe

from .judges import READERS, assert_same_rows

# Enough for a file of several row groups, which delta-rs shares out among its threads.
ROWS = 700_000
IDS = np.arange(ROWS)
GONE = 1


def rows(ids, ts):
    payload = np.asarray(ids).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    noise = {name: (payload >> np.uint64(shift)).astype(np.int64) for shift, name in enumerate("abc", 1)}
    return pa.table({"id": ids, "ts": np.broadcast_to(ts, len(ids)), **noise})


def replaced(expected, new):
    return pa.concat_tables([expected.filter(~pc.field("id").isin(new["id"])), new])


def append(theirs, expected):
    write_deltalake(theirs, rows([ROWS], 1), mode="append")
    return replaced(expected, rows([ROWS], 1))


def merge(theirs, expected):
    new = rows(np.arange(0, ROWS + 10_000, 7_000), 3)
    merger = theirs.merge(new, "t.id = s.id", source_alias="s", target_alias="t")
    merger.when_matched_update_all().when_not_matched_insert_all().execute()
    return replaced(expected, new)


def update(theirs, expected):
    theirs.update(new_values={"ts": 3}, predicate="id > 690000")
    return replaced(expected, rows(expected.filter(pc.field("id") > 690_000)["id"].to_numpy(), 3))


def delete(theirs, expected):
    theirs.delete("id > 690000")
    return expected.filter(pc.field("id") <= 690_000)


def optimize(theirs, expected):
    assert theirs.optimize.compact()["numFilesRemoved"] > 0
    return expected


def restore(theirs, expected):
    theirs.delete()
    theirs.restore(theirs.version() - 1)
    return expected


def checkpoint(theirs, expected):
    theirs.create_checkpoint()
    return expected


def vacuum(theirs, expected):
    assert theirs.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    return expected


@pytest.mark.parametrize("mode", ["mor", "cow"])
@pytest.mark.parametrize("write", [append, merge, update, delete, optimize, restore, checkpoint, vacuum])
def test_delta_rs_keeps_live_rows_dead_rows_and_tombstones(tmp_path, write, mode):
    with lechwe.create(tmp_path, rows([0], 0).schema, key="id", order_by="ts", mode=mode) as table:
        table.upsert(pa.RecordBatchReader.from_stream(rows(IDS, 1)))
        table.upsert(rows(IDS[::30], 2), commit=True)
        table.delete(pa.table({"id": IDS[GONE::7]}), commit=True)
        table.upsert(rows([-1], 1), commit=True)
        expected = rows(IDS, np.where(IDS % 30 == 0, 2, 1)).filter(IDS % 7 != GONE)

    expected = write(DeltaTable(tmp_path), replaced(expected, rows([-1], 1)))
    with lechwe.open(tmp_path) as table:
        report = table.upsert(pa.concat_tables([rows([GONE], 0), rows([2], 9)]), commit=True)
        assert (report.stale, report.updated) == (1, 1)
        assert_same_rows(table.scan().to_arrow(), replaced(expected, rows([2], 9)))


def test_an_adopted_table_stays_copy_on_write_and_open_to_delta_rs(tmp_path):
    write_deltalake(tmp_path, rows([3, 1, 2], 2))
    write_deltalake(tmp_path, rows([2, 4], 1), mode="append")
    protocol = DeltaTable(tmp_path).protocol()
    assert lechwe.adopt(tmp_path, "id", order_by="ts", remove_duplicates=True).duplicate_rows == 1
    lechwe.open(tmp_path).upsert(rows([1], 5))
    DeltaTable(tmp_path).delete("id = 3")
    assert DeltaTable(tmp_path).protocol() == protocol
    for read in READERS.values():
        assert_same_rows(read(tmp_path), rows([1, 2, 4], [5, 2, 1]))
