"""Starts the Spark that ./dev installs, on this machine's loopback."""

import os
from pathlib import Path
from typing import Any


def start_spark(scratch: Path, memory: str = "1g", java_options: str = "") -> Any:
    from pyspark.sql import SparkSession  # Only some of ./dev's commands install it.

    installed = Path(os.environ["LECHWE_SPARK"])
    os.environ.update(
        JAVA_HOME=str(installed / "java/lib/jvm"),
        SPARK_HOME=str(installed / "python/pyspark"),
        SPARK_LOCAL_IP="127.0.0.1",
    )
    cores = len(os.sched_getaffinity(0))
    settings: dict[str, Any] = {
        "spark.master": f"local[{cores}]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": memory,
        "spark.driver.extraClassPath": str(installed / "jars/*"),
        "spark.driver.extraJavaOptions": java_options,
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        # The defaults are for a cluster.
        "spark.sql.shuffle.partitions": str(cores),
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
        "spark.databricks.delta.snapshotPartitions": str(cores),
        "spark.databricks.delta.retentionDurationCheck.enabled": "false",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()
