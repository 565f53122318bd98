"""SciPy's iterative solvers, with its signatures, run on the GPU or on all cores.

A and M may be anything that `csr_array` takes, a `LinearOperator` or a `sharded.amg`. x is the same
kind of array as b. Each function returns `(x, info)`, where info is

- 0 if `|b - A x| <= max(rtol * |b|, atol)`, with the residual recomputed from x;
- above 0 if that was not reached: `maxiter`, or the iterations if rounding ended them sooner;
- below 0 after a breakdown, such as an indefinite matrix in `cg`, or a NaN.

As in SciPy, there is no preconditioner by default. `sharded.solve` chooses one, and is often many
times faster.
"""

import dataclasses
import itertools
import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import scipy.sparse

from sharded import _core
from sharded._arrays import Array, to_numpy
from sharded._matrix import csr_array
from sharded._multigrid import checked_count
from sharded._sources import Matrix
from sharded._system import Function, Settings, System, function_of

__all__ = ["bicgstab", "cg", "gmres", "minres"]

_Callback = Callable[[Any], object]
_Report = Callable[[float, Array | None], None]
_BREAKDOWNS = {"rho_breakdown": -10, "alpha_breakdown": -11, "omega_breakdown": -11}


def cg(
    A: Matrix,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Matrix = None,
    callback: _Callback | None = None,
) -> tuple[Array, int]:
    """Conjugate gradients, for a symmetric definite A. See `scipy.sparse.linalg.cg`."""
    system = _system(A, M, b)
    limit = 10 * system.total_rows if maxiter is None else maxiter
    return _run(system, x0, Settings(_core.Method.cg, rtol, atol, limit), _each_x(callback))


def bicgstab(
    A: Matrix,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Matrix = None,
    callback: _Callback | None = None,
) -> tuple[Array, int]:
    """BiCGSTAB, for any square A. See `scipy.sparse.linalg.bicgstab`."""
    system = _system(A, M, b)
    limit = 10 * system.total_rows if maxiter is None else maxiter
    return _run(system, x0, Settings(_core.Method.bicgstab, rtol, atol, limit), _each_x(callback))


def minres(
    A: Matrix,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: Matrix = None,
    callback: _Callback | None = None,
    show: bool = False,
    check: bool = False,
) -> tuple[Array, int]:
    """MINRES, for `(A - shift I) x = b` with a symmetric A. See `scipy.sparse.linalg.minres`.

    `rtol` is on the relative residual, as in the other solvers. SciPy's own test is looser.
    """
    system = _system(A, M, b)
    if system.processes is not None and (check or shift != 0):
        raise ValueError("check and shift work within one process; subtract the shift from A")
    if check:
        _check_symmetry(system, system.A, "non-symmetric matrix")
        if not isinstance(system.M, _core.Preconditioner):
            _check_symmetry(system, system.M, "non-symmetric preconditioner")
    if shift != 0:
        system.A = _shifted(system, shift)
    limit = 5 * system.total_rows if maxiter is None else int(maxiter)
    report = _each_x(callback)
    if show:
        print(f"minres: {system.total_rows} rows, shift {shift:g}, rtol {rtol:g}, maxiter {limit}")
        report = _shown(report)
    return _run(system, x0, Settings(_core.Method.minres, rtol, 0, limit), report)


def gmres(
    A: Matrix,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Matrix = None,
    callback: _Callback | None = None,
    callback_type: Literal["x", "pr_norm", "legacy"] | None = None,
) -> tuple[Array, int]:
    """Restarted GMRES with M on the left, for any square A. See `scipy.sparse.linalg.gmres`.

    `maxiter` counts cycles of `restart` iterations, but iterations with a "legacy" callback.
    """
    if callback is not None and callback_type is None:
        warnings.warn(
            "sharded.linalg.gmres called without specifying `callback_type`; it is taken for "
            "'legacy', which makes maxiter count iterations instead of cycles",
            DeprecationWarning,
            stacklevel=2,
        )
    if callback_type not in (None, "x", "pr_norm", "legacy"):
        raise ValueError(f"callback_type is {callback_type!r}; use 'x', 'pr_norm' or 'legacy'")
    system = _system(A, M, b)
    length = min(20 if restart is None else restart, max(system.total_rows, 1))
    count = 10 * system.total_rows if maxiter is None else checked_count(maxiter, "maxiter")
    is_legacy = callback is not None and callback_type in (None, "legacy")
    settings = Settings(
        _core.Method.gmres, rtol, atol, count * (1 if is_legacy else length), length
    )

    def each_norm(residual: float, x: Array | None) -> None:
        assert callback is not None
        callback(np.float64(residual))

    report = _each_x(callback) if callback is None or callback_type == "x" else each_norm
    x, info = _run(system, x0, settings, report)
    return x, count if info > 0 and count > 0 else info


def _system(A: Matrix, M: Matrix, b: Array) -> System:
    if M is None:
        M = getattr(A, "psolve", _core.Preconditioner.none)
    system = System(A, M, b)
    if tuple(system.b.shape[1:]) not in ((), (1,)):
        raise ValueError(f"b has the shape {tuple(system.b.shape)}; it must be one vector")
    system.b = system.b.reshape(system.rows)
    return system


def _run(
    system: System, x0: Array, settings: Settings, report: _Report | None
) -> tuple[Array, int]:
    if isinstance(x0, str):
        if x0 != "Mb":
            raise ValueError(f"x0 is {x0!r}; give a vector or 'Mb'")
        with system.kind.device_scope():
            x0 = system.given.take(system.kind.copy(system.b))
        if not isinstance(system.M, _core.Preconditioner):
            x0 = function_of(system.M)(x0)
    x, [(result, _)] = system.solve(x0, dataclasses.replace(settings, is_like_scipy=True), report)
    if result.converged:
        return x, 0
    if result.reason in ("max_iterations", "stagnation"):
        return x, max(result.iterations, 1)
    return x, _BREAKDOWNS.get(result.reason, -1)


def _each_x(callback: _Callback | None) -> _Report | None:
    if callback is None:
        return None

    def report(residual: float, x: Array | None) -> None:
        if x is not None:
            callback(x)

    return report


def _shown(then: _Report | None) -> _Report:
    iterations = itertools.count(1)

    def report(residual: float, x: Array | None) -> None:
        print(f"{next(iterations):8} {residual:10.3e}")
        if then is not None:
            then(residual, x)

    return report


def _shifted(system: System, shift: float) -> csr_array | Function:
    if isinstance(system.A, csr_array):
        return system.A - shift * scipy.sparse.identity(system.rows, system.dtype, "csr")  # type: ignore[no-any-return]
    function = function_of(system.A)
    return lambda x: system.given.take(function(x)).reshape(x.shape) - shift * x


def _check_symmetry(system: System, operator: Matrix, message: str) -> None:
    u, v = np.random.default_rng(0).standard_normal((2, system.rows)).astype(system.dtype)
    of_u, of_v = (
        to_numpy(function_of(operator)(system.given.take(each))).ravel() for each in (u, v)
    )
    rounding = np.finfo(system.dtype).eps ** (1 / 3)
    if abs(v @ of_u - u @ of_v) > rounding * np.linalg.norm(v * of_u):
        raise ValueError(message)
