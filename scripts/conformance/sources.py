"""The tests that the sources declare, whether or not this machine can run them."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from .requirements import BACKENDS, ids_in

EXAMPLES = "examples"
MPI = "mpi"
SIM_TAG = "[sim]"
PYTHON_SUITES = ("compile", "scripts")

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_RAW_STRING = r'R"(?P<fence>\w*)\(.*?\)(?P=fence)"'
_TOKEN = re.compile(rf"{_RAW_STRING}|{_STRING}|'(?:[^'\\\n]|\\.)'|//[^\n]*|/\*.*?\*/", re.DOTALL)
_CASE = re.compile(
    rf"^[ \t]*(?:\w*TEST_CASE\w*|SCENARIO\w*)\s*\([^\"]*"
    rf"(?P<name>(?:{_STRING}\s*)+)(?:,\s*(?P<tags>(?:{_STRING}\s*)+))?",
    re.MULTILINE,
)
# Catch2's tags that hide a test or forgive its failure.
_EXCUSE = re.compile(r"\[(\.[^]]*|!hide|!mayfail|!shouldfail)\]")
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if\w*|el\w+|endif)(.*)", re.MULTILINE)
_WITH_CUSPARSE = ("#if defined(SHARDED_HAS_CUSPARSE)", "#ifdef SHARDED_HAS_CUSPARSE")


@dataclass(frozen=True)
class Declared:
    suite: str
    name: str
    ids: tuple[str, ...]
    file: str
    line: int
    excused: bool = False
    conditions: tuple[str, ...] = ()  # The preprocessor's branches around it.
    tagged_sim: bool = False

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def needs_cusparse(self) -> bool:
        return any(condition in _WITH_CUSPARSE for condition in self.conditions)

    @property
    def needs_mpi(self) -> bool:
        return "/mpi/" in self.file

    @property
    def backends(self) -> tuple[str, ...]:
        """The backends whose run includes this test."""
        if self.suite == "sim" or self.file.startswith("tests/mpi/sim/"):
            return ("sim",)
        return ("cuda",) if self.suite == "gpu" or "/cuda/" in self.file else BACKENDS


def _without_comments(code: str) -> str:
    def blank(token: re.Match[str]) -> str:
        text = token.group()
        return "\n" * text.count("\n") if text[0] in "/R" else text

    return _TOKEN.sub(blank, code)


def _joined(literals: str | None) -> str:
    return "".join(literal[1:-1] for literal in re.findall(_STRING, literals or ""))


def _conditions(code_before: str) -> tuple[str, ...]:
    """The branches that are still open."""
    branches: list[str] = []
    for directive, condition in _CONDITIONAL.findall(code_before):
        line = f"#{directive} {condition.strip()}".strip()
        if directive.startswith("if"):
            branches.append(line)
        elif directive == "endif":
            del branches[-1:]
        elif branches:
            branches[-1] += f" ... {line}"
    return tuple(branches)


def _catch_cases(suite: str, file: str, text: str) -> Iterator[Declared]:
    code = _without_comments(text)
    for case in _CASE.finditer(code):
        tags = _joined(case["tags"])
        line = code.count("\n", 0, case.start()) + 1
        excused = _EXCUSE.search(tags) is not None
        branches = _conditions(code[: case.start()])
        name = re.sub(r"\\([\"'\\])", r"\1", _joined(case["name"])).strip()
        yield Declared(suite, name, ids_in(tags), file, line, excused, branches, SIM_TAG in tags)


def _python_cases(suite: str, file: str, text: str) -> Iterator[Declared]:
    for node in ast.walk(ast.parse(text, file)):
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            ids = ids_in(ast.get_docstring(node) or "")
            yield Declared(suite, node.name, ids, file, node.lineno)


def read_tests(root: Path) -> list[Declared]:
    """A Catch2 case cites ids as tags, a Python test in its docstring, and an example in a
    comment that starts `// Spec:`."""
    tests: list[Declared] = []
    for path in sorted(root.glob("tests/*/**/*")):
        file = path.relative_to(root).as_posix()
        suite = file.split("/")[1]
        if suite in PYTHON_SUITES:
            if path.match("test_*.py"):
                tests += _python_cases(suite, file, path.read_text(encoding="utf-8"))
        elif path.suffix in (".cpp", ".cu"):
            tests += _catch_cases(suite, file, path.read_text(encoding="utf-8"))
    for path in sorted(root.glob(f"{EXAMPLES}/*")):
        if path.suffix in (".cpp", ".cu"):
            tags = re.findall(r"^// Spec:.*", path.read_text(encoding="utf-8"), re.MULTILINE)
            ids = ids_in("".join(tags))
            tests.append(Declared(EXAMPLES, path.stem, ids, f"{EXAMPLES}/{path.name}", 1))
    return tests
