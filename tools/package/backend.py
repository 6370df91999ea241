"""What pip calls to install from a clone (PEP 517). ./dev does the work, and fetches the compiler and the libraries."""

import os
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    if sys.platform != "linux" or sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit("Lechwe needs Linux, and a CPython that has the GIL")
    # pip's own PYTHONPATH hides every installed package, pip included, from the Pythons that ./dev starts.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    options = ["--python", sysconfig.get_python_version(), "--output", wheel_directory, "--wheel-only"]
    built = subprocess.run(["bash", ROOT / "dev", "package", *options], env=environment, stdout=subprocess.PIPE)
    if built.returncode != 0:
        sys.exit("./dev package failed: see above")
    return Path(os.fsdecode(built.stdout.strip())).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    name = f"lechwe-{version}"
    files = subprocess.run(["git", "ls-files"], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    with (
        tarfile.open(Path(sdist_directory, f"{name}.tar.gz"), "w:gz") as archive,
        tempfile.NamedTemporaryFile("w") as info,
    ):
        for file in files.splitlines():
            archive.add(ROOT / file, f"{name}/{file}")
        print(f"Metadata-Version: 2.2\nName: lechwe\nVersion: {version}", file=info, flush=True)
        archive.add(info.name, f"{name}/PKG-INFO")
    return f"{name}.tar.gz"
