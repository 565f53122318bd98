#!/usr/bin/env python3
"""The Python package against CuPy on a GPU, and against PyAMG on the CPU.

    python_solves.py cupy SYSTEM...     products and solves
    python_solves.py pyamg SYSTEM...    solves

A system is a generator, whose b is ones, or a file NAME.npz from systems.py. All is in FP64, and a
solve goes from zero to 1e-8 with its set-up timed. The exit status is 1 if an answer is wrong or a
target is missed.
"""

import argparse
import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

import sharded

TOLERANCE = 1e-8
STRUCTURED = ("gen:poisson5:4000", "gen:poisson7:240", "gen:poisson27:150", "gen:fem3:72")
SMALL = ("gen:poisson5:30", "gen:poisson7:16", "gen:fem3:12", "gen:rmat:13", "gen:poisson7:64")


class System(NamedTuple):
    name: str
    A: Any
    b: NDArray[np.float64]
    modes: NDArray[np.float64] | None = None
    block_size: int = 1

    def is_solved_by(self, x: NDArray[np.float64]) -> bool:
        return bool(np.linalg.norm(self.b - self.A @ x) <= 2 * TOLERANCE * np.linalg.norm(self.b))


Solver = Callable[[System], tuple[float, NDArray[np.float64]]]


def load(source: str) -> System:
    if source.startswith("gen:"):
        A = sharded.csr_array(source, group=sharded.Group("cpu")).to_scipy()
        return System(source, A, np.ones(A.shape[0]))
    with np.load(source) as file:
        block = int(file["block"])
        modes = file["B"] if block > 1 else None
        return System(Path(source).stem, sp.load_npz(source), file["b"], modes, block)


def timed(call: Callable[[], Any], wait: Callable[[], object] = tuple) -> tuple[float, Any]:
    wait()
    start = time.perf_counter()
    result = call()
    wait()
    return time.perf_counter() - start, result


def solve_with_sharded(system: System, A: Any, b: Any, modes: Any) -> Any:  # noqa: ANN401
    return sharded.solve(A, b, B=modes, block_size=system.block_size).x


def compare_solves(sources: Sequence[str], ours: Solver, theirs: Solver, name: str) -> float:
    print(f"| system | rows | {name}, ms | sharded, ms | speedup |\n|---|--:|--:|--:|--:|")
    for solver in (ours, theirs):
        for wind in (0, 0.1):
            warm_up = load("gen:poisson5:200")
            solver(warm_up._replace(A=sp.csr_array(warm_up.A + wind * sp.tril(warm_up.A))))
    gains = []
    for system in map(load, sources):
        (our_time, x), (their_time, other) = ours(system), theirs(system)
        if not system.is_solved_by(x):
            sys.exit(f"{system.name} was not solved")
        mark = "" if system.is_solved_by(other) else " (not solved, and left out of the mean)"
        gains += [] if mark else [their_time / our_time]
        print(
            f"| {system.name} | {len(x):,} | {their_time * 1e3:,.0f}{mark} | "
            f"{our_time * 1e3:,.0f} | {their_time / our_time:.1f} |",
            flush=True,
        )
    return statistics.geometric_mean(gains)


def is_symmetric(system: System) -> bool:
    x = np.random.default_rng(0).random(len(system.b))
    return bool(np.allclose(system.A @ x, x @ system.A, rtol=1e-9, atol=1e-12 * system.A.max()))


