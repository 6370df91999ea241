"""Run by an installed Python: passes rows through Lechwe and the libraries that share its process.

Usage: neighbours.py local|global MODULE...
"""

import importlib
import os
import sys
import tempfile

if sys.argv[1] == "global":
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
modules = {name: importlib.import_module(name) for name in sys.argv[2:]}
lechwe, pyarrow, duckdb = modules["lechwe"], modules["pyarrow"], modules["duckdb"]
polars, pandas = modules["polars"], modules["pandas"]
parquet = importlib.import_module("pyarrow.parquet")

folder = tempfile.mkdtemp(dir=".")
table = lechwe.create(f"{folder}/t", "id bigint, name string", key="id", mode="cow")
table.insert(pyarrow.table({"id": [1], "name": ["pyarrow"]}))
table.insert(duckdb.sql("select 2 as id, 'duckdb' as name").arrow())
table.insert(polars.DataFrame({"id": [3], "name": ["polars"]}))
table.insert(pandas.DataFrame({"id": [4], "name": ["pandas"]}))
table.flush()

names = ["duckdb", "pandas", "polars"]
rows = table.scan(where="regexp_matches(name, ?)", parameters=["[bs]$"])
arrow = rows.to_arrow()
assert sorted(arrow["name"].to_pylist()) == names
assert sorted(rows.to_pandas()["name"]) == names
assert sorted(rows.to_polars()["name"]) == names
assert sorted(table.scan_polars().filter(polars.col("id") > 1).collect()["name"]) == names
assert duckdb.sql("select list(name order by name) from arrow").fetchall() == [(names,)]
joined = lechwe.connect(folder).sql("select count(*) from t join other using (id)", other=arrow)
assert joined.to_tuples() == [(3,)]

# Both copies of Parquet and of DuckDB are at work, and each catches its own exceptions.
(file,) = (name for name in os.listdir(f"{folder}/t") if name.endswith(".parquet"))
assert parquet.read_table(f"{folder}/t/{file}").num_rows == 4
assert duckdb.sql(f"select count(*) from '{folder}/t/{file}'").fetchall() == [(4,)]
for refused, error in [
    (lambda: table.scan(where="id = 'x'"), lechwe.InvalidInputError),
    (lambda: duckdb.sql("select 'x'::int").fetchall(), duckdb.Error),
    (lambda: parquet.read_table(sys.executable), pyarrow.ArrowException),
]:
    try:
        refused()
    except error:
        continue
    sys.exit(f"no {error}")
print(pyarrow.__version__, duckdb.__version__)
