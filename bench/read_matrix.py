#!/usr/bin/env python3
"""Times the Matrix Market reader against SciPy, and checks that its cost grows linearly.

The exit status is 1 if a read fails or a target is missed. What cannot run here, for lack of SciPy,
memory or disk, is reported as not run.
"""

import argparse
import importlib.util
import json
import math
import os
import platform
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

RUNS = 3
MULTIPLES = (1, 3, 10)
SCIPY_LIMIT = 1.5
# The most that the cost of a nonzero may grow. Indices are a digit longer at ten times the size.
GROWTH_LIMIT = 1.25
# Bytes a nonzero that a file, and a read of it, are sure to stay under.
ROOM = 40

Row = dict[str, Any]


class NotRun(Exception):
    """This machine lacks what a workload needs."""


class Read(NamedTuple):
    seconds: float
    nonzeros: int
    peak_bytes: int


def read_once(program: str, file: Path) -> Read:
    with subprocess.Popen([program, file], stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise RuntimeError(f"the reader ended with status {child.returncode}")
    seconds, nonzeros = output.split()
    return Read(float(seconds), int(nonzeros), usage.ru_maxrss * 1024)


def write_matrix(program: str, file: Path, generator: str) -> None:
    file.unlink(missing_ok=True)
    if subprocess.call([program, file, generator]) != 0:
        raise RuntimeError(f"{generator} could not be written")


def random_matrix(nonzeros: int) -> str:
    return f"gen:random:{nonzeros // 16}"


def from_proc(file: str, field: str) -> str:
    found = re.search(rf"^{field}\s*:\s*(.*)", Path("/proc", file).read_text("utf-8"), re.MULTILINE)
    return found[1] if found else ""


def growth_rows(program: str, file: Path, nonzeros: int) -> Iterator[Row]:
    needed = ROOM * nonzeros * MULTIPLES[-1]
    memory = 1024 * int(from_proc("meminfo", "MemAvailable").removesuffix("kB") or 0)
    # The file has to stay in the page cache, or the disk would be timed.
    if memory < 2 * needed or shutil.disk_usage(file.parent).free < needed:
        raise NotRun(f"it needs {2 * needed / 1e9:.0f} GB of memory and {needed / 1e9:.0f} of disk")
    first = None
    for multiple in MULTIPLES:
        name = random_matrix(multiple * nonzeros)
        write_matrix(program, file, name)
        reads = [read_once(program, file) for _ in range(RUNS)]
        typical = Read(*map(statistics.median, zip(*reads, strict=True)))
        first = first or typical
        size = typical.nonzeros / first.nonzeros
        yield {
            "matrix": name,
            **typical._asdict(),
            "time_growth": typical.seconds / first.seconds / size,
            "memory_growth": typical.peak_bytes / first.peak_bytes / size,
        }


def shuffle_entries(file: Path) -> None:
    banner, size, *entries = file.read_bytes().splitlines(keepends=True)
    random.Random(1).shuffle(entries)
    with file.open("wb") as out:
        out.writelines([banner, size, *entries])


def against_scipy(program: str, file: Path) -> Row:
    import scipy.io

    ours, theirs = [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        matrix = scipy.io.mmread(file).tocsr()
        theirs.append(time.perf_counter() - start)
        read = read_once(program, file)
        if read.nonzeros != matrix.nnz:
            raise RuntimeError(f"read {read.nonzeros} nonzeros, and SciPy {matrix.nnz}")
        ours.append(read.seconds)
    seconds, scipy_seconds = statistics.median(ours), statistics.median(theirs)
    return {
        "nonzeros": matrix.nnz,
        "seconds": seconds,
        "scipy_seconds": scipy_seconds,
        "over_scipy": seconds / scipy_seconds,
    }


def scipy_version() -> str | None:
    return (
        importlib.import_module("scipy").__version__ if importlib.util.find_spec("scipy") else None
    )


def scipy_rows(program: str, file: Path, nonzeros: int) -> Iterator[Row]:
    if not scipy_version():
        raise NotRun("SciPy is not installed; 'pip install scipy' provides it")
    for name in (f"gen:poisson5:{math.isqrt(nonzeros // 5) + 1}", random_matrix(nonzeros)):
        write_matrix(program, file, name)
        yield {"matrix": name, **against_scipy(program, file)}
    shuffle_entries(file)
    yield {"matrix": name, "variant": "shuffled", **against_scipy(program, file)}


# Growth goes first: a child's peak of memory starts from this process's, which SciPy raises.
WORKLOADS: dict[str, tuple[Callable[[str, Path, int], Iterator[Row]], dict[str, float]]] = {
    "growth": (growth_rows, {"time_growth": GROWTH_LIMIT, "memory_growth": GROWTH_LIMIT}),
    "reader": (scipy_rows, {"over_scipy": SCIPY_LIMIT}),
}


def judge(rows: Sequence[Row], figure: str, limit: float) -> Row:
    value = max((row[figure] for row in rows if figure in row), default=None)
    if any("errors" in row for row in rows):
        verdict = "failed"
    elif value is None:
        verdict = "not run"
    else:
        verdict = "met" if value <= limit else "missed"
    goal = {"variant": "", "statistic": "maximum", "figure": figure, "limit": limit}
    return {**goal, "value": value, "verdict": verdict}


def run_workload(name: str, program: str, file: Path, nonzeros: int) -> tuple[list[Row], list[Row]]:
    """Its rows, and its targets with their verdicts."""
    measure, limits = WORKLOADS[name]
    rows: list[Row] = []
    excuse = {}
    try:
        for row in measure(program, file, nonzeros):
            rounded = {k: round(v, 4) if isinstance(v, float) else v for k, v in row.items()}
            rows.append({"workload": name, "variant": "", **rounded})
            print(name, *(f"{k} {v}" for k, v in rounded.items()), sep=", ", file=sys.stderr)
    except NotRun as reason:
        excuse = {"reason": str(reason)}
    except (OSError, RuntimeError, ValueError) as failure:
        print(f"ERROR in {name}: {failure}", file=sys.stderr)
        rows.append({"workload": name, "matrix": "", "variant": "", "errors": [str(failure)]})
    return rows, [{"workload": name, **judge(rows, *goal), **excuse} for goal in limits.items()]


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench/read_matrix.py", description=__doc__)
    parser.add_argument("program", help="the path of bench_read_matrix")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure there")
    parser.add_argument(
        "--nonzeros", type=int, default=10_000_000, metavar="N", help="of the smallest files"
    )
    options = parser.parse_args(arguments)
    if options.json and not options.json.parent.is_dir():
        parser.error(f"{options.json.parent} is not a directory")

    rows, targets = [], []
    with tempfile.TemporaryDirectory() as directory:
        for name in WORKLOADS:
            file = Path(directory, "matrix.mtx")
            measured, judged = run_workload(name, options.program, file, options.nonzeros)
            rows += measured
            targets += judged
    for each in targets:
        value = f"({each['reason']})" if "reason" in each else each["value"]
        title = f"{each['workload']}: maximum of {each['figure']}"
        print(f"{each['verdict']:9}{title} {value} (target {each['limit']})")
    if options.json:
        machine = {
            "cpu": from_proc("cpuinfo", "model name") or platform.machine(),
            "cores": len(os.sched_getaffinity(0)),
            "scipy": scipy_version(),
        }
        report = {"benchmark": "reader", "finished": True, "machine": machine}
        text = json.dumps({**report, "targets": targets, "rows": rows})
        options.json.write_text(text + "\n", encoding="utf-8")
    return int(any(each["verdict"] in ("missed", "failed") for each in targets))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
