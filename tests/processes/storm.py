"""Runs writers, a compactor and a reader on one table, and kills them at random: storm.py FOLDER SEED KILLS.

The writers mix single rows and small batches, which go to the write-ahead log, with direct commits and flushes. The
table is partitioned, and most writes move a row to another partition.

It prints how many batches each writer had acknowledged. It is a program of its own so that the workers can be forked,
which is quick, from a process that has imported all that they need and has never opened the table.
"""

import functools
import itertools
import json
import mmap
import os
import random
import signal
import sys
import time
import traceback
import warnings

import pyarrow  # noqa: F401 (the reader's)

import lechwe

WRITERS = range(4)
COMPACTOR, READER = 4, 5
WORKERS = range(6)

# Each kind of row ends up the same however the writers' batches interleave.
COUNTERS = WRITERS  # Each writer adds one to its own in every batch, so a batch that is applied twice shows.
SHARED = range(100, 110)  # Each writer changes only its own column of these.
CONTESTED = range(200, 230)  # All upsert and delete these, and the greatest order value wins.
JOURNAL = 1000  # From here on, each batch with events adds a row, so a batch that is lost shows.

PARTITIONS = 3

BLANK = {"ts": 0, "part": 0, "count": None} | {f"w{writer}": None for writer in WRITERS}
FIRST_ROWS = {key: BLANK | {"id": key, "count": 0} for key in [*COUNTERS, *SHARED]}
HANG_SECONDS = 60


def create(folder, **kind):
    columns = ", ".join(f"{name} bigint" for name in ["id", *BLANK])
    properties = {"lechwe.flushInterval": "50ms"}
    with lechwe.create(
        folder, columns, key="id", order_by="ts", partition_by="part", properties=properties, **kind
    ) as table:
        table.insert(FIRST_ROWS.values())


@functools.cache
def manner(seed, writer, batch):
    """A "row" is the counter alone, with no batch number. The others carry events too."""
    draw = random.Random(f"{seed} {writer} {batch} manner")
    return draw.choices(["row", "log", "flush", "commit"], [8, 8, 1, 3])[0]


def counter(writer, count):
    return {"id": writer, "part": count % PARTITIONS, "count": count}


@functools.cache
def events(seed, writer, batch):
    """All of a batch but the counter."""
    if manner(seed, writer, batch) == "row":
        return []
    draw = random.Random(f"{seed} {writer} {batch}")
    ts = batch * len(WRITERS) + writer
    rows = [BLANK | {"id": JOURNAL + ts, "ts": ts, "part": ts % PARTITIONS}]
    rows += [{"id": key, f"w{writer}": batch} for key in draw.sample(SHARED, 2)]
    for key in draw.sample(CONTESTED, 3):
        change = {"op": "d"} if draw.random() < 0.3 else {"count": batch, "part": draw.randrange(PARTITIONS)}
        rows.append(BLANK | {"id": key, "ts": ts} | change)
    return rows


def expected_rows(seed, batches):
    """In key order, once each writer has had its number of batches applied."""
    rows = dict(FIRST_ROWS)
    for writer in WRITERS:
        rows[writer] = rows[writer] | counter(writer, batches[writer])
        for batch in range(1, batches[writer] + 1):
            for event in events(seed, writer, batch):
                key = event["id"]
                if key in SHARED:
                    rows[key] = rows[key] | event
                elif key not in rows or rows[key]["ts"] < event["ts"]:
                    rows[key] = event
    return [row for _, row in sorted(rows.items()) if "op" not in row]


class Storm:
    def __init__(self, folder, seed):
        self.folder = folder
        self.seed = seed
        # The rounds that each worker has finished, in memory that all share. A writer's are its acknowledged batches.
        self.rounds = memoryview(mmap.mmap(-1, 8 * len(WORKERS))).cast("q")
        self.pids = {}

    def write(self, table, writer, batch):
        """After a kill this sends the unacknowledged batch again, which may or may not be in the table."""
        count = table.get(writer)["count"]
        how = manner(self.seed, writer, batch)
        if how == "row":
            assert count in (batch - 1, batch), (count, batch)
            report = table.upsert(counter(writer, batch))
        else:
            rows = [*events(self.seed, writer, batch), counter(writer, count + 1)]
            report = table.upsert(rows, op_column="op", writer=f"w{writer}", batch=batch, commit=how == "commit")
            assert count == (batch if report.already_applied else batch - 1), (count, batch, report)
        assert report.already_applied or (report.version is None) == (how != "commit"), (how, report)
        if how == "flush":
            table.flush()
            info = table.info()
            assert (info.flush_error, info.compaction_error) == (None, None), info

    def compact(self, table, clustered):
        table.compact(cluster_by=["count", "ts"] if clustered else "id", z_order=clustered)
        problems = table.check().problems
        assert not problems, problems
        time.sleep(0.05)  # Leaves the writers some files to compact.

    def read(self, table, in_key_order):
        acknowledged = list(self.rounds)
        scan = table.scan(from_key=()) if in_key_order else table.scan()
        rows = sorted(scan.to_arrow().to_pylist(), key=lambda row: row["id"])
        batches = [rows[writer]["count"] for writer in COUNTERS]
        assert all(batches[writer] >= acknowledged[writer] for writer in WRITERS), (batches, acknowledged)
        assert rows == expected_rows(self.seed, batches), f"the rows are not those of batches {batches}"

    def work(self, worker, parent):
        table = lechwe.open(self.folder)
        for number in itertools.count(self.rounds[worker] + 1):
            if os.getppid() != parent:
                return
            if worker == COMPACTOR:
                self.compact(table, clustered=number % 3 == 0)
            elif worker == READER:
                self.read(table, in_key_order=number % 2)
            else:
                self.write(table, worker, number)
            self.rounds[worker] = number

    def start(self, worker):
        parent = os.getpid()
        self.pids[worker] = os.fork()
        if self.pids[worker] == 0:
            try:
                self.work(worker, parent)
            except BaseException:
                os.write(2, f"worker {worker}: {traceback.format_exc()}".encode())
            finally:
                os._exit(1)

    def kill(self, worker):
        """False if it had ended by itself."""
        pid = self.pids.pop(worker)
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL

    def await_rounds(self, workers, more):
        goal = sum(self.rounds[worker] for worker in workers) + more
        deadline = time.monotonic() + HANG_SECONDS
        while sum(self.rounds[worker] for worker in workers) < goal:
            ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            assert ended is None, f"a worker ended by itself: {ended}"
            assert time.monotonic() < deadline, f"workers {list(workers)} hang"
            time.sleep(0.001)

    def run(self, kills):
        """Goes by the writers' progress and not by the clock, so that a slow machine tests as much as a fast one."""
        draw = random.Random(self.seed)
        try:
            for worker in WORKERS:
                self.start(worker)
            for kill in range(1, kills + 1):
                self.await_rounds(WRITERS, draw.randrange(12))
                time.sleep(draw.uniform(0, 0.005))
                victim = draw.choice(WORKERS)
                assert self.kill(victim), f"worker {victim} ended by itself"
                self.start(victim)
                if kill % 40 == 0:  # No one is starved.
                    for worker in WORKERS:
                        self.await_rounds([worker], 1)
        finally:
            killed = [self.kill(worker) for worker in list(self.pids)]
        assert all(killed), "a worker ended by itself"
        return [self.rounds[writer] for writer in WRITERS]


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)  # Importing pyarrow starts threads, which allow for a fork.
    print(json.dumps(Storm(sys.argv[1], int(sys.argv[2])).run(int(sys.argv[3]))))
