"""Divides the tests into jobs, which may run at the same time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from .mpi import COUNTS
from .sources import EXAMPLES, MPI, PYTHON_SUITES, Declared

# They start first.
SLOWEST = ("tests/compile/test_headers.py", "tests/property", "tests/sim")


@dataclass(frozen=True)
class Job:
    """Tests that one command runs."""

    name: str
    tests: Sequence[Declared]
    processes: int = 0  # How many mpirun starts, if the command is mpirun.


def _name_of(test: Declared) -> str:
    return test.file if test.suite in (EXAMPLES, *PYTHON_SUITES) else f"tests/{test.suite}"


def make_jobs(tests: Sequence[Declared]) -> list[Job]:
    groups: dict[str, list[Declared]] = {}
    for test in sorted(tests, key=lambda test: _name_of(test) not in SLOWEST):
        groups.setdefault(_name_of(test), []).append(test)
    jobs = []
    for name, group in groups.items():
        if group[0].suite == MPI:
            jobs += [Job(f"{name} -n {count}", group, count) for count in reversed(COUNTS)]
        else:
            jobs.append(Job(name, group))
    return jobs
