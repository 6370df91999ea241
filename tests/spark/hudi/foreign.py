"""Has Spark write the kinds of table that the published ones lack. Each has the key id and is merge-on-read."""

import pyarrow as pa

STRATEGIES = "org.apache.hudi.table.action.compact.strategy"
COLUMNS = pa.schema({"id": pa.int64(), "ts": pa.int64(), "v": pa.string(), "region": pa.string()})


def events(*rows, schema=COLUMNS):
    """A row is given without its region, which follows from its id."""
    full = [(*row, "eu" if row[0] < 10 else "us") for row in rows]
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in full], schema)


def settings(version):
    return {
        "hoodie.table.name": "foreign",
        "hoodie.write.table.version": str(version),
        "hoodie.write.auto.upgrade": "false",
        "hoodie.metadata.enable": "false",  # It takes most of the time, and Lechwe does not read it.
        "hoodie.datasource.write.table.type": "MERGE_ON_READ",
        "hoodie.datasource.write.recordkey.field": "id",
        "hoodie.datasource.write.partitionpath.field": "region",
        "hoodie.datasource.write.precombine.field": "ts",
        "hoodie.parquet.small.file.limit": "0",  # Or an update would make a new base file, and no log.
    }


def start(hudi, options):
    hudi.write(events(*((key, 5, "first") for key in range(1, 12))), "insert", options)


def partial_updates(hudi, version):
    hudi.sql(
        "create table $t (id bigint, ts bigint, a string, b int) using hudi location $path tblproperties "
        f"(type = 'mor', primaryKey = 'id', orderingFields = 'ts', hoodie.write.table.version = {version})"
    )
    hudi.sql("insert into $t values (1, 5, 'a', 1), (2, 5, 'a', 2), (3, 5, 'a', 3), (4, 5, 'a', 4), (5, 5, 'a', 5)")
    for column, rows in (
        ("a", "(1, 6, 'x'), (2, 4, 'late'), (3, 7, null), (4, 5, 'tie')"),
        ("b", "(1, 7, 10), (3, 6, 30)"),
    ):
        hudi.sql(
            f"merge into $t t using (select bigint(col1) id, bigint(col2) ts, col3 v from values {rows}) s "
            f"on t.id = s.id when matched then update set t.{column} = s.v, t.ts = s.ts"
        )


def out_of_order(hudi, version, merge_mode="EVENT_TIME_ORDERING"):
    options = settings(version) | {"hoodie.write.record.merge.mode": merge_mode}

    def upsert(*rows):
        """A row without a value deletes. The operation "delete" would drop the order value."""
        flags = pa.array([value is None for _, _, value in rows])
        hudi.write(events(*rows).append_column("_hoodie_is_deleted", flags), "upsert", options)

    upsert(*((key, 5, "first") for key in range(1, 12)))
    upsert((1, 4, "late"), (2, 5, "tie"), (3, 7, "new"), (4, 7, "new"), (10, 7, "new"))
    upsert(*((key, ts, None) for key, ts in {4: 6, 5: 4, 6: 5, 7: 8, 8: 8, 9: 0, 10: 8}.items()))
    upsert((3, 6, "late"), (7, 7, "late"), (8, 9, "back"), (10, 8, "tie"))


def commit_time_ordering(hudi, version):
    out_of_order(hudi, version, "COMMIT_TIME_ORDERING")


def pending_compaction(hudi, version):
    options = settings(version) | {"hoodie.compact.inline": "false"}
    start(hudi, options)
    schedule = {"hoodie.compact.schedule.inline": "true", "hoodie.compact.inline.max.delta.commits": "2"}
    hudi.write(events((1, 6, "before"), (2, 7, "before"), (10, 6, "before")), "upsert", options | schedule)
    hudi.write(events((1, 7, "after"), (2, 6, "late"), (3, 6, "after")), "upsert", options)
    hudi.write(events((4, 6, None)), "delete", options)
    assert list(hudi.path.glob(".hoodie/**/*.compaction.requested"))
    assert not list(hudi.path.glob(".hoodie/**/*.commit"))


def archived_and_cleaned(hudi, version):
    """The region us keeps a base file and a log whose instants are both archived."""
    options = settings(version) | {
        "hoodie.compact.inline": "true",
        "hoodie.compact.inline.max.delta.commits": "2",
        "hoodie.compaction.strategy": f"{STRATEGIES}.PartitionRegexBasedCompactionStrategy",
        "hoodie.compaction.partition.path.regex": "eu",
        "hoodie.clean.commits.retained": "1",
        "hoodie.keep.min.commits": "2",
        "hoodie.keep.max.commits": "3",
    }
    start(hudi, options)
    hudi.write(events((1, 6, "old"), (10, 6, "old")), "upsert", options)
    for key in range(2, 5):
        hudi.write(events((key, 6, "new")), "upsert", options)
    assert list(hudi.path.glob(".hoodie/**/*.clean"))
    assert list(hudi.path.glob(".hoodie/**/.commits_.archive.*" if version == 6 else ".hoodie/**/manifest_*"))


def evolved_columns(hudi, version):
    def schema(**columns):
        return pa.schema({"id": pa.int64(), "ts": pa.int64(), **columns, "region": pa.string()})

    options = settings(version)
    narrow = schema(n=pa.int32(), x=pa.float32(), m=pa.int32())
    hudi.write(events(*((key, 5, key, 0.5, key) for key in (1, 2, 3, 10)), schema=narrow), "insert", options)
    hudi.write(events((2, 6, -2, 1.5, -2), schema=narrow), "upsert", options)
    wide = schema(n=pa.int64(), x=pa.float64(), m=pa.float64(), added=pa.string())
    hudi.write(events((3, 6, 2**40, 0.1, 0.1, "a"), (4, 6, 4, 4.0, 4.0, "b"), schema=wide), "upsert", options)


FOREIGN = [
    (partial_updates, 9),
    *(
        (write, version)
        for write in (out_of_order, commit_time_ordering, pending_compaction, archived_and_cleaned, evolved_columns)
        for version in (6, 9)
    ),
]