class AgainstCupy:
    def __init__(self) -> None:
        self.cupy = importlib.import_module("cupy")
        self.sparse = importlib.import_module("cupyx.scipy.sparse")
        self.solvers = importlib.import_module("cupyx.scipy.sparse.linalg")
        self.wait = self.cupy.cuda.Device().synchronize

    def product_seconds(self, A: Any, x: Any) -> float:  # noqa: ANN401
        def repeat() -> None:
            for _ in range(50):
                A @ x

        return statistics.median(timed(repeat, self.wait)[0] for _ in range(7)) / 50

    def product_gains(self, sources: Sequence[str]) -> Iterator[float]:
        for system in map(load, sources):
            theirs = self.sparse.csr_matrix(system.A)
            ours, x = sharded.csr_array(theirs), self.cupy.random.random(len(system.b))
            if not self.cupy.allclose(ours @ x, theirs @ x):
                sys.exit(f"the product with {system.name} is wrong")
            their_time, our_time = (self.product_seconds(A, x) for A in (theirs, ours))
            print(
                f"| {system.name} | {their_time * 1e6:.0f} | {our_time * 1e6:.0f} | "
                f"{their_time / our_time:.2f} |",
                flush=True,
            )
            yield their_time / our_time

    def ours(self, system: System) -> tuple[float, NDArray[np.float64]]:
        A, b = self.sparse.csr_matrix(system.A), self.cupy.asarray(system.b)
        modes = None if system.modes is None else self.cupy.asarray(system.modes)
        seconds, x = timed(lambda: solve_with_sharded(system, A, b, modes), self.wait)
        return seconds, x.get()

    def theirs(self, system: System) -> tuple[float, NDArray[np.float64]]:
        A, b = self.sparse.csr_matrix(system.A), self.cupy.asarray(system.b)
        # Before CuPy 14 there is no BiCGSTAB.
        other = getattr(self.solvers, "bicgstab", self.solvers.gmres)
        method = self.solvers.cg if is_symmetric(system) else other

        def solve() -> Any:  # noqa: ANN401
            inverse = 1 / A.diagonal()
            jacobi = self.solvers.LinearOperator(A.shape, lambda r: inverse * r, dtype=A.dtype)
            return method(A, b, rtol=TOLERANCE, M=jacobi, maxiter=20_000)[0]

        seconds, x = timed(solve, self.wait)
        return seconds, x.get()

    def run(self, sources: Sequence[str]) -> list[tuple[str, float, float]]:
        print("| matrix | CuPy, µs | sharded, µs | speedup |\n|---|--:|--:|--:|")
        structured = statistics.geometric_mean(self.product_gains(STRUCTURED))
        small = min(self.product_gains(SMALL))
        print()
        return [
            ("products on the structured suite, geometric mean", structured, 1.5),
            ("products on small matrices, least", small, 1),
            ("solves, geometric mean", compare_solves(sources, self.ours, self.theirs, "CuPy"), 5),
        ]


def against_pyamg(sources: Sequence[str]) -> list[tuple[str, float, float]]:
    pyamg = importlib.import_module("pyamg")
    group = sharded.Group("cpu")

    def ours(system: System) -> tuple[float, NDArray[np.float64]]:
        return timed(
            lambda: solve_with_sharded(
                system, sharded.csr_array(system.A, group=group), system.b, system.modes
            )
        )

    def theirs(system: System) -> tuple[float, NDArray[np.float64]]:
        size, symmetric = system.block_size, is_symmetric(system)
        A = system.A.tobsr((size, size)) if size > 1 else system.A

        def solve() -> Any:  # noqa: ANN401
            levels = pyamg.smoothed_aggregation_solver(
                A, B=system.modes, symmetry="hermitian" if symmetric else "nonsymmetric"
            )
            method = "cg" if symmetric else "bicgstab"
            return levels.solve(system.b, tol=TOLERANCE, accel=method, maxiter=1000)

        return timed(solve)

    return [("solves, geometric mean", compare_solves(sources, ours, theirs, "PyAMG"), 3)]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("baseline", choices=["cupy", "pyamg"])
    parser.add_argument("systems", nargs="+", metavar="SYSTEM")
    options = parser.parse_args()
    run = AgainstCupy().run if options.baseline == "cupy" else against_pyamg
    figures = run(options.systems)
    print()
    for name, gain, target in figures:
        print(f"{name}: {gain:.2f}x, target {target}x{'' if gain >= target else ' MISSED'}")
    return int(any(gain < target for _, gain, target in figures))


if __name__ == "__main__":
    sys.exit(main())
