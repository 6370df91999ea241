"""The wheel, from ./dev package and from pip."""

import os
import re
import shutil
import zipfile
from pathlib import Path

import pytest

from .conftest import CACHE, ROOT, USERS_PATH, Environment, blocks, run


def pinned(file, name):
    return re.search(rf"\b{name}=+([\d.]+)", (ROOT / file).read_text())[1]


NEWEST = {name: pinned("requirements.txt", name) for name in ("pyarrow", "duckdb", "polars", "pandas", "deltalake")}
BUNDLED = NEWEST | {"pyarrow": pinned("environment.yml", "libarrow"), "duckdb": pinned("environment.yml", "libduckdb")}
OLDEST = {"pyarrow": "15.0.2", "duckdb": "1.0.0", "polars": "1.34.0", "pandas": "2.2.0"}


@pytest.fixture(scope="module")
def bare(python, wheel, tmp_path_factory):
    return Environment(python, tmp_path_factory.mktemp("bare")).install("--no-index", wheel)


@pytest.fixture(scope="module")
def libraries(python, tmp_path_factory):
    """Gives a folder with these versions, for PYTHONPATH."""
    installer = Environment(python, tmp_path_factory.mktemp("installer"))
    folders = {}

    def folder_with(versions):
        pins = tuple(f"{name}=={version}" for name, version in versions.items())
        if pins not in folders:
            folders[pins] = tmp_path_factory.mktemp("libraries")
            installer.install("--target", folders[pins], *pins)
        return folders[pins]

    return folder_with


def run_readme(environment, libraries, apart, folder):
    rows = (f"{n},2025-03-01 12:00:00,{n % 7},{'new' if n % 2 else 'paid'},{n * 3}.50,{n % 5}\n" for n in range(100))
    (folder / "orders.csv").write_text("id,updated_at,customer_id,status,amount,qty\n" + "".join(rows))
    variables = {"PATH": f"{environment.bin}:{USERS_PATH}", "PYTHONPATH": libraries(NEWEST)}
    commands = re.findall(r"^lechwe .*", "".join(blocks("README.md", "sh")), re.MULTILINE)
    output = "".join(apart("sh", "-c", command, **variables) for command in commands)
    assert "126.5" in output  # The amount of order 42.
    check = "assert lechwe.open('lake/items').get(1)['price'] == 13"
    apart("python", "-c", "".join([*blocks("README.md", "python"), check]), **variables)


def test_the_wheel_runs_the_readme(bare, libraries, apart, tmp_path):
    run_readme(bare, libraries, apart, tmp_path)


def test_pip_installs_from_git_with_no_compiler_at_hand(python, libraries, apart, tmp_path):
    repository = tmp_path / "repository"  # With what is not yet committed too.
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".git", "build", "build-*", "dist", ".*_cache"))
    for step in (["init"], ["add", "--all"], ["commit", "--message", "Everything"]):
        run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *step, cwd=repository)

    programs = tmp_path / "programs"
    programs.mkdir()
    for_building = re.compile(
        r"(.*-)?(gcc|g\+\+|cc|c\+\+|cpp|clang.*|as|ld.*|ar|nm|strip|objdump|c?make|ninja|patchelf)"
    )
    for program in (file for folder in USERS_PATH.split(":") for file in Path(folder).glob("*")):
        if not for_building.fullmatch(program.name) and not (programs / program.name).is_symlink():
            (programs / program.name).symlink_to(program)

    environment = Environment(python, tmp_path / "environment").install(f"git+{repository.as_uri()}", PATH=programs)
    run_readme(environment, libraries, apart, tmp_path)


def test_it_needs_no_other_package(bare, apart):
    script = "import lechwe; t = lechwe.create('t', 'n int', key='n'); t.insert({'n': 1}); print(t.scan().to_dicts())"
    assert apart(bare.python, "-c", script) == "[{'n': 1}]\n"


def test_the_command_is_the_program_itself_and_can_be_linked_to(bare, apart, tmp_path):
    assert (bare.bin / "lechwe").read_bytes()[:4] == b"\x7fELF"
    (tmp_path / "link").symlink_to(bare.bin / "lechwe")
    version = apart(bare.python, "-c", "import lechwe, importlib.metadata as m; print(m.version('lechwe'))")
    assert apart("./link", "--version") == f"lechwe {version}"


def test_the_shell_edits_lines_on_a_machine_that_describes_no_terminal(bare, apart):
    script = """
import os, pty, sys
typed = [b"select 2\\x1b[D4\\x05;\\n", b"\\x04"]  # With a step to the left, and then one to the end of the line.
child, terminal = pty.fork()
if child == 0:
    os.execv(sys.argv[1], [sys.argv[1], "sql"])
for keys in typed:
    shown = b""
    while not shown.endswith(b"lechwe> "):
        shown += os.read(terminal, 1)
    print(shown)
    os.write(terminal, keys)
os.wait()
"""
    output = apart(bare.python, "-c", script, bare.bin / "lechwe", TERM="tmux-256color", HOME=".")
    assert "42" in output and "dumb terminal" not in output


@pytest.mark.parametrize("scope", ["local", "global"])
@pytest.mark.parametrize("order", [1, -1], ids=["first", "last"])
@pytest.mark.parametrize("versions", [OLDEST, BUNDLED, NEWEST], ids=["oldest", "bundled", "newest"])
def test_it_shares_a_process_with_the_users_libraries(bare, libraries, apart, tmp_path, versions, order, scope):
    if versions is OLDEST and not any(bare.bin.glob("python3.1[12]")):
        pytest.skip("those versions have no wheels for this Python")
    script = shutil.copy(Path(__file__).with_name("neighbours.py"), tmp_path)
    modules = ["lechwe", "pyarrow", "duckdb", "polars", "pandas"][::order]
    output = apart(bare.python, script, scope, *modules, PYTHONPATH=libraries(versions))
    assert output.split() == [versions["pyarrow"], versions["duckdb"]]


def test_it_carries_its_licences_and_types_and_names_no_folder_of_the_build(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert [name for name in names if os.fsencode(CACHE) in archive.read(name)] == []
    licensed = {found[1] for name in names if (found := re.search(r"dist-info/licenses/([^/]+)", name))}
    assert licensed >= {"LICENSE", "BUNDLED", "libarrow", "libduckdb", "libstdcxx", "nanobind", "openssl"}
    assert {"lechwe/py.typed", "lechwe/_native.pyi"} <= set(names)
