"""Reads and edits programs and shared libraries, through binutils and patchelf."""

import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple


class Links(NamedTuple):
    """What the dynamic linker knows of a file."""

    defined: set[str]
    from_glibc: dict[str, str]  # The version of each symbol.


def _run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _binutils(tool: str) -> str:
    return f"{platform.machine()}-conda-linux-gnu-{tool}"


def libraries_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*.so*") if not file.is_symlink())


def soname_of(library: Path) -> str:
    return _run("patchelf", "--print-soname", library).strip()


def links_of(file: Path) -> Links:
    symbols = _run(_binutils("nm"), "--dynamic", "--portability", file)
    return Links(
        # The kind A is the name of a version, and U, v and w are symbols of other files.
        set(re.findall(r"^([^@ ]+)\S* [^AUvw]", symbols, re.MULTILINE)),
        dict(re.findall(r"^([^@ ]+)@GLIBC_([\d.]+) ", symbols, re.MULTILINE)),
    )


def strip(file: Path) -> None:
    _run(_binutils("strip"), "--strip-unneeded", file)


def forget_prefix(file: Path, prefix: Path) -> None:
    """Conda writes an environment's path into libraries that read data, such as OpenSSL and ncurses. They get /usr."""
    old = os.fsencode(prefix)
    file.write_bytes(file.read_bytes().replace(old, b"/usr".rjust(len(old), b"/")))


def rename_symbols(file: Path, names: Mapping[str, str]) -> None:
    with tempfile.NamedTemporaryFile("w") as listing:
        listing.writelines(f"{old} {new}\n" for old, new in names.items())
        listing.flush()
        _run("patchelf", "--rename-dynamic-symbols", listing.name, file)


def relink(file: Path, sonames: Mapping[str, str], folders: Iterable[str]) -> None:
    """Makes a file ask for libraries by their new `sonames`, and look for them in `folders` only."""
    _run("patchelf", *(word for pair in sonames.items() for word in ("--replace-needed", *pair)), file)
    named = ["--set-soname", file.name] if file.name in sonames.values() else []
    _run("patchelf", *named, "--set-rpath", ":".join(folders), file)


def add_needed(file: Path, soname: str) -> None:
    _run("patchelf", "--add-needed", soname, file)
