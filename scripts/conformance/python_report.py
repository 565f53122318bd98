"""Runs one unittest file and saves its results: python_report SUITE FILE BACKEND REPORT."""

from __future__ import annotations

import sys
import unittest
from pathlib import Path
from typing import Any, Callable, Iterator

from .requirements import ids_in
from .results import Outcome, Result, Run

# A test that is skipped for a reason that starts so is not run. Any other skip fails.
NEEDS = "needs "


def _cases(tests: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in tests:
        yield from _cases(test) if isinstance(test, unittest.TestSuite) else [test]


def _watch_assertions(case: unittest.TestCase) -> list[str]:
    """A list that gains an entry each time `case` asserts."""
    made: list[str] = []

    def watched(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            made.append(method.__name__)
            return method(*arguments, **options)

        return call

    for name in dir(unittest.TestCase):
        if name.startswith("assert"):
            setattr(case, name, watched(getattr(case, name)))
    return made


def verdict(case: unittest.TestCase) -> tuple[Outcome, str]:
    assertions = _watch_assertions(case)
    record = unittest.TestResult()
    unittest.TestSuite([case]).run(record)
    if faults := record.errors + record.failures + record.expectedFailures:
        return Outcome.FAILED, "\n".join(f"{part}\n{trace}" for part, trace in faults)
    for _, reason in record.skipped:
        if reason.startswith(NEEDS):
            return Outcome.NOT_RUN, reason
        return Outcome.FAILED, f"it was skipped ({reason}), and a skip is not a pass"
    return (Outcome.PASSED, "") if assertions else (Outcome.FAILED, "it made no assertion")


def main(suite: str, file: str, backend: str, report: str) -> None:
    path = Path(file)
    results = []
    for case in _cases(unittest.TestLoader().discover(str(path.parent), path.name)):
        ids = ids_in(case.shortDescription() or "")
        results.append(Result(suite, case.id().rpartition(".")[2], ids, *verdict(case)))
    Run(backend, results).save(Path(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
