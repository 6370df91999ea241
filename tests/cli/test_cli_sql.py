import csv
import fcntl
import io
import json
import os
import pty
import select
import signal
import struct
import termios
from pathlib import Path

import pyarrow.parquet as pq
import pytest

ENDLESS = "select sum(hash(range)) from range(1000000000000000)"


def test_each_statement_prints_its_rows_and_writes_print_none(cli):
    text = "create temp table t (n int); insert into t values (1), (2); select sum(n) s from t; select ';' as x"
    assert cli("sql", "-c", text) == "s\n3\nx\n;\n"


@pytest.mark.kinds("delta-mor", "hudi-mor", "hudi-cow")
def test_sql_changes_the_tables_that_the_other_commands_see(cli, orders):
    cli("sql", ".", "-c", "update t set a = b || a where id = 2; delete from t where id = 1")
    assert cli.rows() == [(2, 1, "qp", "q")]
    assert "key" in cli("sql", ".", "-c", "insert into t (id, ts) values (2, 5)", code=1)


def test_statements_come_from_standard_input(cli):
    assert cli("sql", "--json", stdin="-- a note; of two parts\nselect\n 'a;\nb' as x;\nselect 2 y") == (
        '{"x":"a;\\nb"}\n{"y":2}\n'
    )


def test_a_piped_statement_runs_before_the_input_ends(cli):
    with cli.start("sql", "--json") as process:
        process.stdin.write(b"select 1 a;\n")
        process.stdin.flush()
        assert process.stdout.readline() == b'{"a":1}\n'


def test_the_first_failure_ends_the_run(cli):
    assert "nowhere" in cli("sql", "-c", "from nowhere; copy (select 1) to 'after.csv'", code=1)
    assert not Path("after.csv").exists()


def test_a_nul_does_not_cut_a_statement_short(cli):
    assert "NUL" in cli("sql", stdin=b"select 1\0 where false;\n", code=1)


def test_a_transaction_left_open_is_a_failure(cli):
    assert "rolled back" in cli("sql", "-c", "begin; select 1", code=1)


def test_rows_go_to_a_file_and_files_are_tables(cli):
    cli("sql", "-c", "select range as n from range(100000)", "-o", "n.parquet")
    assert pq.read_table("n.parquet")["n"].to_pylist() == list(range(100000))
    assert cli("sql", "-c", "select max(n) m from 'n.parquet'") == "m\n99999\n"


def test_a_query_that_fails_midway_leaves_no_file(cli):
    text = "select if(range < 900000, range, error('late')) from range(1000000)"
    assert "late" in cli("sql", "-c", text, "-o", "n.csv", code=1)
    assert os.listdir() == []


@pytest.mark.parametrize("settings", ["", "set arrow_large_buffer_size = true; set arrow_output_version = '1.5';"])
def test_every_type_prints_in_every_format(cli, settings):
    text = settings + "select *, 1::variant, 'POINT(1 2)'::geometry, null, '[1]'::json, (1, 2) from test_all_types()"
    objects = [json.loads(line) for line in cli("sql", "-c", text, "--json").splitlines()]
    header, *rows = csv.reader(io.StringIO(cli("sql", "-c", text)))
    assert [len(row) for row in objects + rows] == [len(header)] * 6
    assert len(cli("sql", "-c", text, "--output", "table").splitlines()) == 5


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("18446744073709551615", "ubigint"),
        ("-170141183460469231731687303715884105728", "hugeint"),
        ("1 year 2 months 1 day 100:00:00.500000", "interval"),
        ("-3 days", "interval"),
        ("00:00:00", "interval"),
        ("24:00:00", "time"),
        ("01:02:03.000000004", "time_ns"),
        ("2024-03-01 12:00:00.000000001", "timestamp_ns"),
        ("-infinity", "date"),
        ("infinity", "timestamptz"),
        ("b", "enum('a', 'b')"),
        ("0101", "bit"),
        ("[1]", "int[1]"),
        ("x", "union(n int, s text)"),
    ],
)
def test_a_value_prints_as_sql_reads_it(cli, text, kind):
    assert cli("sql", "-c", f"select '{text}'::{kind} as v") == f"v\n{text}\n"


def test_the_zone_is_utc_whatever_the_machine_has(cli):
    text = "select timestamptz '2024-03-01 12:00' t"
    assert cli("sql", "-c", text, env={**os.environ, "TZ": "Asia/Tokyo"}) == "t\n2024-03-01 12:00:00Z\n"


def test_a_plan_prints_as_a_drawing(cli):
    assert "┐\n│" in cli("sql", "-c", "explain select 1")


