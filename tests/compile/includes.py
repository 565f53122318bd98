"""The project's #include lines, read from the text so that no #if hides one."""

import re
from pathlib import Path

from toolchain import PRIVATE, PUBLIC, ROOT


def public(name: str) -> str:
    """The file that a user gets by including <sharded/NAME.hpp>."""
    (file,) = (path for directory in PUBLIC for path in directory.glob(f"sharded/{name}.hpp"))
    return file.relative_to(ROOT).as_posix()


def spelling(file: str) -> str:
    """How a user names a public header."""
    path = ROOT / file
    return next(path.relative_to(base).as_posix() for base in PUBLIC if path.is_relative_to(base))


UMBRELLA = public("sharded")
CUDA_HEADER, CUSPARSE_HEADER, MPI_HEADER = VENDOR_HEADERS = [
    public(name) for name in ("cuda", "cusparse", "mpi")
]
LIBRARY = ("include", "src", "backends")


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
        searched += [*PRIVATE, ROOT]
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
