"""What lechwe.connect does whatever the catalog. These tests use no lake."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lechwe

ENDLESS = "select sum(hash(range)) from range(1000000000000000)"


@pytest.fixture
def db():
    with lechwe.connect() as connection:
        yield connection


def cell(db, *arguments, **frames):
    [(value,)] = db.sql(*arguments, **frames).to_tuples()
    return value


def stream_of(batches):
    schema = pa.schema({"n": pa.int64()})
    return pa.RecordBatchReader.from_batches(schema, (pa.record_batch([n], schema) for n in batches))


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 7, 2**70, -(2**63), 0.1, float("inf"), "", "it's; -- \0 é", b"\xff\0", Decimal("-19.90")),
        *(date(1, 1, 1), datetime(2024, 3, 1, 1, 2, 3, 4), datetime(2024, 3, 1, tzinfo=UTC), time(1, 2, 3, 4)),
        *(timedelta(-2, 3, 4), [1, None], [], {"a": 1, "b": [{"c": "x"}]}),
    ],
    ids=repr,
)
def test_a_parameter_comes_back_as_it_went(db, value):
    back = cell(db, "select ?", [value])
    assert (back, type(back)) == (value, type(value))


@pytest.mark.parametrize(
    ("value", "back"),
    [
        (np.int32(3), 3),
        (pa.scalar("x"), "x"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (datetime(2024, 3, 1, 2, tzinfo=timezone(timedelta(hours=2))), datetime(2024, 3, 1, tzinfo=UTC)),
    ],
)
def test_a_parameter_of_another_type_keeps_its_value(db, value, back):
    assert cell(db, "select $v", {"v": value}) == back


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ([], r"no value was given for parameter \$1"),
        ([1, 2], r"parameter \$2, which the SQL does not have"),
        ([object()], r"parameter \$1: no column can store a value of the type object"),
        ([[1, "a"]], r"parameter \$1: .*no type holds both int and str"),
        (["\ud800"], "not valid Unicode"),
        ("a", "must be a list, a tuple or a dict, not str"),
    ],
)
def test_wrong_parameters_are_refused(db, parameters, message):
    with pytest.raises(lechwe.InvalidInputError, match=message):
        db.sql("select ?", parameters)


def test_a_result_takes_every_form_even_after_its_connection_has_closed(db):
    result = db.sql("select range as n from range(3)")
    db.close()
    assert result.to_tuples() == [(0,), (1,), (2,)]
    assert (
        result.to_arrow()["n"].to_pylist() == list(result.to_pandas().n) == list(result.to_polars()["n"]) == [0, 1, 2]
    )
    assert [batch.num_rows for batch in result] == [3]
    with pytest.raises(lechwe.InvalidInputError, match="closed"):
        db.sql("select 1")


def test_tuples_hold_the_types_that_only_sql_has(db):
    text = """select 255::utinyint, 'b'::enum('a', 'b'), [1, 2]::int[2], union_value(s := 'x'), null,
              timestamp_s '2024-03-01', (1, 'a'), sum(1)"""
    assert db.sql(text).to_tuples() == [(255, "b", [1, 2], "x", None, datetime(2024, 3, 1), (1, "a"), 1)]


@pytest.mark.parametrize("value", ["interval 1 month", "timestamp_ns '2024-03-01 00:00:00.000000001'"])
def test_a_value_that_python_would_round_is_refused(db, value):
    with pytest.raises(lechwe.UnsupportedError, match="column 'v'"):
        db.sql(f"select {value} as v").to_tuples()


def test_pandas_takes_unsigned_integers_with_a_null(db):
    assert db.sql("select unnest([18446744073709551615::ubigint, null]) n").to_pandas().n[0] == 2**64 - 1


def test_a_write_counts_its_rows(db):
    assert db.sql("create temp table t (n int)").rows_changed is None
    assert db.executemany("insert into t from range(?)", [[2], [3]]) == 5
    delete = db.prepare("delete from t where n = $n")
    assert [delete.execute({"n": n}).rows_changed for n in (0, 2, 9)] == [2, 1, 0]
    assert db.sql("delete from t").to_tuples() == []


def test_a_stream_is_computed_as_it_is_read_until_the_next_statement(db):
    batches = iter(db.sql("from range(1000000000000000)", stream=True))
    assert next(batches)[0][0].as_py() == 0
    db.sql("select 1")
    with pytest.raises(lechwe.InvalidInputError, match="a later statement"):
        next(batches)


def test_a_stream_is_not_read_twice(db):
    result = db.sql("from range(3)", stream=True)
    assert len(result.to_tuples()) == 3
    with pytest.raises(lechwe.InvalidInputError, match="read already"):
        result.to_tuples()


COLUMNS = {"price": [Decimal("1.50"), None], "n": [1, 2], "day": [date(2024, 3, 1), None], "s": ["a", None]}


@pytest.mark.parametrize(
    "form",
    [pa.table, pa.record_batch, pd.DataFrame, pl.DataFrame, dict, lambda rows: pa.table(rows).to_pylist()],
    ids=["table", "batch", "pandas", "polars", "columns", "dicts"],
)
def test_rows_of_any_form_are_read_by_name_with_their_columns_in_order(db, form):
    assert db.sql("from given", given=form(COLUMNS)).to_tuples() == list(zip(*COLUMNS.values(), strict=True))
    with pytest.raises(lechwe.NotFoundError, match="given"):
        db.sql("from given")


def test_a_large_frame_keeps_its_order(db):
    frame = pa.table({"n": np.arange(1_000_000)})
    assert db.sql("from frame", frame=frame).to_arrow().equals(frame)


def test_a_slice_of_nested_structs_keeps_its_rows(db):
    values = [None if n % 7 == 0 else {"deep": {"n": n, "list": [{"deeper": {"n": n}}]}} for n in range(5000)]
    frame = pa.table({"v": values}).slice(3)
    assert db.sql("from frame", frame=frame).to_tuples() == [(value,) for value in values[3:]]


def test_a_union_is_refused_as_input(db):
    with pytest.raises(lechwe.UnsupportedError, match="column 'u' holds a union"):
        db.sql("from frame", frame=db.sql("select union_value(n := 1) as u"))


def test_registered_rows_last_until_they_are_unregistered(db):
    db.register('my "rows"', stream_of([[1], [], [2, 3]]))
    assert [cell(db, 'select sum(n) from "my ""rows"""') for _ in range(2)] == [6, 6]
    db.unregister('my "rows"')
    with pytest.raises(lechwe.NotFoundError):
        db.sql('from "my ""rows"""')


