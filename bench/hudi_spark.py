"""The upsert into a Hudi table, beside Hudi's own on Spark. It runs only when asked for by name."""

import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import pyarrow as pa

import lechwe
from bench.checksum import checksum_of
from bench.jobs import Stopwatch, read_batch
from bench.lab import Lab, WrongAnswer, run
from bench.orders import Orders
from bench.results import Result, Target
from bench.systems import KEY, LECHWE_HUDI, LECHWE_HUDI_COW, ORDER, Contender
from tools.spark import start_spark


class Mode(NamedTuple):
    title: str
    table_type: str
    lechwe: Contender
    warm_ups: int
    repeats: int


# They share a JVM, which the short upserts of the first also warm for the second, where each rewrites the table.
MODES = (
    Mode("merge-on-read", "MERGE_ON_READ", LECHWE_HUDI, warm_ups=5, repeats=3),
    Mode("copy-on-write", "COPY_ON_WRITE", LECHWE_HUDI_COW, warm_ups=1, repeats=2),
)


def fastest_settings(mode: Mode) -> dict[str, str]:
    return {
        "hoodie.table.name": "orders",
        "hoodie.datasource.write.table.type": mode.table_type,
        "hoodie.datasource.write.recordkey.field": KEY,
        "hoodie.datasource.write.precombine.field": ORDER,
        # A hash of the key picks the file group, so Hudi looks nothing up.
        "hoodie.index.type": "BUCKET",
        "hoodie.bucket.index.num.buckets": str(2 * len(os.sched_getaffinity(0))),
        "hoodie.combine.before.upsert": "false",  # No batch repeats a key.
        # Rows stay in Spark's own form, and never become Avro.
        "hoodie.write.record.merge.custom.implementation.classes": "org.apache.hudi.DefaultSparkRecordMerger",
        "hoodie.logfile.data.block.format": "parquet",
        "hoodie.parquet.compression.codec": "snappy",
        "hoodie.parquet.bloom.filter.enabled": "false",
        "hoodie.metadata.enable": "false",
        "hoodie.compact.inline": "false",
        "hoodie.clean.automatic": "false",
        "hoodie.archive.automatic": "false",
    }


def write(rows: Any, operation: str, table: Path, mode: Mode) -> None:
    writer = rows.write.format("hudi").mode("append").options(**fastest_settings(mode))
    writer.option("hoodie.datasource.write.operation", operation).save(str(table))


def upsert_in_each_mode(folder: Path, source: Path, batches: dict[Mode, list[Path]]) -> dict[Mode, list[float]]:
    """Each batch is in Spark's memory before its clock starts."""
    spark = start_spark("hudi", folder / "scratch", memory="8g", java_options="-XX:+UseParallelGC")
    seconds = {}
    for mode, files in batches.items():
        table = folder / mode.title
        write(spark.read.parquet(str(source)), "bulk_insert", table, mode)
        watch = Stopwatch()
        for file in files:
            watch.time(write, spark.createDataFrame(read_batch(file)).localCheckpoint(), "upsert", table, mode)
        seconds[mode] = watch.seconds[mode.warm_ups :]
    spark.stop()
    return seconds


def upsert_beside_hudi(lab: Lab) -> Iterator[Result]:
    orders, size = Orders(lab.rows), lab.batch_size(100_000)
    folder = lab.scratch / "hudi-spark"
    batches = {mode: lab.datasets.batches(orders, size, mode.warm_ups + mode.repeats) for mode in MODES}
    theirs = {} if lab.only_lechwe else run(upsert_in_each_mode, folder, lab.datasets.table(orders), batches)
    for mode in MODES:
        peers = {}
        if theirs:
            with lechwe.open(folder / mode.title) as table:
                written = checksum_of(pa.RecordBatchReader.from_stream(table.scan(orders.schema.names)))
            if written != lab.datasets.checksum(orders, size, len(batches[mode])):
                raise WrongAnswer(f"Hudi on Spark, {mode.title}")
            peers["Hudi on warm Spark"] = median_low(theirs[mode])
        ours = median_low(lab.upsert(lab.load(mode.lechwe, orders).place, orders, size).seconds)
        yield Result(f"Hudi upsert {size:,}, {mode.title}", "seconds", Target("beats", 10), ours, peers)
