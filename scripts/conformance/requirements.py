"""The requirement tables of spec/*.md."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

ID = re.compile(r"[A-Z][A-Z0-9]*-[0-9]+")
BACKENDS = ("sim", "cuda")
BACKENDS_OF_SCOPE = {"all": BACKENDS, "sim": ("sim",), "gpu": ("cuda",), "compile": BACKENDS}


@dataclass(frozen=True)
class Requirement:
    id: str
    scope: str
    sentence: str
    where: str

    @property
    def file(self) -> str:
        return self.where.rpartition(":")[0]


def ids_in(tags: str) -> tuple[str, ...]:
    """The ids among tags such as `[ARR-3][slow]`."""
    return tuple(tag for tag in re.findall(r"\[([^][]*)\]", tags) if ID.fullmatch(tag))


def _rows(page: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that is in a table headed `id`, or that starts with something like an id."""
    in_table = in_code = False
    for number, line in enumerate(page.read_text(encoding="utf-8").splitlines(), start=1):
        in_code ^= line.startswith("```")
        if in_code or not line.startswith("|"):
            in_table = False
            continue
        inner = re.sub(r"^\||\|$", "", line.rstrip())
        cells = [cell.strip() for cell in inner.split("|", maxsplit=2)]
        if cells[0].lower() == "id":
            in_table = True
        elif not re.fullmatch(r":?-+:?", cells[0]) and (in_table or ID.fullmatch(cells[0])):
            yield number, cells


def read_requirements(root: Path) -> tuple[list[Requirement], list[str]]:
    """The well-formed requirements, and what is wrong with the other rows."""
    found: dict[str, Requirement] = {}
    problems = []
    for page in sorted((root / "spec").glob("*.md")):
        for number, cells in _rows(page):
            where = f"spec/{page.name}:{number}"
            name, scope, sentence = (cells + ["", ""])[:3]
            if not ID.fullmatch(name):
                problems.append(f"{where}: '{name}' is not an id such as ARR-3")
            elif name in found:
                problems.append(f"{where}: {name} is already defined at {found[name].where}")
            elif scope not in BACKENDS_OF_SCOPE:
                scopes = ", ".join(BACKENDS_OF_SCOPE)
                problems.append(f"{where}: {name} has the scope '{scope}', not one of {scopes}")
            elif not sentence:
                problems.append(f"{where}: {name} has no sentence")
            else:
                found[name] = Requirement(name, scope, sentence, where)
    if not found:
        problems.append("spec/ has no requirement")
    return list(found.values()), problems
