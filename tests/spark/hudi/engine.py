"""A table's folder as Hudi's own code sees it."""

import uuid

import pyarrow as pa

META_COLUMNS = [
    f"_hoodie_{name}" for name in ("commit_time", "commit_seqno", "record_key", "partition_path", "file_name")
]
QUERY_TYPE = "hoodie.datasource.query.type"


def ordered(rows):
    """Arrow rows as sorted tuples, without Hudi's own columns."""
    rows = rows.select([name for name in rows.schema.names if name not in META_COLUMNS])
    return sorted((tuple(row.values()) for row in rows.to_pylist()), key=repr)


class Hudi:
    def __init__(self, spark, path):
        self.spark = spark
        self.path = path
        self.name = f"t{uuid.uuid4().hex}"

    def frame(self, options=None):
        return self.spark.read.format("hudi").options(**options or {}).load(str(self.path))

    def rows(self, options=None):
        return ordered(self.frame(options).toArrow())

    def write(self, rows: pa.Table, operation="upsert", options=None):
        writer = self.spark.createDataFrame(rows).coalesce(1).write.format("hudi").mode("append")
        writer.option("hoodie.datasource.write.operation", operation).options(**options or {}).save(str(self.path))

    def sql(self, statement):
        """$t is a name for the table, and $path its folder."""
        return self.spark.sql(statement.replace("$t", self.name).replace("$path", f"'{self.path}'"))
