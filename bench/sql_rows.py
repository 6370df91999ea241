"""The rows of the benchmark that go through SQL."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean, median_low

from bench import queries, tpch
from bench.jobs import Place
from bench.lab import QUERY_REPEATS, Lab, WrongAnswer, run
from bench.orders import Orders
from bench.queries import Database, Queried, identifier, literal, same_rows
from bench.results import Result, Target
from bench.systems import DUCKDB, LECHWE, LECHWE_SQL, PARQUET, Contender

QUERIES = {
    "sum by status": "select status, sum(amount), count(*) from {orders} group by 1 order by 1",
    "filter on two columns": "select sum(amount * qty) from {orders} where qty > 10 and order_date < '2023-01-01'",
    "search in notes": "select count(*), min(id) from {orders} where note like '%abc%'",
    "extremes of four columns": "select max(id), max(epoch_us(updated_at)), max(customer_id), max(qty) from {orders}",
}
TPCH_REPEATS = 5
ROWS_AT_SCALE_ONE = 10_000_000

CLOSE = Target("within", 1.15)
EMBEDDED = "Lechwe's DuckDB on plain Parquet"


def _on_table(place: Place) -> Database:
    return Database("lechwe", place.folder.parent, orders=identifier(place.folder.name))


def _on_files(place: Place) -> Database:
    files = ", ".join(map(literal, sorted(place.folder.glob("*.parquet"))))
    return Database("duckdb", orders=f"read_parquet([{files}])")


def _times(
    job: Callable[[Sequence[str], Sequence[Database], int], list[list[Queried]]],
    texts: Sequence[str],
    databases: Sequence[Database],
    repeats: int = QUERY_REPEATS,
    judges: Sequence[tuple[int, int]] = ((0, 1),),
) -> list[list[float]]:
    """For each query, its time on each database. Each pair of `judges` must give the same answer."""
    outcomes = run(job, texts, databases, repeats)
    for sql, each in zip(texts, outcomes, strict=True):
        for ours, theirs in judges:
            if not same_rows(each[ours].rows, each[theirs].rows):
                raise WrongAnswer(f"{databases[ours]}, {sql}: {each[ours].rows[:5]} instead of {each[theirs].rows[:5]}")
    return [[median_low(queried.seconds) for queried in each] for each in outcomes]


def scan_files(lab: Lab) -> Iterator[Result]:
    orders = Orders(lab.rows)
    databases = [_on_files(lab.load(LECHWE, orders).place), _on_files(lab.source(orders))]
    for name, (ours, plain) in zip(QUERIES, _times(queries.first_time, [*QUERIES.values()], databases), strict=True):
        yield Result(f"DuckDB on the files: {name}", "seconds", CLOSE, ours, {PARQUET.label: plain})


def scan_first(lab: Lab) -> Iterator[Result]:
    orders = Orders(lab.rows)
    plain = _on_files(lab.source(orders))
    databases = [_on_table(lab.load(LECHWE, orders).place), plain, replace(plain, engine="lechwe")]
    times = _times(queries.first_time, [*QUERIES.values()], databases)
    for name, (ours, theirs, embedded) in zip(QUERIES, times, strict=True):
        peers = {"DuckDB on plain Parquet": theirs}
        yield Result(f"SQL scan, first time: {name}", "seconds", CLOSE, ours, peers, {EMBEDDED: embedded})


def scan_repeated(lab: Lab) -> Iterator[Result]:
    orders = Orders(lab.rows)
    native = Database("duckdb", lab.load(DUCKDB, orders).place.folder / "orders.duckdb")
    times = _times(queries.repeated, [*QUERIES.values()], [_on_table(lab.load(LECHWE, orders).place), native])
    for name, (ours, theirs) in zip(QUERIES, times, strict=True):
        yield Result(f"SQL scan, repeated: {name}", "seconds", CLOSE, ours, {"DuckDB's own format": theirs})


def scan_updated(lab: Lab, contender: Contender = LECHWE, target: Target = CLOSE, title: str = "") -> Iterator[Result]:
    orders = Orders(lab.rows)
    fresh = _on_table(lab.load(contender, orders).place)
    # A fifth of a batch is new keys.
    with lab.updated(orders, lab.rows // 8, contender) as (table, export):
        databases = [_on_table(table), fresh, _on_files(export)]
        for when, job in (("first time", queries.first_time), ("repeated", queries.repeated)):
            times = _times(job, [*QUERIES.values()], databases, judges=[(0, 2)])
            for name, (updated, before, _) in zip(QUERIES, times, strict=True):
                yield Result(f"{title}10% updated, {when}: {name}", "seconds", target, updated, {"fresh": before})


def tpch_queries(lab: Lab) -> Iterator[Result]:
    scale = max(0.01, lab.rows / ROWS_AT_SCALE_ONE)
    data = lab.datasets.tpch(scale)
    lake = Database("lechwe", lab.scratch / "tpch")
    (lab.scratch / "tpch").mkdir()
    stages: dict[tpch.Stage, str] = {"loaded": tpch.load(data), "refreshed": tpch.refresh(data)}
    for stage, statements in stages.items():
        seconds = run(queries.execute, lake, statements)
        databases = [lake, tpch.on_parquet(data, stage), tpch.on_parquet(data, stage, "lechwe")]
        times = _times(queries.repeated, tpch.QUERIES, databases, TPCH_REPEATS)
        ours, theirs, embedded = map(geometric_mean, zip(*times, strict=True))
        each = " ".join(f"{number}:{a * 1e3:.0f}/{b * 1e3:.0f}" for number, (a, b, _) in enumerate(times, 1))
        yield Result(
            f"TPC-H, scale {scale:g}, {stage}, geometric mean",
            "seconds",
            Target("beats", 1.5),
            ours,
            {"DuckDB on plain Parquet": theirs},
            {EMBEDDED: embedded},
            f"{stage} in {seconds:.2f} s; each query in ms, Lechwe/DuckDB: {each}",
        )


def _beside_api(lab: Lab, title: str, measure: Callable[[Place], list[float]], api: str) -> Result:
    def seconds(contender: Contender, loader: Contender) -> float:
        return median_low(measure(replace(lab.load(loader, Orders(lab.rows)).place, contender=contender)))

    others = {} if lab.only_lechwe else {DUCKDB.label: seconds(DUCKDB, DUCKDB)}
    return Result(title, "seconds", None, seconds(LECHWE_SQL, LECHWE), {api: seconds(LECHWE, LECHWE)}, others)


def merge(lab: Lab, size: int) -> Iterator[Result]:
    size = lab.batch_size(size)
    yield _beside_api(lab, f"MERGE {size:,}", lambda place: lab.upsert(place, Orders(lab.rows), size).seconds, "upsert")


def point_select(lab: Lab, cached: bool) -> Iterator[Result]:
    title = f"Point SELECT, row {'cached' if cached else 'not cached'}"
    yield _beside_api(lab, title, lambda place: lab.get(place, Orders(lab.rows), same_keys=cached), "get")
