"""The calls of the Python package: making tables, writing, reading and failing."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lechwe

pytestmark = pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")


@pytest.fixture
def table(tmp_path):
    with lechwe.create(tmp_path / "t", "id bigint, name string, qty int", key="id") as table:
        table.insert([{"id": i, "name": f"n{i}", "qty": i * 10} for i in range(1, 6)], commit=True)
        yield table


def ids(result):
    return result.to_arrow()["id"].to_pylist()


def run(script, *args):
    command = [sys.executable, "-c", textwrap.dedent(script), *args]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@pytest.mark.kinds("delta-mor")
def test_dicts_need_no_other_library(tmp_path):
    script = """
        import sys, lechwe
        t = lechwe.create(sys.argv[1], "id int", key="id")
        t.upsert({"id": 1}, commit=True)
        print(t.get(1), t.version, {"pyarrow", "pandas", "polars", "numpy"} & set(sys.modules))
    """
    assert run(script, tmp_path / "t") == "{'id': 1} 1 set()"


@pytest.mark.parametrize(
    "schema",
    [
        "id bigint, day date",
        pa.schema({"id": pa.uint32(), "day": pa.date64()}),
        pl.Schema({"id": pl.Int64, "day": pl.Date}),
    ],
)
@pytest.mark.kinds("delta-mor")
def test_a_table_reopens_as_it_was_created(tmp_path, schema):
    lechwe.create(tmp_path / "t", schema, key=["id"], order_by="day", properties={"lechwe.codec.day": "zstd"})
    table = lechwe.open(tmp_path / "t")
    info = table.info()
    assert table.schema.types == [pa.int64(), pa.date32()]
    assert info.columns == {"id": "bigint not null", "day": "date not null"}
    assert (info.key, info.order_by, info.rows, table.version) == (["id"], "day", 0, 0)
    assert info.properties["lechwe.codec.day"] == "zstd"


@pytest.mark.parametrize(
    ("option", "error"),
    [({"format": "iceberg"}, lechwe.UnsupportedError), ({"mode": "fast"}, lechwe.InvalidInputError)],
)
@pytest.mark.kinds("delta-mor")
def test_an_option_that_cannot_be_honoured_is_refused_by_name(tmp_path, option, error):
    with pytest.raises(error, match=next(iter(option))):
        lechwe.create(tmp_path / "t", "id int", key="id", **option)
    assert not (tmp_path / "t").exists()


def test_each_failure_has_its_own_class(table, tmp_path):
    with pytest.raises(lechwe.DuplicateKeyError):
        table.insert({"id": 1})
    with pytest.raises(lechwe.MissingKeyError):
        table.update({"id": 99})
    with pytest.raises(lechwe.InvalidInputError, match="colour"):
        table.upsert({"id": 1, "colour": "red"})
    with pytest.raises(lechwe.NotFoundError):
        lechwe.open(tmp_path / "nothing")
    with pytest.raises(lechwe.AlreadyExistsError):
        lechwe.create(tmp_path / "t", "id int", key="id")
    assert table.version == 1


def test_a_write_reports_what_it_did(table):
    rows = [{"id": 1, "qty": 0}, {"id": 9}, {"id": 2, "op": "d"}, {"id": 77, "op": "d"}]
    assert table.upsert(rows, op_column="op", commit=True) == lechwe.WriteReport(
        inserted=1, updated=1, deleted=1, stale=0, missing=1, already_applied=False, version=2
    )
    assert table.delete({"id": 9}).deleted == 1
    assert sorted(ids(table.scan())) == [1, 3, 4, 5]


def test_replace_makes_a_missing_column_null(table):
    table.update({"id": 1, "qty": 7}, replace=True)
    assert table.get(1) == {"id": 1, "name": None, "qty": 7}


def test_a_batch_number_is_applied_once(table):
    assert not table.upsert({"id": 1, "qty": 1}, writer="w", batch=0).already_applied
    assert table.upsert({"id": 1, "qty": 2}, writer="w", batch=0).already_applied
    assert (table.get(1)["qty"], table.info().writers) == (1, {"w": 0})
    with pytest.raises(lechwe.InvalidInputError, match="both"):
        table.upsert({"id": 1}, writer="w")


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        iter,
        np.array,
        pa.array,
        pd.Series,
        pl.Series,
        lambda keys: [(key,) for key in keys],
        lambda keys: [{"id": key, "other": object()} for key in keys],
        lambda keys: pd.DataFrame({"ID": keys, "other": 0}),
    ],
)
@pytest.mark.kinds("delta-mor")
def test_get_many_gives_the_live_rows_in_the_order_asked(table, form):
    assert ids(table.get_many(form([4, 99, 2]))) == [4, 2]


def test_get_many_of_nothing_is_empty(table):
    assert table.get_many([]).to_arrow() == table.schema.empty_table()


def test_a_scan_takes_columns_a_filter_a_limit_and_a_key_range(table):
    assert table.scan(["name"], "qty = 30").to_arrow().to_pylist() == [{"name": "n3"}]
    assert len(ids(table.scan(limit=2))) == 2
    assert ids(table.scan(from_key=2, to_key=4)) == [2, 3]
    assert ids(table.scan(to_key=2)) == [1]
    with pytest.raises(lechwe.InvalidInputError, match="nope"):
        table.scan(where="nope > 1")


def test_a_result_converts_to_each_library(table):
    table.update({"id": 1, "qty": None})
    result = table.scan(["qty"], from_key=())
    expected = [None, 20, 30, 40, 50]
    assert result.schema.names == ["qty"]
    assert result.to_polars()["qty"].to_list() == expected
    pd.testing.assert_series_equal(result.to_pandas()["qty"], pd.Series(expected, dtype="Int32", name="qty"))
    assert [qty for batch in result for qty in batch["qty"].to_pylist()] == expected
    assert pa.table(result)["qty"].to_pylist() == expected
    assert duckdb.sql("select sum(qty) from result").fetchall() == [(140,)]


def test_a_scan_reads_the_version_at_which_it_began_even_once_the_table_is_closed(table):
    result = table.scan()
    table.delete({"id": 1})
    table.close()
    assert sorted(ids(result)) == [1, 2, 3, 4, 5]
    with pytest.raises(lechwe.Error, match="closed"):
        table.get(1)


def test_a_failure_in_the_middle_of_a_scan_is_a_lechwe_error(table):
    with pytest.raises(lechwe.InvalidInputError, match="n1"):
        table.scan(where="cast(name as int) = 1").to_arrow()


def test_a_damaged_file_is_a_corrupt_error(table, tmp_path):
    (file,) = (tmp_path / "t").glob("*.parquet")
    file.write_bytes(bytes(file.stat().st_size))
    script = """
        import sys, lechwe
        try:
            lechwe.open(sys.argv[1]).scan().to_arrow()
        except lechwe.CorruptError as error:
            print(error)
    """
    assert file.name in run(script, tmp_path / "t")


def test_a_table_can_be_written_from_its_own_rows(table):
    assert table.upsert(table.scan()).updated == 5
    assert table.upsert({"id": i, "qty": table.get(i)["qty"] + 1} for i in (1, 2)).updated == 2
    assert table.get(2)["qty"] == 21


def test_threads_share_a_table(table):
    def work(thread):
        for key in range(thread * 100, thread * 100 + 10):
            table.upsert({"id": key, "qty": thread})
            assert table.get(key)["qty"] == thread

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))
    assert table.info().rows == 45


@pytest.mark.kinds("delta-mor")
def test_ctrl_c_cancels_a_write(tmp_path):
    # The stream is endless and runs no Python code, so only the engine can notice the signal.
    script = """
        import os, signal, sys, threading, duckdb, lechwe
        t = lechwe.create(sys.argv[1], "id bigint", key="id")
        endless = duckdb.sql("select range as id from range(1000000000000)").to_arrow_reader(1000)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def rows():
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            yield endless
        try:
            t.upsert(rows())
        except KeyboardInterrupt:
            print(t.version, t.info().rows)
    """
    assert run(script, tmp_path / "t") == "0 0"


@pytest.mark.kinds("delta-mor")
def test_the_memory_budget_can_be_set():
    before = lechwe.memory_budget()
    try:
        lechwe.set_memory_budget(200 << 20)
        assert lechwe.memory_budget() == 200 << 20
    finally:
        lechwe.set_memory_budget(before)
    with pytest.raises(lechwe.InvalidInputError):
        lechwe.set_memory_budget(0)


def test_a_dict_of_lists_gives_columns(tmp_path):
    table = lechwe.create(tmp_path, "id bigint, tags int[], qty int", key="id")
    assert table.upsert({"id": range(3), "tags": [[1], [], None], "qty": np.array([5, 6, 7])}).inserted == 3
    assert table.upsert({"id": 1, "tags": [8, 9]}).updated == 1
    assert table.delete({"id": [2]}).deleted == 1
    assert table.upsert({"id": []}).inserted == 0
    assert table.get_many({"id": [0, 1, 2]}).to_arrow().to_pydict() == {
        "id": [0, 1],
        "tags": [[1], [8, 9]],
        "qty": [5, 6],
    }
    with pytest.raises(lechwe.InvalidInputError, match="'qty' has 1 values, but column 'id' has 2"):
        table.upsert({"id": [1, 2], "qty": [1]})
    with pytest.raises(lechwe.InvalidInputError, match="row 2, column 'qty'"):
        table.upsert({"id": [1, 2], "qty": [1, 1.5]})


def test_a_composite_key_may_be_a_list(tmp_path):
    table = lechwe.create(tmp_path, "region string, id int", key=["region", "id"])
    table.upsert({"region": "eu", "id": 42})
    assert table.get(["eu", 42]) == {"region": "eu", "id": 42}
    assert ids(table.scan(from_key=["eu", 42])) == [42]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.upsert({"id": 1}, writer="w", batch=np.float32(1.5)), "batch must be an integer"),
        (lambda t: t.upsert({"id": 1}, writer="w", batch=2**63), "batch must be an integer"),
        (lambda t: t.upsert({"id": 1}, writer=7, batch=1), "writer must be a string"),
        (lambda t: t.upsert({"id": 1}, replace="no"), "replace must be True or False"),
        (lambda t: t.upsert(pd.Series({"id": 1, "name": "a"})), "not Series"),
        (lambda t: t.scan(where=False), "where must be a string"),
        (lambda t: t.scan(where=pl.col("id") > 1), "where must be a string"),
        (lambda t: t.scan(limit=1.5), "limit must be an integer"),
        (lambda t: t.scan(columns=[0]), "a name in columns must be a string"),
    ],
)
@pytest.mark.kinds("delta-mor")
def test_an_argument_of_the_wrong_type_is_refused_by_name(table, call, message):
    with pytest.raises(lechwe.InvalidInputError, match=message):
        call(table)


def test_columns_may_come_from_a_data_frame(table):
    assert table.scan(columns=pd.Index(["qty", "id"])).schema.names == ["qty", "id"]


@pytest.mark.parametrize("imports", ["lechwe, pyarrow, duckdb, polars", "pyarrow, duckdb, polars, lechwe"])
@pytest.mark.kinds("delta-mor")
def test_the_order_of_imports_does_not_matter(tmp_path, imports):
    script = f"""
        import sys, {imports}
        t = lechwe.create(sys.argv[1], "id int", key="id")
        t.upsert(pyarrow.table([[1, 2]], names=["id"]))
        print(t.scan(where="id > 1").to_polars().item())
    """
    assert run(script, tmp_path) == "2"
