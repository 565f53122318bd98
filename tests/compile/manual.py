"""The pages of the manual, and the blocks of code on them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from toolchain import ROOT

COMPILED = ("cpp", "cuda")
TUTORIALS = "docs/tutorials/"
_PLAIN = ("", "text")
_LANGUAGES = (*COMPILED, *_PLAIN, "cmake", "python", "sh", "json", "yaml", "mermaid")

# In a list or a quotation too, where each line has the margin of the first.
_FENCE = re.compile(r"(?P<margin>[ >]*(?:[-*+] +|\d+\. +)?)(?P<fence>`{3,}|~{3,})(?P<info>[^`]*)")
_GIVEN = re.compile(r"<!-- given: (.*) -->")
_LIKE_CODE = re.compile(r"^[ >]*#include\b|[\w)\]}];\s*(//.*)?$|\btarget_\w+\(", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    line: int  # Of the first line of its text.
    language: str
    text: str
    given: str = ""  # The parameters that a comment on the line above the fence declares for it.

    @property
    def where(self) -> str:
        return f"{self.page}:{self.line}"

    def is_excerpt_of(self, whole: str) -> bool:
        """Whether it is consecutive whole lines of that text, however they are indented."""
        part, lines = (
            "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"
            for text in (self.text, whole)
        )
        return bool(self.text.strip()) and part in lines


@dataclass(frozen=True)
class Page:
    name: str
    blocks: list[Block]
    prose: list[str]  # Every line, with those of the blocks blank.
    unclosed: int = 0  # The line of a fence that nothing closes.

    def faults(self) -> Iterator[str]:
        """Code that no check would see."""
        if self.unclosed:
            yield f"{self.name}:{self.unclosed}: the block is never closed"
        for block in self.blocks:
            if block.language not in _LANGUAGES:
                known = ", ".join(filter(None, _LANGUAGES))
                yield f"{block.where}: nothing checks '{block.language}'; use one of {known}"
            elif block.language in _PLAIN and _LIKE_CODE.search(block.text):
                yield f"{block.where}: this looks like code; mark it cpp, cuda or cmake"
        for number, line in enumerate(self.prose, start=1):
            if (re.match(r" {4}|\t", line) and _LIKE_CODE.search(line)) or line.startswith("<pre"):
                yield f"{self.name}:{number}: this looks like code; put it in a fenced block"


def parse_page(name: str, text: str) -> Page:
    lines = text.splitlines()
    blocks: list[Block] = []
    prose = list(lines)
    start = 0
    while start < len(lines):
        end = start
        if opening := _FENCE.fullmatch(lines[start]):
            closing = re.compile(rf"[ >]*{opening['fence']}+\s*")
            end = next((i for i in range(start + 1, len(lines)) if closing.fullmatch(lines[i])), 0)
            if not end:
                return Page(name, blocks, prose, unclosed=start + 1)
            margin = re.compile(rf"^[ >]{{0,{len(opening['margin'])}}}")
            body = "".join(f"{margin.sub('', line)}\n" for line in lines[start + 1 : end])
            given = "".join(_GIVEN.findall(lines[start - 1])) if start else ""
            blocks.append(Block(name, start + 2, opening["info"].strip(), body, given))
            prose[start : end + 1] = [""] * (end + 1 - start)
        start = end + 1
    return Page(name, blocks, prose)


def read_page(path: Path, root: Path = ROOT) -> Page:
    return parse_page(path.relative_to(root).as_posix(), path.read_text(encoding="utf-8"))


def read_manual(root: Path = ROOT) -> list[Page]:
    paths = [root / "README.md", *sorted(root.glob("docs/**/*.md"))]
    return [read_page(path, root) for path in paths]


def blocks_in(*languages: str) -> list[Block]:
    return [block for page in read_manual() for block in page.blocks if block.language in languages]
