"""Makes the wheel, whose libraries share a process with any other copy of Arrow, DuckDB or libstdc++.

Each bundled library gets a name of its own, and so does each of its symbols. The first alone, which is what auditwheel
does, is not enough: the dynamic linker prefers a symbol of any library that was loaded with RTLD_GLOBAL, and keeps one
copy of a GNU-unique symbol for the whole process. auditwheel also never bundles libstdc++, and puts a Python script
before a program. The price is that dlsym finds no symbol of ours by its old name.
"""

import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyproject_metadata import StandardMetadata

from tools.package import binaries

MARK = "lechwe"

# glibc ends a thread through the system's unwinder, and another copy cannot take part in that. The bundled libgcc
# only gives the arithmetic that an older one lacks.
SYSTEM_UNWINDER = "libgcc_s.so.1"
UNWINDER_SYMBOLS = "_Unwind_"

# From the folder of scripts to that of packages: in most installs, Fedora's, Debian's, and pip's --target.
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
PACKAGE_FOLDERS = (
    f"../lib/{PYTHON}/site-packages",
    f"../lib64/{PYTHON}/site-packages",
    f"../lib/{PYTHON}/dist-packages",
    "..",
)


def bundle(libraries: list[Path], package: Path, program: Path) -> str:
    """Copies the libraries into the package, and links its module and the program to them. Gives the oldest glibc."""
    sonames = {}
    searches = {program: [f"$ORIGIN/{folder}/lechwe/lib" for folder in PACKAGE_FOLDERS]}
    searches |= {module: ["$ORIGIN/lib"] for module in package.glob("*.so")}
    for library in libraries:
        soname = binaries.soname_of(library)
        sonames[soname] = soname.replace(".so", f"-{MARK}.so", 1)
        searches[Path(shutil.copy(library, package / "lib" / sonames[soname]))] = ["$ORIGIN"]

    links = [binaries.links_of(file) for file in searches]
    from_glibc = {pair for link in links for pair in link.from_glibc.items()}
    ours = {name for link in links for name in link.defined} - {name for name, _ in from_glibc}
    renamed = {name: f"{name}.{MARK}" for name in ours if not name.startswith("PyInit_")}
    all_but_unwinder = {old: new for old, new in renamed.items() if not old.startswith(UNWINDER_SYMBOLS)}

    def patch(file: Path) -> None:
        binaries.relink(file, sonames, searches[file])
        if file.name not in sonames.values():
            binaries.add_needed(file, SYSTEM_UNWINDER)
        # Last, since each edit leaves a copy of the file's names behind, and this one doubles them.
        binaries.rename_symbols(file, renamed if file.name == sonames[SYSTEM_UNWINDER] else all_but_unwinder)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(patch, searches))
    return max((version for _, version in from_glibc), key=lambda version: [*map(int, version.split("."))])


def write_wheel(installed: Path, metadata: StandardMetadata, scratch: Path, output: Path) -> Path:
    name = f"lechwe-{metadata.version}"
    package, scripts, info = scratch / "lechwe", scratch / f"{name}.data/scripts", scratch / f"{name}.dist-info"
    shutil.copytree(installed / "python/lechwe", package)
    shutil.copytree(installed / "lib/terminfo", package / "lib/terminfo")
    shutil.copytree(installed / "bin", scripts)
    shutil.copytree(installed / "share/licenses", info / "licenses")
    glibc = bundle(binaries.libraries_in(installed / "lib"), package, scripts / "lechwe")

    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tag = f"{python}-{python}-manylinux_{glibc.replace('.', '_')}_{platform.machine()}"
    (info / "METADATA").write_bytes(bytes(metadata.as_rfc822()))
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: lechwe\nRoot-Is-Purelib: false\nTag: {tag}\n")
    pack: list[str | Path] = [sys.executable, "-m", "wheel", "pack", scratch, "--dest-dir", output]
    subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)
    return output / f"{name}-{tag}.whl"
