"""Names the sources by their contents, which works in a copy of the tree that has no git."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Dict, Iterator

Digests = Dict[str, str]

# What the tests are built from or run. One page of the manual is compiled into them.
PARTS = (
    "src",
    "backends",
    "spec",
    "tests",
    "examples",
    "bench",
    "scripts",
    "cmake",
    "CMakeLists.txt",
    "CMakePresets.json",
    "docs/operations.md",
)
_DIGITS = 16


def _files(path: Path) -> Iterator[Path]:
    if path.name.startswith(".") or path.name.endswith("~") or path.name == "__pycache__":
        return
    if path.is_dir():
        for inner in sorted(path.iterdir()):
            yield from _files(inner)
    elif path.is_file():
        yield path


def _digest(root: Path, part: str) -> str:
    whole = hashlib.sha256()
    for path in _files(root / part):
        whole.update(hashlib.sha256(path.read_bytes()).digest())
        whole.update(path.relative_to(root).as_posix().encode(errors="surrogateescape") + b"\0")
    return whole.hexdigest()[:_DIGITS]


def take_digests(root: Path) -> Digests:
    return {part: _digest(root, part) for part in PARTS}


def differing(one: Digests, other: Digests) -> str:
    """The parts that differ, for a message; empty if there is none."""
    return ", ".join(part for part in {**one, **other} if one.get(part) != other.get(part))
