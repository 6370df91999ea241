"""Reads a table through Hudi's Hadoop InputFormats, set up as Hive sets them up."""

from tests.spark.hudi.engine import META_COLUMNS

READ_OPTIMIZED = "org.apache.hudi.hadoop.HoodieParquetInputFormat"
REAL_TIME = "org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat"


def value_of(writable, hive_type):
    if writable is None:
        return None
    return writable.toString() if hive_type == "string" else writable.get()


def read_with(input_format, hudi, columns):
    """`columns` gives Hive's type for each of the table's, which must be numbers or text. The rows come sorted."""
    jvm = hudi.spark._jvm
    types = dict.fromkeys(META_COLUMNS, "string") | columns
    job = jvm.org.apache.hadoop.mapred.JobConf()
    for name, value in {
        "columns": ",".join(types),
        "columns.types": ",".join(types.values()),
        "partition_columns": "",
        "hive.io.file.read.all.columns": "false",
        "hive.io.file.readcolumn.names": ",".join(types),
        "hive.io.file.readcolumn.ids": ",".join(map(str, range(len(types)))),
    }.items():
        job.set(name, value)
    partitions = sorted(str(marker.parent) for marker in hudi.path.rglob(".hoodie_partition_metadata"))
    folders = [folder for folder in partitions if "/.hoodie/" not in folder]
    jvm.org.apache.hadoop.mapred.FileInputFormat.setInputPaths(job, ",".join(folders))

    source = getattr(jvm, input_format)()
    source.setConf(job)
    rows = []
    for split in source.getSplits(job, 1):
        reader = source.getRecordReader(split, job, jvm.org.apache.hadoop.mapred.Reporter.NULL)
        key, row = reader.createKey(), reader.createValue()
        while reader.next(key, row):
            values = list(row.get())[len(META_COLUMNS) :]
            rows.append(tuple(map(value_of, values, columns.values())))
        reader.close()
    return sorted(rows, key=repr)
