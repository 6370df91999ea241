"""Jobs whose cost lies in a table's log and past: opening it, reading its change feed, and adopting it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bench.jobs import Place, Stopwatch, read_batch
from bench.systems import KEY, ORDER, DeltaSystem, System

if TYPE_CHECKING:
    from bench.checksum import Checksum


@dataclass(frozen=True)
class Opens:
    seconds: list[float]
    version: int
    files: int


def open_repeatedly(place: Place, repeats: int) -> Opens:
    """Until the table's files are known, since delta-rs puts off reading the log. The first time only warms up."""

    def open_and_count(system: System) -> tuple[int, int]:
        assert isinstance(system, DeltaSystem)
        system.open()
        return system.version_and_files()

    watch, found = Stopwatch(), (0, 0)
    for _ in range(1 + repeats):
        system = place.contender.at(place.folder, place.schema)
        found = watch.time(open_and_count, system)
        system.close()
    return Opens(watch.seconds[1:], *found)


def commit_each(place: Place, batches: list[Path]) -> list[int]:
    """Gives the version of each batch."""
    import lechwe

    with lechwe.open(place.folder) as table:
        versions = [table.upsert(read_batch(file), commit=True).version for file in batches]
    return [version for version in versions if version is not None]


@dataclass(frozen=True)
class Feeds:
    seconds: list[float]
    net: "Checksum"  # Of the rows that came, less those that went.


def read_changes(place: Place, versions: list[int]) -> Feeds:
    """Reads each version once."""
    import pyarrow.compute as pc

    import lechwe
    from bench.checksum import Checksum, checksum_of

    watch = Stopwatch()
    with lechwe.open(place.folder) as table:
        feeds = [watch.time(lambda v: table.changes(v, v).to_arrow(), version) for version in versions]
    net = Checksum(0, 0)
    for feed in feeds:
        came = pc.field("_change_type").isin(["insert", "update_postimage"])
        net += checksum_of(feed.filter(came).select(place.schema.names))
        net -= checksum_of(feed.filter(~came).select(place.schema.names))
    return Feeds(watch.seconds, net)


def adopt(place: Place) -> tuple[float, int, int]:
    """Gives the time, and the rows and duplicate keys that it found."""
    import lechwe

    watch = Stopwatch()
    report = watch.time(lambda: lechwe.adopt(place.folder, KEY, order_by=ORDER))
    return watch.seconds[0], report.rows, report.duplicate_keys