def test_a_stream_that_fails_or_uses_its_own_connection_fails_the_statement(db):
    with pytest.raises(lechwe.Error, match="ZeroDivisionError"):
        db.sql("from given", given=stream_of([1 // n] for n in (1, 0)))
    with pytest.raises(lechwe.Error, match="the connection is in use"):
        db.sql("from given", given=stream_of([cell(db, "select 1")] for _ in range(1)))


def test_a_transaction_commits_or_rolls_back_as_a_whole(db):
    db.sql("create temp table t (n int)")
    with db.transaction():
        db.sql("insert into t values (1)")
    with pytest.raises(KeyError), db.transaction():
        db.sql("insert into t values (2)")
        raise KeyError
    with pytest.raises(lechwe.InvalidInputError, match="rolled back"), db.transaction():
        db.sql("insert into t values (3)")
        with pytest.raises(lechwe.InvalidInputError):
            db.sql("select error('caught')")
    assert db.sql("from t").to_tuples() == [(1,)]


def test_threads_share_a_connection(db):
    with ThreadPoolExecutor(4) as threads:
        sums = threads.map(lambda n: cell(db, "select sum(n) + ? from f", [n], f={"n": [n]}), range(200))
    assert list(sums) == list(range(0, 400, 2))


def test_another_thread_can_interrupt(db):
    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(db.sql, ENDLESS)
        while not running.done():
            db.interrupt()
    assert isinstance(running.exception(), lechwe.CancelledError)
    assert cell(db, "select 1") == 1


def test_ctrl_c_cancels_a_statement(db):
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        db.sql(ENDLESS)
    assert cell(db, "select 1") == 1


def run(script):
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_forked_child_connects_again():
    script = """
import lechwe, os
db = lechwe.connect()
stream = db.sql("from range(1000000000000)", stream=True)
if os.fork() == 0:
    print(db.sql("select count(*) from range(10000000)").to_tuples())
else:
    print(os.wait()[1], next(iter(stream))[0][0])
"""
    assert run(script) == "[(10000000,)]\n0 0\n"


def test_the_process_exits_with_a_statement_running_and_a_stream_open():
    script = f"""
import lechwe, threading, time
stream = lechwe.connect().sql("from range(1000000000000)", stream=True)
threading.Thread(target=lechwe.connect().sql, args=({ENDLESS!r},), daemon=True).start()
time.sleep(0.2)
"""
    assert run(script) == ""
