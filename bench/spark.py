"""The upsert beside Spark's MERGE. It runs only when asked for by name, since ./dev must first install Spark."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median_low

import pyarrow as pa

import lechwe
from bench.checksum import checksum_of
from bench.lab import Lab, WrongAnswer, run
from bench.orders import Orders
from bench.results import Result
from bench.systems import KEY, LECHWE, ORDER
from tools.spark import start_spark

WARM_UPS = 2
REPEATS = 2  # Each takes Spark some fifteen seconds.


def merge(folder: Path, source: Path, batches: list[Path]) -> list[float]:
    """Each batch is in Spark's memory before its clock starts."""
    spark = start_spark("delta", folder / "scratch", memory="6g")
    table = f"delta.`{folder / 'table'}`"
    spark.sql(
        f"create table {table} using delta tblproperties (delta.enableDeletionVectors = true) "
        f"as select * from parquet.`{source}`"
    )
    seconds = []
    for batch in batches:
        events = spark.createDataFrame(pa.ipc.open_file(batch).read_all()).localCheckpoint()
        events.createOrReplaceTempView("s")
        start = time.perf_counter()
        spark.sql(
            f"merge into {table} t using s on t.{KEY} = s.{KEY} "
            f"when matched and s.{ORDER} >= t.{ORDER} then update set * when not matched then insert *"
        )
        seconds.append(time.perf_counter() - start)
    spark.stop()
    return seconds[WARM_UPS:]


def upsert_beside_spark(lab: Lab) -> Iterator[Result]:
    orders, size = Orders(lab.rows), lab.batch_size(100_000)
    ours = median_low(lab.upsert(lab.load(LECHWE, orders).place, orders, size).seconds)
    peers = {}
    if not lab.only_lechwe:
        folder = lab.scratch / "spark"
        batches = lab.datasets.batches(orders, size, WARM_UPS + REPEATS)
        peers["Spark, warm"] = median_low(run(merge, folder, lab.datasets.table(orders), batches))
        merged = pa.RecordBatchReader.from_stream(lechwe.open(folder / "table").scan())
        if checksum_of(merged) != lab.datasets.checksum(orders, size, len(batches)):
            raise WrongAnswer("Spark's MERGE")
    yield Result(f"Upsert {size:,}, beside MERGE with deletion vectors", "seconds", None, ours, peers)
