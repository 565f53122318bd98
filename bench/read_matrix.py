#!/usr/bin/env python3
"""usage: bench/read_matrix.py BUILD/bin/bench_read_matrix

Times the Matrix Market reader against SciPy, which must be installed, on 10M nonzeros.
"""

from __future__ import annotations

import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import scipy.io

RUNS = 3


def shuffle_entries(file: Path) -> None:
    banner, size, *entries = file.read_bytes().splitlines(keepends=True)
    random.Random(1).shuffle(entries)
    with file.open("wb") as out:
        out.writelines([banner, size, *entries])


def time_both(program: str, file: Path) -> tuple[float, float]:
    start = time.perf_counter()
    matrix = scipy.io.mmread(file).tocsr()
    theirs = time.perf_counter() - start
    ours, nnz = subprocess.check_output([program, file]).split()
    if int(nnz) != matrix.nnz:
        sys.exit(f"{file}: read {int(nnz)} nonzeros, and SciPy {matrix.nnz}")
    return float(ours), theirs


def report(program: str, file: Path, title: str) -> None:
    runs = [time_both(program, file) for _ in range(RUNS)]
    ours, theirs = (statistics.median(times) for times in zip(*runs))
    print(f"| {title} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |", flush=True)


def main(program: str) -> None:
    print(f"| file | sharded, s | SciPy {scipy.__version__}, s | ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "matrix.mtx")
        for name in ("gen:poisson5:1415", "gen:random:625000"):
            subprocess.check_call([program, file, name])
            report(program, file, f"`{name}`")
        shuffle_entries(file)
        report(program, file, "the same, shuffled")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
