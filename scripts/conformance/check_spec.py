"""scripts/spec: reports on the requirements, from the sources and any number of runs."""

from __future__ import annotations

import argparse
import textwrap
from collections import Counter
from pathlib import Path
from typing import Sequence

from . import ROOT
from .join import completed, run_problems, source_problems, status
from .page import Page
from .published import PAGE, objections, staleness
from .requirements import Requirement, read_requirements
from .results import Outcome, Run
from .sources import Declared, read_tests

_DETAIL_LINES = 40
_DETAIL_COLUMNS = 400


def _excerpt(detail: str) -> str:
    lines = [line[:_DETAIL_COLUMNS] for line in detail.strip().splitlines()]
    if len(lines) > _DETAIL_LINES:
        lines[_DETAIL_LINES // 2 : -_DETAIL_LINES // 2] = ["..."]
    return textwrap.indent("\n".join(lines), "    ")


def _print_run(requirements: Sequence[Requirement], tests: Sequence[Declared], run: Run) -> None:
    for result in run.having(Outcome.FAILED):
        print(f"FAILED {result.suite}: {result.name}", *(f"[{name}]" for name in result.ids))
        print(_excerpt(result.detail))
    left_out = Counter((result.suite, result.detail) for result in run.having(Outcome.NOT_RUN))
    for (suite, reason), count in left_out.items():
        print(f"not run: {count} in {suite} ({reason})")
    whole = completed(tests, run)
    counts = Counter(status(requirement, whole) for requirement in requirements)
    print(
        f"requirements on {run.backend}: {counts[Outcome.PASSED]} hold, "
        f"{counts[Outcome.FAILED]} do not, {counts[Outcome.NOT_RUN]} not run"
    )


def check(root: Path, runs: Sequence[Run], markdown: Path | None) -> int:
    """Prints a summary, and returns the number of failed tests and faults in the spec."""
    requirements, problems = read_requirements(root)
    tests = read_tests(root)
    problems += source_problems(requirements, tests)
    for run in runs:
        problems += run_problems(requirements, tests, run)
        _print_run(requirements, tests, run)
    for problem in problems:
        print(f"FAILED {problem}")
    if not runs:
        print(f"{len(requirements)} requirements and {len(tests)} tests, from the sources alone")
    if markdown:
        whole = [completed(tests, run) for run in runs]
        Page(root, markdown, requirements, tests, whole, problems).write()
    return len(problems) + sum(len(run.having(Outcome.FAILED)) for run in runs)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/spec",
        description="Joins the requirements in spec/ with the tests that cite them.",
    )
    parser.add_argument(
        "results", nargs="*", type=Path, help="a results.json from scripts/test for each backend"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--markdown", type=Path, metavar="FILE", help="write the page there, for any runs")
    add("--publish", action="store_true", help=f"write {PAGE}, for runs of these sources alone")
    add("--check-page", action="store_true", help=f"fail unless {PAGE} is of these sources")
    return parser


def main(arguments: Sequence[str], root: Path = ROOT) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        if options.check_page:
            if options.results:
                parser.error("--check-page takes no results")
            stale = staleness(root)
            print(stale or f"{PAGE} is of these sources")
            return 1 if stale else 0
        runs = [Run.load(path) for path in options.results]
        if options.publish:
            if refusals := list(objections(root, list(zip(options.results, runs)))):
                parser.error("\n  ".join([f"{PAGE} was not written:", *refusals]))
        elif not runs and (stale := staleness(root)):
            print(f"note: {stale}")
        return 1 if check(root, runs, root / PAGE if options.publish else options.markdown) else 0
    except (OSError, ValueError) as error:
        parser.error(str(error))
