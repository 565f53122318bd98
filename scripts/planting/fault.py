"""A fault, and the copy of the sources that it is planted in."""

from __future__ import annotations

import contextlib
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator


@dataclass(frozen=True)
class Fault:
    name: str
    file: str
    old: str
    new: str
    suspects: str = ""
    """The test files to try first, each as SUITE/STEM."""

    def applies(self, root: Path) -> bool:
        path = root / self.file
        return path.is_file() and path.read_text(encoding="utf-8").count(self.old) == 1

    @contextlib.contextmanager
    def planted(self, root: Path) -> Iterator[None]:
        path = root / self.file
        sound = path.read_text(encoding="utf-8")
        try:
            path.write_text(sound.replace(self.old, self.new), encoding="utf-8")
            yield
        finally:
            path.write_text(sound, encoding="utf-8")


def mirror(root: Path, copy: Path) -> None:
    """Makes `copy` equal to the checkout, which also undoes a fault left by a run that was killed.
    Its builds, and the dates of the files that were already equal, are kept."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=root, text=True).split("\0")
    files = {Path(name) for name in names if (root / name).is_file()}
    for file in files:
        source, target = root / file, copy / file
        if not target.exists() or target.read_bytes() != source.read_bytes():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
    for path in list(copy.rglob("*")):
        file = path.relative_to(copy)
        if file.parts[0] != "build" and path.is_file() and file not in files:
            path.unlink()
