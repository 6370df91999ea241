"""A table's folder as Hudi's own code sees it."""

import uuid

import pyarrow as pa
import pytest

import lechwe

META_COLUMNS = [
    f"_hoodie_{name}" for name in ("commit_time", "commit_seqno", "record_key", "partition_path", "file_name")
]
QUERY_TYPE = "hoodie.datasource.query.type"

in_every_form = pytest.mark.parametrize(
    ("mode", "version"), [(mode, version) for version in (6, 8, 9) for mode in ("mor", "cow")]
)


def ordered(rows):
    """Arrow rows as sorted tuples, without Hudi's own columns."""
    rows = rows.select([name for name in rows.schema.names if name not in META_COLUMNS])
    return sorted((tuple(row.values()) for row in rows.to_pylist()), key=repr)


def upsert(table, *rows):
    return table.upsert([dict(zip(table.schema.names, row, strict=True)) for row in rows], commit=True)


class Hudi:
    def __init__(self, spark, path):
        self.spark = spark
        self.path = path
        self.name = f"t{uuid.uuid4().hex}"

    def create(self, schema, mode, version, key="id", **options):
        """By Lechwe."""
        properties = {"hoodie.table.version": str(version)} | options.pop("properties", {})
        return lechwe.create(self.path, schema, key, format="hudi", mode=mode, properties=properties, **options)

    def frame(self, options=None):
        return self.spark.read.format("hudi").options(**options or {}).load(str(self.path))

    def rows(self, options=None):
        return ordered(self.frame(options).toArrow())

    def read_optimized(self):
        return self.rows({QUERY_TYPE: "read_optimized"})

    def as_of(self, instant):
        return self.rows({"as.of.instant": instant})

    def incremental(self, after, through):
        begin, end = "hoodie.datasource.read.begin.instanttime", "hoodie.datasource.read.end.instanttime"
        return self.rows({QUERY_TYPE: "incremental", begin: self._bound(after), end: self._bound(through)})

    def _bound(self, instant):
        """From table version 8, a range is one of completion times."""
        completed = list(self.path.glob(f".hoodie/timeline/{instant}_*commit"))
        return completed[0].stem.split("_")[1] if completed else instant

    def assert_rows(self, table, expected):
        """Spark and a scan both give these rows, and the table is sound, but for any metadata table."""
        __tracebackhide__ = True
        expected = sorted(expected, key=repr)
        assert ordered(table.scan().to_arrow()) == expected
        assert self.rows() == expected
        problems = [problem.message for problem in table.check().problems]
        assert [problem for problem in problems if "has a metadata table" not in problem] == []

    def meta_client(self):
        jvm = self.spark._jvm
        settings = jvm.org.apache.hudi.hadoop.fs.HadoopFSUtils.getStorageConf(self.spark._jsc.hadoopConfiguration())
        builder = jvm.org.apache.hudi.common.table.HoodieTableMetaClient.builder()
        return builder.setConf(settings).setBasePath(str(self.path)).build()

    def write(self, rows: pa.Table, operation="upsert", options=None):
        writer = self.spark.createDataFrame(rows).coalesce(1).write.format("hudi").mode("append")
        writer.option("hoodie.datasource.write.operation", operation).options(**options or {}).save(str(self.path))

    def sql(self, statement):
        """$t is a name for the table, and $path its folder."""
        return self.spark.sql(statement.replace("$t", self.name).replace("$path", f"'{self.path}'"))
