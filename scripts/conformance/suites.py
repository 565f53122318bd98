"""Runs the three kinds of suite: Catch2 programs, examples and Python files."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Sequence

from .catch_report import read_catch_report
from .options import Options
from .results import Outcome, Result, Run
from .sources import EXAMPLES, PYTHON_SUITES, Declared

_running: set[int] = set()


def _stop(group: int) -> None:
    try:
        os.killpg(group, signal.SIGKILL)
    except ProcessLookupError:
        pass


def stop_all() -> None:
    """Each program has its own process group, so an interrupt does not reach it by itself."""
    for group in list(_running):
        _stop(group)


def _execute(command: Sequence[str | Path], name: str, options: Options, **variables: str) -> str:
    """Returns nothing if the program succeeds, else how it ended and what it printed."""
    log = options.results / f"{name}.log"
    try:
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=options.root,
                env={**os.environ, **variables},
                start_new_session=True,
            )
    except OSError as error:
        return f"{command[0]} could not start: {error.strerror}"
    _running.add(process.pid)
    try:
        status = process.wait(options.time_limit)
        ending = f"exit status {status}" if status >= 0 else f"killed by signal {-status}"
    except subprocess.TimeoutExpired:
        _stop(process.pid)
        status, ending = process.wait(), f"stopped at the limit of {options.time_limit} s"
    _running.discard(process.pid)
    return f"{ending}\n{log.read_text(encoding='utf-8', errors='replace')}" if status else ""


def _with_ending(suite: str, name: str, results: list[Result], fault: str) -> list[Result]:
    """A program can fail outside its tests: before the first, or in a leak check after the last."""
    failed = [i for i, result in enumerate(results) if result.outcome is Outcome.FAILED]
    if fault and failed:
        last = results[failed[-1]]
        results[failed[-1]] = replace(last, detail=f"{last.detail}\n{name}: {fault}")
    elif fault or not results:
        results.append(Result(suite, name, (), Outcome.FAILED, fault or "it reported no test"))
    return results


def _run_catch(suite: str, options: Options) -> list[Result]:
    name = f"test_{suite}"
    report = options.results / f"{suite}.xml"
    report.unlink(missing_ok=True)
    command: list[str | Path] = [options.programs / name, "--backend", options.backend]
    command += ["--place-kind", options.place_kind, "--seed", str(options.seed)]
    command += ["--order", "decl", "--warn", "NoAssertions"]
    command += ["--reporter", "xml", "--out", report]
    fault = _execute(command, suite, options)
    return _with_ending(suite, name, read_catch_report(suite, report), fault)


def _lacks_cusparse(options: Options) -> bool:
    """Only the command's own word counts, so that a broken build excuses nothing."""
    command: list[str | Path] = [options.programs / "sharded", "info", "--backend", "sim", "--json"]
    try:
        info = subprocess.run(command, capture_output=True, check=True, timeout=options.time_limit)
        return "cusparse" not in json.loads(info.stdout)["engines"]
    except (OSError, subprocess.SubprocessError, ValueError, KeyError, TypeError):
        return False


def _compiled_out(tests: Sequence[Declared], options: Options) -> list[Result]:
    vendor = [test for test in tests if test.needs_cusparse]
    if not vendor or not _lacks_cusparse(options):
        return []
    reason = "needs the cuSPARSE engine"
    return [Result(test.suite, test.name, test.ids, Outcome.NOT_RUN, reason) for test in vendor]


def _run_example(test: Declared, options: Options) -> Result:
    fault = _execute(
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
    fault = _execute(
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


def job_of(test: Declared) -> str:
    """Tests with the same job run in one process."""
    return test.file if test.suite in (EXAMPLES, *PYTHON_SUITES) else f"tests/{test.suite}"


def run_job(tests: Sequence[Declared], options: Options) -> list[Result]:
    first = tests[0]
    if reason := _reason_to_leave_out(first, options):
        return [Result(test.suite, test.name, test.ids, Outcome.NOT_RUN, reason) for test in tests]
    if first.suite == EXAMPLES:
        return [_run_example(first, options)]
    if first.suite in PYTHON_SUITES:
        return _run_python(first.suite, options.root / first.file, options)
    return _run_catch(first.suite, options) + _compiled_out(tests, options)
