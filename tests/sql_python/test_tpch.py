"""All 22 queries of TPC-H give DuckDB's answers. The benchmark does the same at scale 1."""

import os

import pytest

from bench import tpch
from bench.queries import Database, execute, same_rows


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    tpch.generate(folder, float(os.environ.get("LECHWE_TPCH_SCALE", "0.05")))
    return folder


@pytest.fixture(scope="module", params=["loaded", "refreshed", "refreshed and reopened", "refreshed in hudi"])
def engines(request, data, tmp_path_factory):
    lake = Database("lechwe", tmp_path_factory.mktemp("lake"))
    options = " with (format = 'hudi', mode = 'mor')" if "hudi" in request.param else ""
    execute(lake, tpch.load(data).replace("; insert", f"{options}; insert"))
    if request.param.startswith("refreshed "):
        execute(lake, tpch.refresh(data))
    with lake.connect() as ours, tpch.on_parquet(data, request.param.split()[0]).connect() as theirs:
        if request.param == "refreshed":  # With the caches full, and perhaps with rows not yet flushed.
            ours("select max(columns(*)) from lineitem; select max(columns(*)) from orders")
            ours(tpch.refresh(data))
        yield ours, theirs


@pytest.mark.parametrize("number", range(1, 23))
def test_a_query_gives_the_answer_of_duckdb(engines, number):
    ours, theirs = (run(tpch.QUERIES[number - 1]) for run in engines)
    assert theirs and None not in theirs[0]
    assert same_rows(ours, theirs), (ours[:5], theirs[:5])


def test_the_refresh_sets_change_the_answers(data):
    with tpch.on_parquet(data, "loaded").connect() as before, tpch.on_parquet(data, "refreshed").connect() as after:
        assert not same_rows(before(tpch.QUERIES[0]), after(tpch.QUERIES[0]))
