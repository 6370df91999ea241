"""Builds the packages, and installs them as a user would: outside the clone, for the machine's own Python."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(sys.prefix).parent  # Holds the toolchain, and every other environment of ./dev.
USERS_PATH = os.pathsep.join(folder for folder in os.get_exec_path() if not Path(folder).is_relative_to(CACHE))
USERS_ENVIRONMENT = {**{name: value for name, value in os.environ.items() if name != "PYTHONPATH"}, "PATH": USERS_PATH}

# Covers folders with empty ones, for one command. It takes no root, but some kernels forbid it.
COVER = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'
TERMINFO = [folder for folder in ("/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo") if Path(folder).is_dir()]
HIDING = ["unshare", "--map-root-user", "--mount", "sh", "-c", COVER, "sh", ROOT, CACHE, *TERMINFO, "--"]


def run(*command, cwd=None, **variables):
    environment = USERS_ENVIRONMENT | variables
    done = subprocess.run(command, cwd=cwd, env=environment, input="", capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


class Environment:
    """A virtual environment, with nothing in it but what is installed."""

    def __init__(self, python, folder):
        run(python, "-m", "venv", "--without-pip", folder)
        self.bin = folder / "bin"
        self.python = self.bin / "python"

    def install(self, *arguments, **variables):
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        run(*pip, "install", "--no-compile", "--only-binary", ":all:", *arguments, **variables)
        return self


@pytest.fixture(scope="session")
def python():
    found = shutil.which("python3", path=USERS_PATH)
    if not found or run(found, "-c", "import sys; print(sys.version_info >= (3, 11))") != "True\n":
        pytest.skip("the machine has no Python 3.11 or later of its own")
    return found


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "dev", "package", "--output", folder)
    return folder


@pytest.fixture(scope="session")
def wheel(dist):
    (file,) = dist.glob("*.whl")
    return file


@pytest.fixture
def apart(tmp_path):
    """Runs a command with the clone and the toolchain out of reach, and checks that it looked for nothing in them."""
    hiding = HIDING if subprocess.run([*HIDING, "true"], capture_output=True).returncode == 0 else []
    log = tmp_path / "loaded"
    log.mkdir()

    def run_apart(*command, **variables):
        output = run(*hiding, "env", "LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={log}/log", *command, cwd=tmp_path, **variables)
        tried = [line for file in log.iterdir() for line in file.read_text().splitlines() if "trying file=" in line]
        assert any("libduckdb" in line for line in tried)
        assert [line for line in tried if f"={ROOT}/" in line or f"={CACHE}/" in line] == []
        return output

    return run_apart
