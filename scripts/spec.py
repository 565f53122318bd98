#!/usr/bin/env python3
"""Joins the requirements in spec/ with the tests that cite them. See spec/README.md."""

import argparse
import html
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

ID = r"[A-Z][A-Z0-9]*-[0-9]+"
CITATION = re.compile(rf"\[({ID})\]")
NEED = re.compile(r"(?m)^Not run: (.*)")
# For each scope, patterns that must each match the path of one of a requirement's tests.
ON_SIM = r"(?!.*/(gpu|cuda|cpu|compile|driver)/)"
ON_CPU = r"(?!.*/(gpu|cuda|sim|compile|driver)/)"
ON_GPU = r"(?!.*/(sim|cpu|compile|driver)/)"
SCOPES = {
    "all": [ON_SIM, ON_CPU, ON_GPU],
    "sim": [ON_SIM],
    "cpu": [ON_CPU],
    "gpu": [ON_GPU],
    "compile": ["tests/compile/"],
    "driver": ["tests/driver/"],
}
SCOPES_OF_BACKEND = {"sim": ("all", "sim"), "cpu": ("all", "cpu"), "cuda": ("all", "gpu")}

Outcome = Literal["passed", "failed", "not run"]


class Requirement(NamedTuple):
    id: str
    scope: str
    sentence: str
    where: str


class Result(NamedTuple):
    name: str
    ids: frozenset[str]
    outcome: Outcome
    need: str  # What a test that was not run says that it lacks.


def read_requirements(root: Path) -> Iterator[Requirement]:
    """Each row of a table headed `id`, and any other row that starts with an id."""
    for page in sorted(root.glob("spec/*.md")):
        in_table = False
        for number, line in enumerate(page.read_text("utf-8").splitlines(), 1):
            cells = [cell.strip() for cell in line.strip("| ").split("|", 2)] + ["", ""]
            if not line.startswith("|") or cells[0] == "id":
                in_table = line.startswith("|")
            elif not re.fullmatch(":?-+:?", cells[0]) and (in_table or re.fullmatch(ID, cells[0])):
                yield Requirement(cells[0], cells[1], cells[2], f"spec/{page.name}:{number}")


def read_citations(root: Path) -> Iterator[tuple[str, str]]:
    """Each id that a file of tests cites, with that file."""
    patterns = ("tests/**/*", "python/tests/**/*", "examples/**/*")
    for path in sorted(path for pattern in patterns for path in root.glob(pattern)):
        file = path.relative_to(root).as_posix()
        if path.suffix in (".cpp", ".cu", ".py") and not file.startswith("tests/scripts/"):
            code = re.sub(r"(?m)^\s*(//|#)(?! Spec:).*", "", path.read_text("utf-8"))
            yield from ((name, file) for name in CITATION.findall(code))


def read_results(junit: Path) -> Iterator[Result]:
    for case in ElementTree.parse(junit).iter("testcase"):
        name = case.attrib["name"]
        outcome: Outcome = "passed" if case.get("status") == "run" else "failed"
        # CTest also calls it a skip when a test's program is missing.
        if case.find("skipped[@message='SKIP_RETURN_CODE=77']") is not None:
            outcome = "not run"
        need = ", ".join(sorted(set(NEED.findall(case.findtext("system-out", "")))))
        yield Result(name, frozenset(CITATION.findall(name)), outcome, need)


def source_faults(spec: Sequence[Requirement], root: Path) -> Iterator[str]:
    """These need no run, so they cover the requirements of a GPU on any machine."""
    citations = set(read_citations(root))
    rows = Counter(each.id for each in spec)
    for name, scope, sentence, where in spec:
        files = [file for cited, file in citations if cited == name]
        if not re.fullmatch(ID, name) or scope not in SCOPES or not sentence:
            yield f"{where}: a row needs an id such as ARR-3, a known scope and a sentence"
        elif rows[name] > 1:
            yield f"{where}: {name} is defined more than once"
        elif not all(any(re.match(path, file) for file in files) for path in SCOPES[scope]):
            yield f"{where}: {name} lacks a test for the scope {scope}"
    for name, file in sorted(citations):
        if name not in rows:
            yield f"{file} cites {name}, which spec/ does not define"


def run_faults(results: Sequence[Result]) -> Iterator[str]:
    if not any(result.outcome == "passed" for result in results):
        yield "no test passed"
    for name, ids, outcome, _ in results:
        if outcome == "failed":
            yield name
        elif re.search(r"\[!(mayfail|shouldfail)]", name):
            yield f"{name} is allowed to fail"
        elif not ids and not name.startswith("scripts/"):
            yield f"{name} cites no requirement"


def verdict(requirement: Requirement, results: Sequence[Result]) -> Outcome:
    """A requirement has passed only if all its tests in the run have."""
    outcomes = {result.outcome for result in results if requirement.id in result.ids}
    return "failed" if "failed" in outcomes else "passed" if outcomes == {"passed"} else "not run"


def title(result: Result) -> str:
    return f"{result.name}: {result.need}" if result.need else result.name


def page(spec: Sequence[Requirement], runs: dict[str, list[Result]]) -> str:
    rows = [["id", "scope", "requirement", *runs, "tests"], ["---"] * (len(runs) + 4)]
    for each in spec:
        names = {title(result) for run in runs.values() for result in run if each.id in result.ids}
        tests = "<br>".join(html.escape(name).replace("|", "&#124;") for name in sorted(names))
        rows.append([*each[:3], *(verdict(each, run) for run in runs.values()), tests])
    return "# Conformance\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main(arguments: Sequence[str], root: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("junit", nargs="*", type=Path, help="from ctest --output-junit, one for each run")
    add("--markdown", type=Path, metavar="FILE", help="write a table of the results there")
    add("--complete", choices=SCOPES_OF_BACKEND, help="fail unless each requirement was tried")
    options = parser.parse_args(arguments)
    try:
        runs = {str(path): list(read_results(path)) for path in options.junit}
    except (OSError, ElementTree.ParseError) as error:
        parser.error(str(error))

    spec = list(read_requirements(root))
    faults = list(source_faults(spec, root))
    due = [each for each in spec if each.scope in SCOPES_OF_BACKEND.get(options.complete, ())]
    for name, run in runs.items():
        faults += run_faults(run)
        tried = {cited for result in run for cited in result.ids}
        faults += [f"{each.id} did not run" for each in due if each.id not in tried]
        for result in run:
            if result.outcome == "not run":
                print(f"NOT RUN {title(result)}")
        count = Counter(verdict(each, run) for each in spec)
        print(
            f"{name}: {count['passed']} requirements hold, {count['failed']} do not, "
            f"{count['not run']} were not run"
        )
    if options.markdown:
        options.markdown.write_text(page(spec, runs), "utf-8")
    for fault in faults:
        print(f"FAILED {fault}")
    passed = sum(result.outcome == "passed" for run in runs.values() for result in run)
    print(f"{passed} passed, {len(faults)} failed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], Path(__file__).resolve().parents[1]))
