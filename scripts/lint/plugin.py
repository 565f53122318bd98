"""Builds own_code.cpp, the plugin that keeps clang-tidy's checks out of system headers."""

from __future__ import annotations

import os
import shlex
import subprocess
from pathlib import Path

from conformance import ROOT

from .flags import Unit

CHECK = "sharded-own-code"
HEADERS = Path("/usr/lib/llvm-19/include")
UNIT = Unit(Path(__file__).resolve().with_name("own_code.cpp"), ("-std=c++20", f"-isystem{HEADERS}"))


def build() -> Path:
    """The library to load, which is compiled again only if its source or LLVM has changed."""
    library = ROOT / "build" / "lint-plugin" / "own_code.so"
    # A package's files keep the time of its making; ctime tells when they were installed.
    changed = max(path.stat().st_ctime for path in (UNIT.file, HEADERS / "clang-tidy"))
    if not library.exists() or library.stat().st_mtime < changed:
        library.parent.mkdir(parents=True, exist_ok=True)
        compiler = shlex.split(os.environ.get("CXX", "c++"))
        flags = [*UNIT.flags, "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        subprocess.run([*compiler, *flags, UNIT.file, "-o", library], check=True)
    return library
