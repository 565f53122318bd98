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
from .options import Options, parse_options
from .results import Outcome, Result, Run
from .sources import EXAMPLES, PYTHON_SUITES, Declared, read_tests
from .suites import job_of, run_job, stop_all

# They start first.
SLOWEST = ("tests/compile/test_headers.py", "tests/property", "tests/sim")


def _timed_job(tests: Sequence[Declared], options: Options) -> list[Result]:
    start = time.monotonic()
    results = run_job(tests, options)
    outcomes = [result.outcome for result in results]
    if ran := len(outcomes) - outcomes.count(Outcome.NOT_RUN):
        verdict = "FAILED" if Outcome.FAILED in outcomes else "ok"
        seconds = time.monotonic() - start
        sys.stdout.write(f"{job_of(tests[0]):40} {ran:4} run {seconds:7.1f} s  {verdict}\n")
        sys.stdout.flush()
    return results


def _run_all(tests: Sequence[Declared], options: Options) -> Run:
    jobs: dict[str, list[Declared]] = {}
    for test in sorted(tests, key=lambda test: job_of(test) not in SLOWEST):
        if options.backend in test.backends:
            jobs.setdefault(job_of(test), []).append(test)
    pool = ThreadPoolExecutor(options.jobs)
    try:
        batches = pool.map(lambda job: _timed_job(job, options), jobs.values())
        return Run(options.backend, [result for batch in batches for result in batch])
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop_all()


def _repeat_command(options: Options) -> str:
    kind = f" --place-kind {options.place_kind}" if options.backend == "cuda" else ""
    build = f"--prebuilt '{options.prebuilt}'" if options.prebuilt else f"--preset {options.preset}"
    return f"scripts/test {build} --backend {options.backend}{kind} --seed {options.seed}"


def main(arguments: Sequence[str], root: Path = ROOT) -> int:
    tests = read_tests(root)
    suites = {EXAMPLES, *PYTHON_SUITES, *(test.suite for test in tests)}
    options = parse_options(arguments, root, suites)
    if options.print_build:
        print(options.backend, "prebuilt" if options.prebuilt else options.preset or "")
        return 0
    options.results.mkdir(parents=True, exist_ok=True)
    run = _run_all(tests, options)
    run.save(options.results / "results.json")
    failed = check(root, [run], options.results / "spec.md")
    passed = len(run.having(Outcome.PASSED))
    if failed:
        print(f"Reports are in {options.results}. To repeat: {_repeat_command(options)}")
    print(f"{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
