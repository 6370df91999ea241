"""Choosing a format, and converting between them."""

import json
import os
import signal
import time

import pytest

pytestmark = pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")


@pytest.mark.kinds("delta-mor")
@pytest.mark.parametrize(("format", "mode", "other"), [("delta", "mor", "hudi"), ("hudi", "cow", "delta")])
def test_each_format_has_its_own_default_mode_and_must_agree(cli, format, mode, other):
    cli.write("upsert", "id\n1\n", "--key", "id", "--format", format)
    assert (cli.info()["format"], cli.info()["mode"]) == (format, mode)
    assert cli.write("upsert", "id\n2\n", "--format", format)["inserted"] == 1
    assert f"whose format is {format}" in cli("upsert", "t", "-", "--format", other, stdin="id\n3\n", code=1)
    assert "already a table" in cli("create", "t", "--schema", "id int", "--format", other, code=1)


@pytest.mark.kinds("hudi-cow")
def test_a_hudi_table_is_named_for_its_folder(cli):
    cli.write("upsert", "id\n1\n", "--key", "id", table="lake/my-orders/")
    cli("sql", "lake", "-c", "create table items with (format = 'hudi') as select 1 as a")
    cli("convert", "lake/items", "lake/copy", "--format", "hudi")
    for folder, name in (("my-orders", "my_orders"), ("items", "items"), ("copy", "copy")):
        with open(f"lake/{folder}/.hoodie/hoodie.properties") as properties:
            assert f"hoodie.table.name={name}\n" in properties


@pytest.mark.parametrize("format", ["delta", "hudi"])
def test_convert_makes_a_table_that_goes_on_where_the_other_stood(cli, orders, format):
    cli.write("delete", "id,ts\n2,5\n")
    report = json.loads(cli("convert", "t", "u", "--format", format, "--mode", "mor", "--set", "owner=me", "--json"))
    assert report.pop("seconds") > 0
    assert report == {"rows": 1, "tombstones": 1, "widened": [], "left_behind": [], "source_version": 2, "version": 2}
    info = cli.info("u")
    assert (info["format"], info["mode"], info["properties"]["owner"]) == (format, "mor", "me")
    assert cli.write("upsert", "id,ts\n2,4\n", table="u")["stale"] == 1
    assert cli.rows(table="u") == cli.rows()
    assert "not empty" in cli("convert", "t", "u", "--format", format, code=1)
    assert "--format is required" in cli("convert", "t", "v", code=2)


@pytest.mark.kinds("delta-mor")
def test_convert_says_what_the_format_changed(cli):
    cli("create", "t", "--schema", "id smallint", "--key", "id", "--set", "delta.checkpointInterval=5")
    assert cli("convert", "t", "u", "--format", "hudi").startswith(
        "columns widened: id\nproperties left behind: delta.checkpointInterval\ncreated u from version 0: rows 0"
    )


@pytest.mark.kinds("delta-mor")
def test_convert_streams_more_than_memory_and_ctrl_c_leaves_nothing(cli):
    rows = "select hash(range)::text as id, md5(range::text) as v from range(600000)"
    cli("sql", ".", "-c", f"create table t partitioned by (p) with (key = id) as select *, v[1] as p from ({rows})")
    with cli.start("convert", "t", "u", "--format", "hudi", "--memory", 16) as process:
        while not os.path.exists("u") and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (1, b"lechwe: interrupted; no table was made\n")
    assert os.listdir() == ["t"]
    cli("convert", "t", "u", "--format", "hudi", "--memory", 16)
    assert len({cli("sql", ".", "-c", f"select count(*) as n, sum(hash(r)) as h from {name} r") for name in "tu"}) == 1
