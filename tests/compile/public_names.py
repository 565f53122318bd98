"""The public names that some code declares and uses, from Clang's syntax tree."""

from __future__ import annotations

import sys
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from toolchain import SOURCES

# The bindings are plain Python, so Debian's copy serves an interpreter that is not Debian's too.
sys.path.append("/usr/lib/python3/dist-packages")
try:
    from clang import cindex
except ImportError:
    cindex = None

CLASSES = {"CLASS_DECL", "STRUCT_DECL", "CLASS_TEMPLATE"}
FUNCTIONS = {"FUNCTION_DECL", "FUNCTION_TEMPLATE", "CXX_METHOD", "CONSTRUCTOR", "CONVERSION_FUNCTION"}
OTHERS = {
    "CONCEPT_DECL",
    "ENUM_CONSTANT_DECL",
    "ENUM_DECL",
    "FIELD_DECL",
    "TYPE_ALIAS_DECL",
    "TYPE_ALIAS_TEMPLATE_DECL",
    "TYPEDEF_DECL",
    "USING_DECLARATION",
    "VAR_DECL",
}
MAIN = "main.cpp"


@dataclass(frozen=True)
class Name:
    """One declaration. Each overload is a name of its own."""

    spelling: str  # Such as `sum`, `sharded_array::slice` and `sharded_csr::sharded_csr`.
    kind: str
    file: Path
    line: int
    column: int
    parameters: tuple[str, ...] = ()  # The types, less a trailing source location.
    required: int = 0  # How many of them have no default.

    def __str__(self) -> str:
        return f"{self.spelling} ({self.file.name}:{self.line})"


def parse(code: str, *flags: str) -> cindex.Cursor:
    """It leaves the calling test not run where there are no bindings."""
    if cindex is None:
        raise unittest.SkipTest("needs python3-clang-19")
    arguments = ["-std=c++20", f"-I{SOURCES}", *flags]
    unit = cindex.Index.create().parse(MAIN, arguments, [(MAIN, code)])
    if errors := [str(each) for each in unit.diagnostics if each.severity >= each.Error]:
        raise AssertionError("\n".join(errors))
    return unit.cursor


def _position(node: cindex.Cursor) -> tuple[Path, int, int]:
    """An instance of a template lies where the template does."""
    at = node.canonical.location
    return Path(str(at.file)), at.line, at.column


def _is_ours(node: cindex.Cursor) -> bool:
    return node.kind.name == "NAMESPACE" and node.spelling == "sharded"


def _name(node: cindex.Cursor, scope: str) -> Name:
    spelling = node.spelling if node.spelling.startswith("operator") else node.spelling.split("<")[0]
    given = [child for child in node.get_children() if child.kind.name == "PARM_DECL"]
    if node.kind.name not in FUNCTIONS:
        given = []
    given = [p for p in given if "source_location" not in p.type.get_canonical().spelling]
    required = sum(all(token.spelling != "=" for token in p.get_tokens()) for p in given)
    types = tuple(p.type.spelling for p in given)
    return Name(scope + spelling, node.kind.name, *_position(node), types, required)


def _is_deleted(node: cindex.Cursor) -> bool:
    """Clang does not tell this of a template, whose extent ends before the `= delete`."""
    if node.kind.name != "FUNCTION_TEMPLATE" or node.extent.end.file.name == MAIN:
        return node.availability.name == "NOT_AVAILABLE"
    text = Path(node.extent.end.file.name).read_bytes()
    return text[node.extent.end.offset :].lstrip().startswith(b"= delete")


def _is_special(node: cindex.Cursor) -> bool:
    """Copies and moves have no name to use, and what is deleted cannot be used."""
    return (
        node.is_copy_constructor()
        or node.is_move_constructor()
        or node.spelling == "operator="
        or _is_deleted(node)
    )


def _declared(parent: cindex.Cursor, scope: str) -> Iterator[Name]:
    for node in parent.get_children():
        kind = node.kind.name
        if kind == "NAMESPACE":
            if node.spelling != "detail":
                is_inline = next(node.get_tokens()).spelling == "inline"
                yield from _declared(node, scope if is_inline else f"{scope}{node.spelling}::")
        elif kind == "FRIEND_DECL":
            # A friend that is declared here alone is public, whichever section it is in.
            for friend in node.get_children():
                if friend.kind.name in FUNCTIONS and friend.canonical == friend:
                    yield _name(friend, scope)
        elif node.access_specifier.name in ("PRIVATE", "PROTECTED"):
            continue
        elif kind in CLASSES | FUNCTIONS | OTHERS and node.semantic_parent.spelling != "detail":
            if kind in CLASSES:
                is_instance = kind != "CLASS_TEMPLATE" and node.type.get_num_template_arguments() > 0
                if is_instance or not node.is_definition():
                    continue
            if kind not in FUNCTIONS or not _is_special(node):
                yield _name(node, scope)
            if kind in CLASSES or kind == "ENUM_DECL":
                yield from _declared(node, f"{scope}{node.spelling}::")


def declared(root: cindex.Cursor) -> set[Name]:
    """What lies in `sharded`, outside `detail`, and is not private or protected."""
    return {name for node in root.get_children() if _is_ours(node) for name in _declared(node, "")}


def unused(root: cindex.Cursor, names: set[Name], namespace: str) -> list[str]:
    """Those that the code in `namespace` does not use.

    A function with default arguments must be called both with none of them and with all.
    """
    counts: dict[tuple[Path, int, int], set[int]] = {}
    members = set()
    callers = (node for node in root.get_children() if node.spelling == namespace)
    for node in (node for caller in callers for node in caller.walk_preorder()):
        if (target := node.referenced) is None:
            continue
        seen = counts.setdefault(_position(target), set())
        if node.kind.name == "CALL_EXPR":
            seen.add(sum(given.extent.start.file is not None for given in node.get_arguments()))
        elif node.kind.name == "MEMBER_REF_EXPR":
            # Clang looks through a using-declaration, so its use is told by the object's class.
            classes = (part.type.get_declaration().spelling for part in node.walk_preorder())
            members |= {f"{of}::{node.spelling}" for of in classes}

    missing = []
    for name in names:
        seen = counts.get((name.file, name.line, name.column))
        if name.kind == "USING_DECLARATION" and name.spelling in members:
            continue
        if seen is None:
            missing.append(str(name))
        elif name.required < len(name.parameters):
            absent = {name.required, len(name.parameters)} - seen
            missing += [f"{name} with {count} arguments" for count in absent]
    return sorted(missing)
