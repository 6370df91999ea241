"""Statements that race. A lone one is redone inside, and a transaction that loses says so."""

import subprocess
import sys

import pyarrow as pa
import pytest

import lechwe

PROCESSES = 4
EACH = 25

each_format = pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")

WORKER = """
import sys, lechwe, pyarrow as pa
with lechwe.connect(sys.argv[1]) as db:
    print(flush=True)
    sys.stdin.read()
    for _ in range(int(sys.argv[3])):
        db.sql(sys.argv[2], ones=pa.table({"id": [0], "n": [1]}).to_reader())
"""


def race(lake, statement):
    command = [sys.executable, "-c", WORKER, lake, statement, str(EACH)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    workers = [subprocess.Popen(command, text=True, **pipes) for _ in range(PROCESSES)]
    try:
        for worker in workers:
            worker.stdout.readline()
        for worker in workers:
            worker.stdin.close()
        assert [(worker.wait(300), worker.stderr.read()) for worker in workers] == [(0, "")] * PROCESSES
    finally:
        for worker in workers:
            with worker:
                worker.kill()


@pytest.mark.parametrize("rows", [1, 20_000], ids=["one row", "many rows"])
@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("delta-mor", "primary key"),
        ("delta-mor", ""),
        ("delta-cow", "primary key"),
        ("hudi-mor", "primary key"),
        ("hudi-cow", ""),
    ],
    indirect=["kind"],
)
def test_four_processes_lose_no_increment_and_see_no_error(tmp_path, kind, key, rows):
    with lechwe.connect(tmp_path) as db:
        db.sql(f"create table t (id bigint {key}, n bigint) with ({kind.sql})")
        db.sql(f"insert into t select range, 0 from range({rows})")
        race(tmp_path, "update t set n = n + 1")
        assert db.sql("select n, count(*) from t group by n").to_tuples() == [(PROCESSES * EACH, rows)]


@pytest.mark.parametrize(
    "statement",
    [
        "insert into t values (0, 1) on conflict do update set n = n + 1",
        "merge into t using ones on t.id = ones.id when matched then update set n = t.n + ones.n "
        "when not matched then insert",
    ],
    ids=["on conflict", "merge from a stream"],
)
@pytest.mark.kinds("delta-mor", "hudi-mor")
def test_four_processes_count_in_a_row_that_none_had_seen(tmp_path, kind, statement):
    with lechwe.connect(tmp_path) as db:
        db.sql(f"create table t (id bigint primary key, n bigint) with ({kind.sql})")
        race(tmp_path, statement)
        assert db.sql("from t").to_tuples() == [(0, PROCESSES * EACH)]


@each_format
def test_a_transaction_sees_one_snapshot_and_fails_if_its_rows_changed(tmp_path, kind):
    with lechwe.connect(tmp_path) as db, lechwe.connect(tmp_path) as other:
        db.sql(f"create table t (id bigint primary key, n bigint) with ({kind.sql}); insert into t values (0, 0)")
        with pytest.raises(lechwe.ConflictError), db.transaction():
            db.sql("update t set n = n + 1")
            other.sql("update t set n = n + 10")
            assert db.sql("select n from t").to_tuples() == [(1,)]
        assert db.sql("select n from t").to_tuples() == [(10,)]


@each_format
def test_sql_and_the_table_see_each_other_at_once(tmp_path, kind):
    with lechwe.connect(tmp_path) as db:
        db.sql(f"create table Orders (id bigint primary key, n bigint) with ({kind.sql})")
        with db.table("orders") as table:
            table.upsert({"id": 1, "n": 1})
            db.sql(
                "insert into orders select id + 1, n from orders union all from new", new=pa.table({"a": [3], "b": [3]})
            )
            assert table.get(2) == {"id": 2, "n": 1}
            assert sorted(table.scan().to_tuples()) == [(1, 1), (2, 1), (3, 3)]


def test_the_name_of_a_table_cannot_reach_outside_the_lake(tmp_path):
    lechwe.create(tmp_path / "outside", "id int").close()
    (tmp_path / "lake").mkdir()
    with lechwe.connect(tmp_path / "lake") as db:
        for name in ("../outside", str(tmp_path / "outside"), ""):
            with pytest.raises(lechwe.NotFoundError):
                db.table(name)
