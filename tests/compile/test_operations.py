"""The table of operations is complete."""

from __future__ import annotations

import re
import unittest

from public_names import FUNCTIONS, Name, declared, parse
from toolchain import ROOT, SOURCES

EVERYTHING = "#include <sharded/sharded.hpp>\n#include <sharded/cusparse.hpp>\n"


def operation(name: Name) -> str | None:
    """Operators are not listed. A constructor is, by its class, if it is given a group."""
    scope, _, own = name.spelling.rpartition("::")
    if name.kind not in FUNCTIONS or own.startswith("operator"):
        return None
    if own != scope.rpartition("::")[2]:
        return name.spelling
    return scope if any("place_group" in parameter for parameter in name.parameters) else None


def declared_in(source: str) -> set[str]:
    return set(filter(None, map(operation, declared(parse(source)))))


def without_a_group() -> set[str]:
    """These layers cannot include a group, so nothing in them can break a capture."""
    umbrella = (SOURCES / "sharded" / "sharded.hpp").read_text(encoding="utf-8")
    headers = re.findall(r"<sharded/(?:core|io)/\w+\.hpp>", umbrella)
    headers += [f"<sharded/seam/{path.name}>" for path in SOURCES.glob("sharded/seam/*.hpp")]
    headers += ["<sharded/kernels/atomic.hpp>", "<sharded/kernels/rounded.hpp>"]
    return declared_in("".join(f"#include {header}\n" for header in headers))


class Operations(unittest.TestCase):
    def test_the_table_names_every_public_function(self) -> None:
        """[CAP-15]"""
        page = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
        cells = re.findall(r"^\| (`[^|]*)\|", page, re.MULTILINE)
        listed = {name for cell in cells for name in re.findall(r"`([^`]+)`", cell)}
        planted = "namespace sharded { struct fresh { void call(); private: void hidden(); }; }"
        public = declared_in(EVERYTHING + planted) - without_a_group()
        self.assertEqual(public - listed, {"fresh::call"}, "add these to docs/operations.md")
        self.assertEqual(listed - public, set(), "these are not public functions")
