"""Lechwe reads what Spark reads of the tables that Spark wrote, and then writes to them."""

import pytest

import lechwe
from tests.spark.hudi.engine import ordered
from tests.spark.hudi.foreign import FOREIGN, pending_compaction


@pytest.mark.parametrize(("write", "version"), FOREIGN)
def test_lechwe_reads_and_then_writes(hudi, write, version):
    write(hudi, version)
    assert list(hudi.path.rglob(".*.log.*"))
    table = lechwe.open(hudi.path)
    assert ordered(table.scan().to_arrow()) == hudi.rows()
    assert ordered(table.scan(view="read-optimized").to_arrow()) == hudi.read_optimized()

    if write is pending_compaction:
        with pytest.raises(lechwe.UnsupportedError, match="pending compaction"):
            lechwe.adopt(hudi.path, "id", order_by="ts")
        return
    lechwe.adopt(hudi.path, "id", order_by="ts")
    first, second, *rest = table.scan().to_arrow().sort_by("id").to_pylist()
    written = [first | {"ts": 20}, first | {"id": 7, "ts": 7}]  # In one table, below Spark's delete of that key.
    table.upsert(written, commit=True)
    table.delete([{"id": second["id"], "ts": 30}], commit=True)
    kept = [row for row in rest if row["id"] != 7]
    hudi.assert_rows(table, [tuple(row.values()) for row in written + kept])
