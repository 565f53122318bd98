"""The public functions of the library, from Clang's syntax tree of its umbrella headers."""

import json
import subprocess
from pathlib import Path
from typing import Iterator

FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}
TEMPLATES = {"FunctionTemplateDecl", "ClassTemplateDecl"}


def _documents(text: str) -> Iterator[dict]:
    decoder, at = json.JSONDecoder(), 0
    while (at := text.find("{", at)) >= 0:
        node, at = decoder.raw_decode(text, at)
        yield node


def _is_an_operation(node: dict) -> bool:
    """Copies, moves, default construction, comparisons and conversions are not listed."""
    if node.get("isImplicit") or node.get("explicitlyDeleted") or "parentDeclContextId" in node:
        return False
    if node["name"].startswith("operator"):
        return False
    if node["kind"] != "CXXConstructorDecl":
        return True
    # A constructor counts if it is given a group.
    return "place_group>" in node["type"]["qualType"] or "place_group &," in node["type"]["qualType"]


def _names(node: dict, scope: str) -> Iterator[str]:
    kind, name, inner = node.get("kind"), node.get("name", ""), node.get("inner", [])
    if kind == "NamespaceDecl" and name != "detail":
        inside = scope if node.get("isInline") or name == "sharded" else f"{scope}{name}::"
        for child in inner:
            yield from _names(child, inside)
    elif kind in TEMPLATES:
        pattern = next(child for child in inner if child["kind"] in FUNCTIONS | {"CXXRecordDecl"})
        if "parentDeclContextId" not in node:
            yield from _names(pattern, scope)
    elif kind == "CXXRecordDecl" and "parentDeclContextId" not in node:
        public = node.get("tagUsed") != "class"
        for child in inner:
            if child.get("kind") == "AccessSpecDecl":
                public = child["access"] == "public"
            elif public:
                yield from _names(child, f"{scope}{name}::")
    elif kind in FUNCTIONS and _is_an_operation(node):
        yield scope.removesuffix("::") if kind == "CXXConstructorDecl" else scope + name


def public_operations(clang: str, include: Path, source: str) -> set[str]:
    """Names such as `sum`, `sharded_array::slice` and, for a constructor, `sharded_csr`."""
    command = [clang, "-std=c++20", "-fsyntax-only", f"-I{include}", "-x", "c++", "-"]
    for flag in ("-ast-dump=json", "-ast-dump-filter=sharded"):
        command += ["-Xclang", flag]
    tree = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    roots = (node for node in _documents(tree) if node.get("name") == "sharded")
    return {name for root in roots for name in _names(root, "")}
