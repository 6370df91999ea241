"""One Spark session serves the whole suite."""

import json

import pytest

import lechwe
from tools.spark import start_spark_for_tests


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = start_spark_for_tests("delta", tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()


class Shared:
    """A table's folder, as Spark sees it. In its SQL, $t is the table."""

    def __init__(self, spark, path):
        self.spark = spark
        self.path = path

    def sql(self, statement):
        return self.spark.sql(statement.replace("$t", f"delta.`{self.path}`"))

    def rows(self, query="select * from $t"):
        return self.ordered(self.sql(query).toArrow())

    @staticmethod
    def ordered(rows):
        return sorted((tuple(row.values()) for row in rows.to_pylist()), key=repr)

    def assert_rows(self, table, expected):
        """Spark, a scan and gets by the column id all give these rows, and the table is sound."""
        __tracebackhide__ = True
        expected = sorted(expected, key=repr)
        assert self.rows() == expected
        assert self.ordered(table.scan().to_arrow()) == expected
        assert self.ordered(table.get_many(list(range(100))).to_arrow()) == expected
        assert not table.check().problems

    def assert_same_changes(self, first):
        __tracebackhide__ = True
        ours = lechwe.open(self.path).changes(first).to_arrow().drop_columns("_commit_timestamp")
        theirs = self.sql(f"select * from table_changes('$t', {first})").drop("_commit_timestamp").toArrow()
        assert theirs.num_rows > 0
        assert self.ordered(ours) == self.ordered(theirs)

    def protocols(self):
        entries = sorted((self.path / "_delta_log").glob("?" * 20 + ".json"))
        actions = [json.loads(line) for entry in entries for line in entry.read_text().splitlines()]
        return [action["protocol"] for action in actions if "protocol" in action]


@pytest.fixture
def shared(spark, tmp_path):
    return Shared(spark, tmp_path / "table")
