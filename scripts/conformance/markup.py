"""Writes GitHub's Markdown."""

from __future__ import annotations

import re
from typing import Iterable, Sequence

# With a backslash before `:`, `@` and the dot of `www.`, an address does not become a link.
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~$#!@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def text(words: str) -> str:
    """One line that shows `words` as they are, in a cell or after other text."""
    printable = "".join(letter if letter.isprintable() else " " for letter in words)
    return _SPECIAL.sub(r"\\\g<0>", " ".join(printable.split()))


def cell(markdown: str) -> str:
    """A bar would end the cell, even inside a code span."""
    return re.sub(r"(?<!\\)\|", r"\\|", markdown)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))
