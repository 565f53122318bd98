"""scripts/spec: reports on the requirements, from the sources and any number of runs."""

from __future__ import annotations

import argparse
import textwrap
from collections import Counter
from pathlib import Path
from typing import Sequence

from . import ROOT
from .join import run_problems, source_problems, status
from .requirements import Requirement, read_requirements
from .results import Outcome, Run
from .sources import read_tests

_DETAIL_LINES = 40
_DETAIL_COLUMNS = 400


def _excerpt(detail: str) -> str:
    lines = [line[:_DETAIL_COLUMNS] for line in detail.strip().splitlines()]
    if len(lines) > _DETAIL_LINES:
        lines[_DETAIL_LINES // 2 : -_DETAIL_LINES // 2] = ["..."]
    return textwrap.indent("\n".join(lines), "    ")


def _print_run(requirements: Sequence[Requirement], run: Run) -> None:
    for result in run.having(Outcome.FAILED):
        print(f"FAILED {result.suite}: {result.name}", *(f"[{name}]" for name in result.ids))
        print(_excerpt(result.detail))
    left_out = Counter((result.suite, result.detail) for result in run.having(Outcome.NOT_RUN))
    for (suite, reason), count in left_out.items():
        print(f"not run: {count} in {suite} ({reason})")
    counts = Counter(status(requirement, run) for requirement in requirements)
    print(
        f"requirements on {run.backend}: {counts[Outcome.PASSED]} hold, "
        f"{counts[Outcome.FAILED]} do not, {counts[Outcome.NOT_RUN]} not run"
    )


def _markdown(requirements: Sequence[Requirement], runs: Sequence[Run]) -> str:
    heads = ["id", "scope", *(run.backend for run in runs), "requirement"]
    rows = [heads, ["---"] * len(heads)]
    for each in requirements:
        rows.append(
            [each.id, each.scope, *(status(each, run).value for run in runs), each.sentence]
        )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def check(root: Path, runs: Sequence[Run], markdown: Path | None) -> int:
    """Prints a summary, and returns the number of failed tests and faults in the spec."""
    requirements, problems = read_requirements(root)
    tests = read_tests(root)
    problems += source_problems(requirements, tests)
    for run in runs:
        problems += run_problems(requirements, tests, run)
        _print_run(requirements, run)
    for problem in problems:
        print(f"FAILED {problem}")
    if not runs:
        print(f"{len(requirements)} requirements and {len(tests)} tests, from the sources alone")
    if markdown:
        markdown.write_text(_markdown(requirements, runs), encoding="utf-8")
    return len(problems) + sum(len(run.having(Outcome.FAILED)) for run in runs)


def main(arguments: Sequence[str], root: Path = ROOT) -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/spec",
        description="Joins the requirements in spec/ with the tests that cite them.",
    )
    parser.add_argument(
        "results", nargs="*", type=Path, help="a results.json from scripts/test for each backend"
    )
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write the table there")
    options = parser.parse_args(arguments)
    try:
        runs = [Run.load(path) for path in options.results]
        return 1 if check(root, runs, options.markdown) else 0
    except (OSError, ValueError) as error:
        parser.error(str(error))
