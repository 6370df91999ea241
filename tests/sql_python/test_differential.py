"""Random statements have the same outcome on a table of a lake as on a native table of the same DuckDB.

LECHWE_SQL_SEEDS=100 runs more seeds. A failure prints the statements that led to it.
"""

import os
import re
from random import Random

import pytest
from random_sql import RandomSql, Shape

import lechwe

SEEDS = int(os.environ.get("LECHWE_SQL_SEEDS", "3"))
STEPS = 60
CHECKSUM = "select count(*), sum(hash(t)) from t"

SHAPES = {
    "keyed": Shape(("id",)),
    "keyless": Shape(),
    "two key columns, ordered, in buckets": Shape(("code", "id"), "with (order_by = 'seq', buckets = 4)"),
    "partitioned": Shape(("id",), "partitioned by (region)"),
    "copy-on-write": Shape(("id",), "with (mode = 'cow')"),
    "keyless, partitioned, copy-on-write": Shape((), "partitioned by (region) with (mode = 'cow')"),
    "hudi, merge-on-read, keyless": Shape((), "with (format = 'hudi', mode = 'mor')"),
    "hudi, merge-on-read, in buckets": Shape(
        ("code", "id"), "partitioned by (region) with (format = 'hudi', mode = 'mor', order_by = 'seq', buckets = 4)"
    ),
    "hudi, copy-on-write": Shape(("id",), "partitioned by (region) with (format = 'hudi')"),
}


def in_any_order(result):
    return sorted(map(repr, result.to_tuples()))  # As text, NaN equals itself and -0.0 is not 0.0.


def without_sign_of_zero(result):
    """An UPDATE of DuckDB's own table from 0.0 to -0.0, or back, changes nothing."""
    return sorted(re.sub(r"-0\.0\b", "0.0", row) for row in in_any_order(result))


def outcome(db, sql):
    try:
        result = db.sql(sql)
    except (lechwe.InvalidInputError, lechwe.DuplicateKeyError) as error:
        assert "constraint" in str(error) or "null" in str(error).lower() or "key" in str(error), error
        return "refused"
    return result.rows_changed, in_any_order(result)


class Twins:
    def __init__(self, lake, seed, shape):
        self.lake = lake
        self.ours, self.native = lechwe.connect(lake), lechwe.connect()
        # With it, ORDER BY and LIMIT can lose rows of a native table that has had deletes.
        self.native.sql("set disabled_optimizers = 'row_group_pruner'")
        self.random = Random(seed)
        self.sql = RandomSql(self.random, shape, ids=[40, 600, 12_000][seed % 3])
        self.versions = {}  # The checksum of each that has today's columns.
        self.only_ours(f"{self.sql.create()} {shape.options}")
        self.native.sql(self.sql.create())
        self.both(f"insert into t {self.sql.rows(self.sql.ids)}")

    def only_ours(self, sql):
        print(f"{sql};")
        return self.ours.sql(sql)

    def both(self, sql):
        print(f"{sql};")
        expected = outcome(self.native, sql)
        assert outcome(self.ours, sql) == expected
        return expected != "refused"

    def compare(self):
        if outcome(self.ours, CHECKSUM) != outcome(self.native, CHECKSUM):
            ours, native = (set(in_any_order(db.sql("from t"))) for db in (self.ours, self.native))
            pytest.fail(f"only in Lechwe: {sorted(ours - native)[:3]}; only in DuckDB: {sorted(native - ours)[:3]}")
        for _ in range(3):
            assert self.both(self.sql.query())

    def write(self):
        self.both(self.sql.write())

    def transaction(self):
        self.both("begin")
        for _ in range(self.random.randrange(1, 5)):
            sql = self.sql.write()
            if sql.startswith("delete"):  # DuckDB's own tables would not return the rows of this transaction.
                sql = sql.removesuffix(" returning *")
            if not self.both(sql):
                self.both("rollback")
                return
            self.compare()
        assert self.both(self.random.choice(["commit", "commit", "rollback"]))

    def alter(self):
        assert self.both(self.sql.alter())
        self.versions.clear()

    def flush(self):
        self.only_ours("call flush('t')")
        [(version,)] = self.ours.sql("select max(version) from history('t')").to_tuples()
        self.versions[version] = outcome(self.native, CHECKSUM)
        self.native.sql(f"create or replace table version_{version} as from t")

    def compact(self):
        self.only_ours("call compact('t')")

    def reconnect(self):
        print("-- reconnect")
        self.ours.close()
        self.ours = lechwe.connect(self.lake)

    def travel(self):
        for version, checksum in self.versions.items():
            assert outcome(self.ours, f"{CHECKSUM} at (version => {version})") == checksum

    def restore(self):
        if self.versions:
            version = self.random.choice(list(self.versions))
            self.only_ours(f"call restore('t', {version})")
            self.native.sql(f"delete from t; insert into t from version_{version}")

    def step(self):
        rare = [self.alter, self.flush, self.flush, self.compact, self.reconnect, self.travel, self.restore]
        self.random.choice([*[self.write] * 12, *[self.transaction] * 3, *rare])()
        self.compare()


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("shape", SHAPES)
def test_random_statements_do_what_they_do_in_duckdb(tmp_path, shape, seed):
    twins = Twins(tmp_path, seed * 301 + list(SHAPES).index(shape), SHAPES[shape])
    try:
        for _ in range(STEPS):
            twins.step()
        expected = without_sign_of_zero(twins.native.sql("from t"))
        assert without_sign_of_zero(twins.ours.sql("from t")) == expected
        with twins.ours.table("t") as table:
            assert in_any_order(table.scan()) == in_any_order(twins.ours.sql("from t"))
            assert table.check().ok
    finally:
        twins.ours.close()
        twins.native.close()
