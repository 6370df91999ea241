"""Packs what was built in a folder. ./dev package runs it, with the Python that the wheel is for."""

import argparse
import platform
import shutil
import subprocess
import tarfile
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyproject_metadata import StandardMetadata

from tools.package import binaries, licenses
from tools.package.wheel import write_wheel

ROOT = Path(__file__).resolve().parents[2]


def install(build: Path, toolchain: Path, folder: Path) -> None:
    subprocess.run(["cmake", "--install", build, "--prefix", folder], check=True, stdout=subprocess.DEVNULL)
    libraries = binaries.libraries_in(folder / "lib")
    for file in [*libraries, folder / "bin/lechwe", *folder.glob("python/lechwe/*.so")]:
        binaries.strip(file)
        binaries.forget_prefix(file, toolchain)
    for file in folder.glob("lib/terminfo/*/*"):
        binaries.forget_prefix(file, toolchain)
    licenses.gather(toolchain, libraries, folder / "share/licenses")
    shutil.copy(ROOT / "LICENSE", folder / "share/licenses")


def write_archive(installed: Path, name: str, output: Path) -> Path:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    path = output / f"{name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for part in ("bin", "include", "lib", "share"):
            archive.add(installed / part, f"{name}/{part}", filter=without_owner)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("toolchain", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--wheel-only", action="store_true")
    options = parser.parse_args()
    metadata = StandardMetadata.from_pyproject(tomllib.loads((ROOT / "pyproject.toml").read_text()), ROOT)
    options.output.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(dir=options.build) as scratch, ThreadPoolExecutor() as pool:
        installed = Path(scratch, "installed")
        install(options.build, options.toolchain, installed)
        packages = [pool.submit(write_wheel, installed, metadata, Path(scratch, "wheel"), options.output)]
        if not options.wheel_only:
            name = f"lechwe-{metadata.version}-linux-{platform.machine()}"
            packages.append(pool.submit(write_archive, installed, name, options.output))
        for package in packages:
            print(package.result())


if __name__ == "__main__":
    main()
