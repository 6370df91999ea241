"""Lechwe reads what Spark reads of the tables that Spark wrote."""

import pytest

import lechwe
from tests.spark.hudi.engine import ordered
from tests.spark.hudi.foreign import FOREIGN


@pytest.mark.parametrize(("write", "version"), FOREIGN)
def test_lechwe_reads(hudi, write, version):
    write(hudi, version)
    assert list(hudi.path.rglob(".*.log.*"))
    table = lechwe.open(hudi.path)
    assert ordered(table.scan().to_arrow()) == hudi.rows()
    assert ordered(table.scan(view="read-optimized").to_arrow()) == hudi.read_optimized()
