"""The rules that tie requirements to tests, in the sources and in a run."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Sequence

from .requirements import BACKENDS_OF_SCOPE, Requirement
from .results import Outcome, Result, Run
from .sources import MPI, PYTHON_SUITES, SIM_TAG, Declared


def source_problems(
    requirements: Sequence[Requirement], tests: Sequence[Declared]
) -> Iterator[str]:
    """Orphans in either direction. These need no run, so they cover `gpu` everywhere."""
    known = {requirement.id for requirement in requirements}
    for test in tests:
        if not test.ids:
            yield f"{test.where}: '{test.name}' cites no requirement"
        if test.excused:
            yield f"{test.where}: '{test.name}' is hidden or allowed to fail"
        if test.suite == MPI and test.tagged_sim != (test.backends == ("sim",)):
            yield f"{test.where}: '{test.name}' needs both {SIM_TAG} and tests/mpi/sim/, or neither"
        for name in sorted(set(test.ids) - known):
            yield f"{test.where}: '{test.name}' cites {name}, which spec/ does not define"
    for requirement in requirements:
        citing = [test for test in tests if requirement.id in test.ids]
        lead = f"{requirement.where}: {requirement.id} has no test"
        if not citing:
            yield lead
        elif requirement.scope == "compile":
            if not any(test.suite in PYTHON_SUITES for test in citing):
                yield f"{lead} in tests/compile/ or tests/scripts/"
        else:
            for backend in BACKENDS_OF_SCOPE[requirement.scope]:
                if not any(backend in test.backends for test in citing):
                    yield f"{lead} that runs on {backend}, yet its scope is {requirement.scope}"


def results_of(test: Declared, results: Sequence[Result]) -> list[Result]:
    """A template has one for each type, which Catch2 adds to the name."""
    return [
        result
        for result in results
        if (result.name == test.name or result.name.startswith(f"{test.name} - "))
        and (result.suite, set(result.ids)) == (test.suite, set(test.ids))
    ]


def unreported(tests: Sequence[Declared], run: Run) -> list[Declared]:
    return [t for t in tests if run.backend in t.backends and not results_of(t, run.results)]


def completed(tests: Sequence[Declared], run: Run) -> Run:
    """With a failure for each test that is due and has no result."""
    silent = [
        Result(test.suite, test.name, test.ids, Outcome.FAILED, "it has no result")
        for test in unreported(tests, run)
    ]
    return replace(run, results=run.results + silent)


def status(requirement: Requirement, run: Run) -> Outcome:
    """A requirement passes if some test of it passed, and none failed or was left out."""
    outcomes = {result.outcome for result in run.results if requirement.id in result.ids}
    if Outcome.FAILED in outcomes:
        return Outcome.FAILED
    if run.backend not in BACKENDS_OF_SCOPE[requirement.scope] or Outcome.NOT_RUN in outcomes:
        return Outcome.NOT_RUN
    return Outcome.PASSED if outcomes else Outcome.FAILED


def run_problems(
    requirements: Sequence[Requirement], tests: Sequence[Declared], run: Run
) -> Iterator[str]:
    """Where a run differs from the sources: a stale binary, a crash, a test compiled out."""
    reported = {name for result in run.results for name in result.ids}
    cited = {name for test in tests for name in test.ids}
    for requirement in requirements:
        due = run.backend in BACKENDS_OF_SCOPE[requirement.scope]
        if due and requirement.id in cited - reported:
            yield f"{requirement.where}: no test of {requirement.id} ran on {run.backend}"
    # What a crash kept from running needs no line of its own.
    broken = {result.suite for result in run.having(Outcome.FAILED)}
    for test in unreported(tests, run):
        if test.suite not in broken:
            yield f"{test.where}: '{test.name}' has no result on {run.backend}"
    known = cited | {requirement.id for requirement in requirements}
    untagged = {test.suite for test in tests if not test.ids}
    for result in run.having(Outcome.PASSED):
        if not result.ids and result.suite not in untagged:
            yield f"{result.suite}: '{result.name}' cites no requirement"
        for name in sorted(set(result.ids) - known):
            yield f"{result.suite}: '{result.name}' cites {name}, which spec/ does not define"
