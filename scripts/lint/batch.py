"""Several sources as one translation unit.

They are pasted together, not included, because the static analyzer and several checks look at
the main file alone.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from .flags import SOURCE_SUFFIXES, Unit

# Larger batches save little, and leave a core idle at the end.
MAX_FILES = 24


def _config_for(file: Path) -> Path:
    return next(config for parent in file.parents if (config := parent / ".clang-tidy").exists())


def _text_of(file: Path) -> str:
    def absolute(include: re.Match[str]) -> str:
        beside = file.parent / include[1]
        return f'#include "{beside}"' if beside.exists() else include[0]

    if file.suffix not in SOURCE_SUFFIXES:
        return f'#include "{file}"\n'
    text = re.sub(r'^#include "(.*?)"', absolute, file.read_text(encoding="utf-8"), flags=re.M)
    if file.suffix == ".cu":
        main = rf"int main_of_{file.stem}(\1  // NOLINT(misc-use-internal-linkage)"
        text = re.sub(r"^int main\((.*)", main, text, flags=re.M)
    # Any #undef makes readability-duplicate-include forget the includes before it.
    return f"{text}\n#undef SHARDED_END_OF_FILE\n"


@dataclass(frozen=True)
class Batch:
    config: Path
    flags: tuple[str, ...]
    files: tuple[Path, ...]

    def text(self) -> str:
        return "".join(map(_text_of, self.files))

    def locate(self, line: int) -> tuple[Path, int]:
        """The file and line that became `line` of the text."""
        for file in self.files[:-1]:
            length = _text_of(file).count("\n")
            if line <= length:
                return file, line
            line -= length
        return self.files[-1], line


def _is_program(file: Path) -> bool:
    return bool(re.search(r"^int main\(", file.read_text(encoding="utf-8"), re.MULTILINE))


def make_batches(units: Sequence[Unit]) -> list[Batch]:
    """Batches of neighbouring files with equal flags and rules, the slowest first."""
    groups: dict[tuple[Path, tuple[str, ...], Path | None], list[Path]] = {}
    for unit in sorted(units, key=lambda unit: unit.file):
        # Programs tend to define the same names. Those with CUDA code each have a namespace, as
        # reading CUB once for all of them saves a minute.
        alone = unit.file if _is_program(unit.file) and "-xcuda" not in unit.flags else None
        groups.setdefault((_config_for(unit.file), unit.flags, alone), []).append(unit.file)
    batches = []
    for (config, flags, _), files in groups.items():
        count = -(-len(files) // MAX_FILES)
        for i in range(count):
            part = files[len(files) * i // count : len(files) * (i + 1) // count]
            batches.append(Batch(config, flags, tuple(part)))
    return sorted(batches, key=lambda batch: ("-xcuda" not in batch.flags, -len(batch.text())))
