"""The project's #include lines, read from the text so that no #if hides one."""

from __future__ import annotations

import re
from pathlib import Path

from toolchain import ROOT

UMBRELLA = "src/sharded/sharded.hpp"
CUDA_HEADER = "src/sharded/cuda.hpp"
CUSPARSE_HEADER = "src/sharded/cusparse.hpp"
MPI_HEADER = "src/sharded/mpi.hpp"
VENDOR_HEADERS = (CUDA_HEADER, CUSPARSE_HEADER, MPI_HEADER)


def code_under(*directories: str) -> list[str]:
    files = (path for directory in directories for path in (ROOT / directory).rglob("*"))
    code = (path for path in files if path.suffix in (".cpp", ".hpp", ".cu", ".cuh"))
    return sorted(path.relative_to(ROOT).as_posix() for path in code)


def included_by(file: str) -> list[str]:
    """The project's files that `file` includes. Paths are relative to the project's root."""
    path = ROOT / file
    found = []
    text = path.read_text(encoding="utf-8")
    for bracket, name in re.findall(r'^\s*#\s*include\s*([<"])(.*?)[>"]', text, re.MULTILINE):
        searched: list[Path] = [path.parent] if bracket == '"' else []
        searched += [ROOT / "src", ROOT / "backends", ROOT]
        hits = [(base / name).resolve() for base in searched if (base / name).is_file()]
        found += [hit.relative_to(ROOT).as_posix() for hit in hits[:1]]
    return found


def reached_from(*files: str) -> set[str]:
    reached, pending = set(), list(files)
    while pending:
        if (file := pending.pop()) not in reached:
            reached.add(file)
            pending += included_by(file)
    return reached


def unconditionally_reached(file: str) -> set[str]:
    """What a host compiler reaches: the files of cuda/ directories are included only under nvcc."""
    reached, pending = set(), [file]
    while pending:
        if (file := pending.pop()) not in reached and "/cuda/" not in file:
            reached.add(file)
            pending += included_by(file)
    return reached
