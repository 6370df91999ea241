import datetime as dt
import json
import os
import resource
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TIMES = [dt.datetime(1, 1, 1), dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(9999, 12, 31), None]
EVERY_TYPE = pa.table(
    {
        "id": [-(2**63), 0, 2**63 - 1, 5],
        "flag": [True, False, True, None],
        "tiny": pa.array([-128, 0, 127, None], pa.int8()),
        "single": pa.array([0.1, float("inf"), 3.4028235e38, None], pa.float32()),
        "real": [0.1 + 0.2, -0.0, 5e-324, None],
        "exact": pa.array(
            [Decimal("-1e-10"), Decimal(0), Decimal("9" * 28 + "." + "9" * 10), None], pa.decimal128(38, 10)
        ),
        "text": ["", ' "a",\r\n\\;\x00\x1b\x7f\x9b é😀', "NULL", None],
        "raw": [b"", bytes(range(256)), b"\\x41", None],
        "day": [time and time.date() for time in TIMES],
        "local": pa.array(TIMES, pa.timestamp("us")),
        "instant": pa.array(TIMES, pa.timestamp("us", "UTC")),
        "tags": [[], [None, "", 'a"b'], ["x"], None],
        "point": [{"x": 1.5, "raw": [b"\xff"]}, {"x": None, "raw": None}, {"x": float("-inf"), "raw": []}, None],
        "counts": pa.array([[], [(1, "a"), (-2, None)], [(3, "")], None], pa.map_(pa.int32(), pa.string())),
    }
)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.parquet", "a.arrow", "a.arrows"])
@pytest.mark.kinds("delta-mor", "hudi-mor")
def test_every_type_survives_export_and_import(cli, name):
    rows = EVERY_TYPE.drop_columns(["counts"] * (cli.kind.format == "hudi"))  # The keys of its maps are text.
    pq.write_table(rows, "source.parquet")
    cli("insert", "t", "source.parquet", "--key", "id")
    cli("scan", "t", "-o", name)
    cli("insert", "copy", name, "--key", "id", "--like", "source.parquet")
    cli("scan", "copy", "-o", "result.parquet")
    assert repr(pq.read_table("result.parquet").sort_by("id").to_pylist()) == repr(rows.sort_by("id").to_pylist())


def test_get_prints_each_type_as_scan_does(cli):
    pq.write_table(EVERY_TYPE, "source.parquet")
    cli("insert", "t", "source.parquet", "--key", "id")
    for key in EVERY_TYPE["id"].to_pylist():
        assert cli("get", "t", key) == cli("scan", "t", "--where", f"id = {key}")


def test_json_lines_hold_only_valid_json(cli):
    cli.write("upsert", "id,x\n1,NaN\n2,2.0\n", "--key", "id")
    assert cli("scan", "t", "--json", "--from-key", 1) == '{"id":1,"x":"NaN"}\n{"id":2,"x":2.0}\n'


def test_get_exits_1_if_the_key_is_absent(cli, orders):
    assert cli("get", "t", 1) == "id,ts,a,b\n1,1,x,y\n"
    assert "no row" in cli("get", "t", -1, code=1)
    assert "abc" in cli("get", "t", "abc", code=1)
    cli("get", "t", 1, 2, code=1)


@pytest.mark.parametrize(
    "text", ["[a,b]", "[[a]]", "{}", "++", "%%", "", "scan", "-", "-1.5", "a,b", "a\\b", "--json", "--"]
)
def test_a_key_value_is_taken_as_typed(cli, text):
    cli("create", "t", "--schema", "n int, s string", "--key", "n,s")
    cli.write("insert", json.dumps({"n": -7, "s": text}) + '\n{"n":-8,"s":"other"}')
    words = ["--", text] if text.startswith("--") else [text]
    assert json.loads(cli("get", "t", "--json", -7, *words)) == {"n": -7, "s": text}
    assert cli.rows("--from-key", -7, f"--from-key={text}") == [(-7, text)]


def test_a_binary_key_is_typed_as_it_is_printed(cli):
    cli.write("insert", "k\n\\x00\\xFFa\n", "--key", "k", "--schema", "k binary")
    assert cli("get", "t", "\\x00\\xffa") == "k\n\\x00\\xFFa\n"


@pytest.mark.kinds("delta-mor", "hudi-mor")
def test_a_key_range_comes_in_order_without_its_end(cli):
    for first in (1, 0):
        cli.write(
            "upsert", "a,b\n" + "".join(f"{a},{b}\n" for a in "yxz" for b in range(first - 2, 2, 2)), "--key", "a,b"
        )
    assert (
        cli("scan", "t", "--from-key", "x", "--from-key", 1, "--to-key", "y", "--to-key", 0) == "a,b\nx,1\ny,-2\ny,-1\n"
    )


@pytest.mark.kinds("delta-mor", "hudi-mor")
def test_scan_projects_filters_and_limits(cli, orders):
    assert cli("scan", "t", "--columns", "b,ID", "--where", "A = 'p'") == "b,id\nq,2\n"
    assert len(cli.rows("--limit", 1)) == 1
    assert cli("scan", "t", "--limit", 0) == "id,ts,a,b\n"
    assert "nope" in cli("scan", "t", "--where", "nope = 1", code=1)
    assert "nope" in cli("scan", "t", "--columns", "nope", code=1)


def test_a_terminal_gets_an_aligned_table(cli):
    cli.write("upsert", "id,name,n\n1,東京,\n100,é,5\n", "--key", "id")
    assert cli.on_terminal("scan", "t", "--from-key", 0).splitlines() == [
        " id  name     n",
        "---  ----  ----",
        "  1  東京  NULL",
        "100  é        5",
    ]


@pytest.mark.parametrize(
    "words",
    [
        ["scan", "t"],
        ["scan", "t", "--output", "csv"],
        ["scan", "t", "--output", "jsonl"],
        ["scan", "t", "--where", "s::int = 1"],
        ["info", "t"],
        ["upsert", "t", "\x1b]0;shown\x07\x9b"],
        ["--\x1bshown"],
    ],
)
def test_control_characters_never_reach_a_terminal(cli, words):
    text = "\x1b]0;shown\x07\x9b\r\x7f"
    cli.write("upsert", json.dumps({"id": 1, "s": text}), "--key", "id", "--set", f"note={text}")
    shown = cli.on_terminal(*words)
    assert "shown" in shown and shown.replace("\n", "").isprintable()


@pytest.fixture
def long_table(cli):
    cli.write("insert", "id\n" + "".join(f"{i}\n" for i in range(200_000)), "--key", "id")


def test_long_output_keeps_its_order(cli, long_table):
    assert cli("scan", "t", "--from-key", 0).split() == ["id", *map(str, range(200_000))]


def test_a_closed_pipe_ends_the_scan_quietly(cli, long_table):
    with cli.start("scan", "t") as process:
        assert process.stdout.readline() == b"id\n"
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_a_full_disk_is_an_error(cli, orders):
    with open("/dev/full", "wb") as full:
        assert "No space" in cli("scan", "t", stdout=full, code=1)
        assert "in version 2" in cli("upsert", "t", "-", stdin="id,ts\n3,1\n", stdout=full, code=1)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.arrow"])
def test_a_failed_export_leaves_the_old_file(cli, long_table, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    Path(name).write_text("old")
    assert name in cli("scan", "t", "-o", name, preexec_fn=limit, code=1)
    assert (Path(name).read_text(), sorted(os.listdir())) == ("old", [name, "t"])
