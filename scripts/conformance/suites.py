"""Runs each kind of suite: Catch2 programs, alone or under mpirun, examples and Python files."""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path

from . import mpi
from .catch_report import read_catch_report
from .features import compiled_out
from .jobs import Job
from .options import Options
from .processes import execute
from .results import Outcome, Result, Run
from .sources import EXAMPLES, MPI, PYTHON_SUITES, SIM_TAG, Declared


def _with_ending(suite: str, name: str, results: list[Result], fault: str) -> list[Result]:
    """A program can fail outside its tests: before the first, or in a leak check after the last."""
    failed = [i for i, result in enumerate(results) if result.outcome is Outcome.FAILED]
    if fault and failed:
        last = results[failed[-1]]
        results[failed[-1]] = replace(last, detail=f"{last.detail}\n{name}: {fault}")
    elif fault or not results:
        results.append(Result(suite, name, (), Outcome.FAILED, fault or "it reported no test"))
    return results


def _catch_command(suite: str, report: Path, options: Options, *filters: str) -> list[str | Path]:
    report.unlink(missing_ok=True)
    command: list[str | Path] = [options.programs / f"test_{suite}", *filters]
    command += ["--backend", options.backend]
    command += ["--place-kind", options.place_kind, "--seed", str(options.seed)]
    command += ["--order", "decl", "--warn", "NoAssertions"]
    return [*command, "--reporter", "xml", "--out", report]


def _run_catch(suite: str, options: Options) -> list[Result]:
    report = options.results / f"{suite}.xml"
    with mpi.environment() as variables:  # A case may start mpirun.
        fault = execute(_catch_command(suite, report, options), suite, options, **variables)
    return _with_ending(suite, f"test_{suite}", read_catch_report(suite, report), fault)


def _run_ranks(count: int, options: Options) -> list[Result]:
    filters = [] if options.backend == "sim" else [f"~{SIM_TAG}"]
    reports = [options.results / f"{MPI}.{count}.{rank}.xml" for rank in range(count)]
    command = mpi.launch([_catch_command(MPI, report, options, *filters) for report in reports])
    with mpi.environment() as variables:
        fault = execute(command, f"{MPI}.{count}", options, **variables)
    results = mpi.across_ranks([read_catch_report(MPI, report) for report in reports])
    return _with_ending(MPI, f"mpirun -n {count} test_{MPI}", results, fault)


def _run_example(test: Declared, options: Options) -> Result:
    fault = execute(
        [options.programs / test.name],
        f"example.{test.name}",
        options,
        SHARDED_BACKEND=options.backend,
        SHARDED_SEED=str(options.seed),
    )
    return Result(EXAMPLES, test.name, test.ids, Outcome.FAILED if fault else Outcome.PASSED, fault)


def _run_python(suite: str, file: Path, options: Options) -> list[Result]:
    name = f"{suite}.{file.stem}"
    report = options.results / f"{name}.json"
    report.unlink(missing_ok=True)
    module = f"{__package__}.python_report"
    fault = execute(
        [sys.executable, "-m", module, suite, file, options.backend, report],
        name,
        options,
        PYTHONPATH=str(Path(__file__).parents[1]),
        SHARDED_BUILD_DIR=str(options.build),
    )
    return _with_ending(
        suite, file.name, Run.load(report).results if report.exists() else [], fault
    )


def _reason_to_leave_out(test: Declared, options: Options) -> str:
    if test.suite in options.skip:
        return "--skip"
    if options.prebuilt and test.suite in PYTHON_SUITES:
        return "needs a build"
    if options.prebuilt and test.suite == EXAMPLES and not (options.prebuilt / test.name).exists():
        return "not among the prebuilt programs"
    return ""


def run_job(job: Job, options: Options) -> list[Result]:
    first = job.tests[0]
    if reason := _reason_to_leave_out(first, options):
        return [
            Result(test.suite, test.name, test.ids, Outcome.NOT_RUN, reason) for test in job.tests
        ]
    if first.suite == EXAMPLES:
        return [_run_example(first, options)]
    if first.suite in PYTHON_SUITES:
        return _run_python(first.suite, options.root / first.file, options)
    absent = compiled_out(job.tests, options)
    if first.suite != MPI:
        return _run_catch(first.suite, options) + absent
    return absent if len(absent) == len(job.tests) else _run_ranks(job.processes, options) + absent
