"""The part of scripts/test that follows the build."""

from __future__ import annotations

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Sequence

from . import ROOT
from .check_spec import check
from .features import behind_conditions
from .jobs import Job, make_jobs
from .mpi import across_counts
from .options import Options, parse_options
from .processes import stop_all
from .results import Outcome, Result, Run
from .setting import note_sources_before_build, recheck_sources, take_setting
from .sources import EXAMPLES, PYTHON_SUITES, Declared, read_tests
from .suites import run_job


def _timed_job(job: Job, options: Options) -> list[Result]:
    start = time.monotonic()
    results = run_job(job, options)
    outcomes = [result.outcome for result in results]
    if ran := len(outcomes) - outcomes.count(Outcome.NOT_RUN):
        verdict = "FAILED" if Outcome.FAILED in outcomes else "ok"
        seconds = time.monotonic() - start
        sys.stdout.write(f"{job.name:40} {ran:4} run {seconds:7.1f} s  {verdict}\n")
        sys.stdout.flush()
    return results


def _run_all(tests: Sequence[Declared], options: Options) -> list[Result]:
    due = [test for test in tests if options.backend in test.backends]
    jobs = make_jobs(due)
    pool = ThreadPoolExecutor(options.jobs)
    try:
        done = list(zip(jobs, pool.map(lambda job: _timed_job(job, options), jobs)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop_all()
    results = [result for job, batch in done if not job.processes for result in batch]
    results += across_counts({job.processes: batch for job, batch in done if job.processes})
    return results + behind_conditions(due, results)


def main(arguments: Sequence[str], root: Path = ROOT) -> int:
    tests = read_tests(root)
    suites = {EXAMPLES, *PYTHON_SUITES, *(test.suite for test in tests)}
    options = parse_options(arguments, root, suites)
    if options.print_build:
        preset = "prebuilt" if options.prebuilt else options.preset or ""
        note_sources_before_build(options)
        print(options.backend, "yes" if options.mpi else "no", preset)
        return 0
    options.results.mkdir(parents=True, exist_ok=True)
    setting = take_setting(options)
    results = _run_all(tests, options)
    run = Run(options.backend, results, recheck_sources(setting, root))
    run.save(options.results / "results.json")
    failed = check(root, [run], options.results / "spec.md")
    passed = len(run.having(Outcome.PASSED))
    if failed:
        print(f"Reports are in {options.results}. To repeat: {options.command()}")
    print(f"{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
