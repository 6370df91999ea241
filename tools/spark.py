"""Starts one of the Sparks that ./dev installs, on this machine's loopback."""

import os
import sys
from pathlib import Path
from typing import Any


def format_settings(table_format: str, cores: int) -> dict[str, str]:
    if table_format == "hudi":  # What Hudi's quick start asks for.
        return {
            "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
            "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
            "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
        }
    return {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": str(cores),
        "spark.databricks.delta.retentionDurationCheck.enabled": "false",
    }


def keep_hudi_on_loopback(spark: Any) -> None:
    """Neither change affects what a reader of the table sees."""
    # A writer's timeline server listens on every interface.
    defaults = spark._jvm.org.apache.hudi.common.config.DFSPropertiesConfiguration
    defaults.addToGlobalProps("hoodie.embed.timeline.server", "false")
    # For a comment in hoodie.properties, Hudi finds the host's name by connecting a socket to a public address.
    table_config = spark._jvm.java.lang.Class.forName("org.apache.hudi.common.table.HoodieTableConfig")
    host = table_config.getDeclaredField("cachedHostname")
    host.setAccessible(True)
    host.set(None, "localhost")


def start_spark(table_format: str, scratch: Path, memory: str = "1g", java_options: str = "") -> Any:
    """Each format has its own release of Spark, so a process can start only one of them."""
    installed = Path(os.environ[f"LECHWE_SPARK_{table_format.upper()}"])
    sys.path.insert(0, str(installed / "python"))
    from pyspark.sql import SparkSession

    os.environ.update(
        JAVA_HOME=str(Path(os.environ["LECHWE_JAVA"]) / "lib/jvm"),
        SPARK_HOME=str(installed / "python/pyspark"),
        SPARK_LOCAL_IP="127.0.0.1",
    )
    cores = len(os.sched_getaffinity(0))
    settings: dict[str, Any] = {
        "spark.master": f"local[{cores}]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": memory,
        "spark.driver.extraClassPath": str(installed / "jars/*"),
        # The first two keep a library in Hudi's bundle from trying to attach a debugger.
        "spark.driver.extraJavaOptions": f"-Djol.skipDynamicAttach=true -Djol.skipHotspotSAAttach=true {java_options}",
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.session.timeZone": "UTC",
        # The defaults are for a cluster.
        "spark.sql.shuffle.partitions": str(cores),
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
    }
    spark = SparkSession.builder.config(map=settings | format_settings(table_format, cores)).getOrCreate()
    if table_format == "hudi":
        keep_hudi_on_loopback(spark)
    return spark


def start_spark_for_tests(table_format: str, scratch: Path) -> Any:
    spark = start_spark(table_format, scratch, "2g", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    spark.conf.set("spark.sql.codegen.wholeStage", "false")  # Compiling takes longer than these few rows.
    spark.conf.set("spark.sql.adaptive.enabled", "false")
    return spark