def test_ctrl_c_ends_a_run_with_a_message(cli):
    with cli.start("sql", "-c", f"select 1 as ready; {ENDLESS}") as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) in (1, -signal.SIGINT)  # The second, if it came between the statements.


class Shell:
    """The program on a pseudo-terminal of its own."""

    def __init__(self, cli, *words):
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 200, 0, 0))
        self.process = cli.start(
            "sql",
            *words,
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
            env={"HOME": os.getcwd(), "TERM": "vt100", "LC_ALL": "C"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(theirs)
        self.unread = b""
        self.type("", until="lechwe> ")

    def type(self, keys, until):
        """Gives what the terminal shows up to that text."""
        os.write(self.terminal, keys.encode())
        while until.encode() not in self.unread:
            assert select.select([self.terminal], [], [], 60)[0], self.unread
            self.unread += os.read(self.terminal, 65536).replace(b"\r", b"")
        shown, _, self.unread = self.unread.partition(until.encode())
        return shown.decode()

    def enter(self, keys, prompt="lechwe> "):
        return self.type(keys + "\n", until="\n" + prompt) + "\n"


@pytest.fixture
def start_shell(cli):
    shells = []

    def start(*words):
        shells.append(Shell(cli, *words))
        return shells[-1]

    yield start
    for shell in shells:
        shell.process.kill()
        shell.process.wait()
        os.close(shell.terminal)


def test_the_shell_takes_a_statement_over_several_lines_and_times_it(start_shell):
    shell = start_shell()
    shell.enter("select 6 * 7 as answer,", prompt="   ...> ")
    shown = shell.enter("length('né日') as letters;")
    assert "\nanswer  letters\n------  -------\n    42        3\n1 row, " in shown
    while termios.tcgetattr(shell.terminal)[3] & termios.ICANON:  # The prompt shows before the editor takes the keys.
        assert shell.process.poll() is None
    shell.type("\x04", until="\n")
    assert shell.process.wait(60) == 0


def test_the_shell_outlives_an_error_and_shows_an_open_transaction(start_shell):
    shell = start_shell()
    assert "syntax error" in shell.enter("selec 1;")
    shell.enter("begin;", prompt="lechwe*> ")
    shell.type(".quit\n", until="rolled back")
    assert shell.process.wait(60) == 0


def test_the_shell_edits_a_line_and_obeys_its_commands(start_shell):
    shell = start_shell()
    shell.enter(".output jsonl")
    shell.enter(".timer off")
    assert shell.enter("1 as n;\x01select ").endswith('\n{"n":1}\n')
    assert "no command '.nope'" in shell.enter(".nope")


@pytest.mark.parametrize("query", [ENDLESS, "from range(1000000000000000) where range = 1 or hash(range) = 1"])
def test_ctrl_c_cancels_the_query_and_not_the_shell(start_shell, query):
    shell = start_shell()
    shell.type(f"select 1; {query};\n", until="1 row, ")
    while b"lechwe> " not in shell.unread:  # One that comes between the statements is lost.
        os.write(shell.terminal, b"\x03")
        while select.select([shell.terminal], [], [], 0.5)[0]:
            shell.unread += os.read(shell.terminal, 65536)
    shell.type("select 6 * 7;\n", until="42\n")


def test_ctrl_c_at_the_prompt_drops_the_statement(start_shell):
    shell = start_shell()
    shell.enter("select 'unfinished", prompt="   ...> ")
    shell.type("more", until="more")
    while select.select([shell.terminal], [], [], 0.2)[0]:  # Until it waits for a key.
        os.read(shell.terminal, 65536)
    shell.type("\x03", until="lechwe> ")
    assert "42\n" in shell.enter("select 6 * 7;")


def test_tab_completes_keywords_tables_and_columns(start_shell):
    shell = start_shell(".")
    shell.enter("create table shipments as select 7 as weight_kg, 8 as weight_lb;")
    shell.type("SELE\t", until="CT")
    shell.type(" weig\t", until="ht")
    assert "weight_kg" in shell.type("_\t", until="weight_lb")
    shell.type("", until="SELECT weight_")
    shell.type("k\t", until="g")
    shell.type(" from shipm\t", until="ents")
    assert "weight_kg\n---------\n        7\n" in shell.enter(";")


def test_a_pasted_tab_stays_a_tab(start_shell):
    assert '"a\\tb"' in start_shell("--json").enter("select\t'a\tb';")


def test_history_is_private_and_outlasts_shells_that_run_together(start_shell):
    first, second = start_shell(), start_shell()
    first.enter("select 6 *", prompt="   ...> ")
    first.enter("7;")
    second.enter("select 'other';")
    assert Path(".lechwe_history").stat().st_mode & 0o777 == 0o600
    start_shell().type("\x10\x10\n", until="42\n")
