import json
import os
import subprocess
import sys

import polars as pl
import pytest
import storm
from hudi import HudiTableBuilder

import lechwe

# It fixes the batches and the victims. The moment at which each kill lands differs from run to run.
SEED = int(os.environ.get("LECHWE_SEED", "1"))


def read_by_peer(folder, format):
    if format == "delta":
        return pl.read_delta(str(folder))
    return pl.from_arrow(HudiTableBuilder.from_base_uri(str(folder)).build().read())


@pytest.mark.parametrize(("format", "mode", "kills"), [("delta", "mor", 200), ("hudi", "mor", 60), ("hudi", "cow", 60)])
def test_kills_among_writers_a_compactor_and_a_reader_lose_and_double_nothing(tmp_path, format, mode, kills):
    storm.create(tmp_path, format=format, mode=mode)
    command = [sys.executable, storm.__file__, tmp_path, str(SEED), str(kills)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, ""), f"LECHWE_SEED={SEED}\n{done.stderr}"

    table = lechwe.open(tmp_path)
    batches = [table.get(writer)["count"] for writer in storm.COUNTERS]
    for applied, acknowledged in zip(batches, json.loads(done.stdout), strict=True):
        assert applied in (acknowledged, acknowledged + 1)
    expected = storm.expected_rows(SEED, batches)
    assert table.scan().to_arrow().sort_by("id").to_pylist() == expected
    assert [table.get(row["id"]) for row in expected] == expected
    for writer, applied in enumerate(batches):
        numbered = [batch for batch in range(1, applied + 1) if storm.manner(SEED, writer, batch) != "row"]
        assert table.info().writers[f"w{writer}"] == numbered[-1]

    table.flush()
    assert read_by_peer(tmp_path, format).select(*expected[0]).sort("id").to_dicts() == expected
    assert table.check().problems == []
    assert {"OPTIMIZE", "CLUSTER"} & {entry.operation for entry in table.history()}, "no compaction was committed"
