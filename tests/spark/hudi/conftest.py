"""One Spark session serves the whole suite."""

import pytest

from tools.spark import start_spark_for_tests

pytest.register_assert_rewrite("tests.spark.hudi.engine")

from tests.spark.hudi.engine import Hudi  # noqa: E402


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = start_spark_for_tests("hudi", tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()


@pytest.fixture
def hudi(spark, tmp_path):
    return Hudi(spark, tmp_path / "table")
