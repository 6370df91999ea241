"""Single rows, which go through the write-ahead log."""

import datetime as dt
import subprocess
import sys
import textwrap
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import lechwe

TYPES = [
    "boolean",
    "tinyint",
    "bigint",
    "float",
    "double",
    "decimal(6,2)",
    "string",
    "binary",
    "date",
    "timestamp",
    "timestamptz",
    "int[]",
]
NUMBERS = [True, 1, 300, 2**53 + 1, 2**70, 0.1, 1.0, 1e300, Decimal("1.25"), Decimal("1.255"), np.int16(5)]
TIMES = [dt.date(2024, 3, 1), dt.datetime(2024, 3, 1, 12), dt.datetime(2024, 3, 1, tzinfo=dt.UTC)]
VALUES = [None, *NUMBERS, *TIMES, "1", "true", "2024-03-01", "", "\ud800", b"\xff", uuid.UUID(int=7), [1]]


def run(script, folder):
    prelude = "import os, signal, sys, lechwe\ntable = lechwe.create(sys.argv[1], 'id int', key='id')\n"
    return subprocess.run(
        [sys.executable, "-W", "ignore", "-c", prelude + textwrap.dedent(script), folder], timeout=120
    ).returncode


@pytest.mark.parametrize("column", TYPES)
def test_one_dict_is_taken_or_refused_as_it_is_in_a_batch(tmp_path, column):
    table = lechwe.create(tmp_path, f"id int, x {column}", key="id")

    def outcome(write, key):
        try:
            write()
        except lechwe.InvalidInputError as error:
            return str(error)
        return table.get(key)["x"]

    for value in VALUES:
        alone = outcome(lambda value=value: table.upsert({"x": value, "id": 1}), 1)
        assert alone == outcome(lambda value=value: table.upsert([{"id": 2, "x": value}, {"id": 3}], commit=True), 2), (
            repr(value)
        )


@pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")
def test_threads_that_share_a_table_read_their_rows_back_at_once(tmp_path, kind):
    table = lechwe.create(tmp_path, "id int, a int, b int", key="id")

    def write(thread):
        for turn in range(50):
            column = "ab"[turn % 2]
            assert table.upsert({"id": thread, column: turn}).version is None
            assert table.get(thread)[column] == turn

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, range(8)))
    table.close()
    flushed = (
        pl.read_delta(str(tmp_path))
        if kind.format == "delta"
        else lechwe.open(tmp_path, version=lechwe.open(tmp_path).version).scan().to_polars()
    )
    assert flushed.sort("id").rows() == [(thread, 48, 49) for thread in range(8)]


def test_a_program_that_never_closes_its_table_flushes_as_it_exits(tmp_path):
    assert (
        run("table.insert({'id': 1}); import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(table))", tmp_path)
        == 0
    )
    assert pl.read_delta(str(tmp_path)).rows() == [(1,)]


def test_a_row_survives_a_kill_before_its_flush(tmp_path):
    assert run("table.insert({'id': 1}); os.kill(os.getpid(), signal.SIGKILL)", tmp_path) == -9
    assert pl.read_delta(str(tmp_path)).rows() == []
    assert lechwe.open(tmp_path).get(1) == {"id": 1}


def test_parent_and_child_both_write_and_flush_after_a_fork(tmp_path):
    script = """
        table.insert({"id": 0})
        child = os.fork()
        for turn in range(100):
            table.insert({"id": 1 + 2 * turn + (child == 0)})
        if child:
            assert os.waitpid(child, 0)[1] == 0
            assert table.info().rows == 201
    """
    assert run(script, tmp_path) == 0
    assert sorted(pl.read_delta(str(tmp_path))["id"]) == list(range(201))
