"""The archive for C++ programs."""

import platform
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from .conftest import USERS_PATH, blocks, run

TOOLS = Path(sys.base_prefix, "bin")
COMPILERS = {
    "the toolchain's": TOOLS / f"{platform.machine()}-conda-linux-gnu-g++",
    "the machine's": shutil.which("c++", path=USERS_PATH),
}


@pytest.fixture(scope="module")
def package(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    (file,) = dist.glob("*.tar.gz")
    with tarfile.open(file) as archive:
        archive.extractall(folder, filter="data")
    (unpacked,) = folder.iterdir()
    return unpacked


@pytest.mark.parametrize("whose", COMPILERS)
def test_the_program_in_the_docs_builds_and_runs(package, apart, tmp_path, whose):
    if not COMPILERS[whose]:
        pytest.skip("the machine has no compiler of its own")
    (tmp_path / "CMakeLists.txt").write_text(blocks("docs/cpp.md", "cmake")[0])
    (tmp_path / "main.cc").write_text(blocks("docs/cpp.md", "cpp")[0])
    options = [f"-DCMAKE_MAKE_PROGRAM={TOOLS}/ninja", f"-DCMAKE_CXX_COMPILER={COMPILERS[whose]}"]
    run(TOOLS / "cmake", "-GNinja", "-Bbuild", f"-DCMAKE_PREFIX_PATH={package}", *options, cwd=tmp_path)
    run(TOOLS / "cmake", "--build", "build", cwd=tmp_path)
    # The toolchain's compiler makes every program look in the toolchain.
    output = run("build/example", cwd=tmp_path) if whose == "the toolchain's" else apart("build/example")
    assert output == "2 inserted\npuku\n1 found\n2 counted\n"
    assert apart(package / "bin/lechwe", "get", "lake/items", "1") == "id,name\n1,kob\n"
