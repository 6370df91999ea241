"""TPC-H: its data, its queries and refresh sets, and the statements that put them in a lake."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Literal

from bench.queries import Database, literal
from bench.systems.duckdb import connect

type Stage = Literal["loaded", "refreshed"]

KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey, l_linenumber",
}
ORDER_KEYS = {"orders": "o_orderkey", "lineitem": "l_orderkey"}
REFRESH_SETS = 2

QUERIES = [text for text in Path(__file__).with_suffix(".sql").read_text().split(";") if text.strip()]


def generate(folder: Path, scale: float) -> None:
    """Writes the tables as loaded, the refresh sets, and the tables as DuckDB has them after those.

    tpchgen has no refresh sets. As in the specification, each inserts a thousandth of the orders, under keys that the
    generator leaves free, and deletes as many. Here the new ones are copies, and both are spread over the whole table.
    """
    for part in ("loaded", "sets", "refreshed"):
        (folder / part).mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=folder) as raw, connect() as db:
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", "-s", str(scale), "--output-dir", raw], check=True, capture_output=True)
        for table in KEYS:
            db.execute(f"create table {table} as from {literal(Path(raw, f'{table}.parquet'))}")
            db.execute(f"copy {table} to {_file(folder, 'loaded', table)}")
        db.execute("create macro place(key) as (key // 32 * 8 + key % 32) % 1000")  # Of each 32 keys, 8 are used.
        for number in range(REFRESH_SETS):
            for table, key in ORDER_KEYS.items():
                new = f"select * replace ({key} + 8 as {key}) from {table} where place({key}) = {number}"
                db.execute(f"copy ({new}) to {_file(folder, 'sets', f'{table}-{number}')}")
            old = f"select o_orderkey as key from orders where place(o_orderkey) = {500 + number}"
            db.execute(f"copy ({old}) to {_file(folder, 'sets', f'deletes-{number}')}")
        db.execute(refresh(folder))
        for table, key in KEYS.items():
            db.execute(f"copy (from {table} order by {key}) to {_file(folder, 'refreshed', table)}")


def _file(folder: Path, part: str, name: str) -> str:
    return literal(folder / part / f"{name}.parquet")


def load(folder: Path) -> str:
    statements = []
    with connect() as db:
        for table, key in KEYS.items():
            file = _file(folder, "loaded", table)
            columns = ", ".join(f"{name} {kind}" for name, kind, *_ in db.execute(f"describe from {file}").fetchall())
            statements += [f"create table {table} ({columns}, primary key ({key}))", f"insert into {table} from {file}"]
    return "; ".join(statements)


def refresh(folder: Path) -> str:
    return "; ".join(
        f"insert into {table} from {_file(folder, 'sets', f'{table}-{number}')}; "
        f"delete from {table} where {key} in (from {_file(folder, 'sets', f'deletes-{number}')})"
        for number in range(REFRESH_SETS)
        for table, key in ORDER_KEYS.items()
    )


def on_parquet(folder: Path, stage: Stage, engine: Literal["lechwe", "duckdb"] = "duckdb") -> Database:
    views = (f"create temp view {table} as from {_file(folder, stage, table)}" for table in KEYS)
    return Database(engine, setup="; ".join(["set parquet_metadata_cache = true", *views]))
