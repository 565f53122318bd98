"""The solve that chooses its own method and preconditioner."""

import dataclasses
from collections.abc import Callable
from typing import Literal, TypeVar

import numpy as np
import numpy.typing as npt

from sharded import _core
from sharded._arrays import Array
from sharded._group import Group
from sharded._processes import together
from sharded._sources import Matrix
from sharded._system import Settings, System, processes_in

Method = Literal["auto", "cg", "minres", "gmres", "bicgstab"]
_Choice = TypeVar("_Choice", _core.Method, _core.Preconditioner)

_CAUSES = {
    "max_iterations": "the iteration limit was reached; raise maxiter",
    "stagnation": "the residual stopped falling, because of rounding, a singular matrix with b "
    "outside its range, or too weak a preconditioner",
    "zero_diagonal": "the diagonal has a zero that CG cannot divide by, or a row is zero and its b "
    "is not",
    "indefinite": "the matrix is indefinite, and CG needs a definite one; try method='minres'",
    "indefinite_preconditioner": "the preconditioner or the matrix is indefinite",
    "non_finite": "the input holds a NaN or an infinity, or the iteration overflowed",
    "divergence": "BiCGSTAB diverged; try method='gmres'",
}


@dataclasses.dataclass(frozen=True, eq=False)
class SolveResult:
    """The answer of `solve`.

    If b has several columns, `iterations` is the most that any took. The other fields describe the
    column with the largest residual, among those that failed if any did.
    """

    x: Array = dataclasses.field(repr=False)
    """The same kind of array as b, with the same shape."""
    converged: bool
    """True only if the residuals, recomputed from x, meet the tolerance."""
    reason: str
    """Why it ended: "converged", "zero_rhs", "max_iterations", "stagnation" and so on."""
    method: str
    """The last method that ran."""
    iterations: int
    """The iterations of all the methods that were tried."""
    relative_residual: float
    """`|b - A x| / |b|`."""
    attained_tolerance: float
    """The least `rtol` that x meets."""
    used_multigrid: bool
    """Whether the method ran with a multigrid hierarchy that the solve built."""
    setup_seconds: float
    """The time spent building multigrid."""
    history: npt.NDArray[np.float64] = dataclasses.field(repr=False)
    """The method's relative residual at the start and after each iteration."""


class NotConvergedError(RuntimeError):
    """A solve did not converge. Its `result` has the best x that was found."""

    def __init__(self, result: SolveResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        cause = _CAUSES.get(result.reason, "BiCGSTAB broke down; try method='gmres'")
        text = (
            f"{result.method} did not converge ({result.reason}) in {result.iterations} "
            f"iterations: {cause}"
        )
        # Twice the attained one, rounded to a digit, is safely above it.
        reachable = 2 * result.attained_tolerance
        return f"{text}. The best x meets rtol={reachable:.0e}" if reachable < 1 else text


def solve(
    A: Matrix,
    b: Array,
    x0: Array = None,
    *,
    rtol: float | None = None,
    atol: float = 0.0,
    maxiter: int | None = None,
    method: Method = "auto",
    M: Matrix = "auto",
    B: Array = None,
    block_size: int = 1,
    restart: int | None = None,
    callback: Callable[[Array], object] | None = None,
    check: bool = True,
    group: Group | None = None,
) -> SolveResult:
    """Solves `A x = b`, with the method and the preconditioner that suit A.

    Parameters
    ----------
    A
        Anything that `csr_array` takes, a `LinearOperator`, or a function of a vector.
    b
        A vector, or a block with a right-hand side in each column. The solve is in float32 if A
        and b both are, and otherwise in float64.
    x0
        The first guess, which is left as it is. By default it is zero.
    rtol
        The tolerance on `|b - A x| / |b|`, and on the same with each equation divided by its
        diagonal entry. By default it is 1e-8, or 1e-4 in float32.
    atol
        The solve has also converged once `|b - A x|` is below this.
    maxiter
        The iteration limit. By default it is ten per row, and at least 1,000.
    method
        "cg", "minres", "gmres" or "bicgstab". "auto" chooses, and moves on if a method fails.
    M
        The preconditioner: "amg", "jacobi", "none", or an operator of any kind that A can be, such
        as a `sharded.amg`. "auto" is multigrid where that should be faster, and else Jacobi.
    B, block_size
        For the multigrid that the solve builds, as in `amg`.
    restart
        The restart length of GMRES.
    callback
        Called with x after each iteration, or with GMRES each cycle. It slows the solve.
    check
        If False, a solve that has not converged returns its result instead of raising.
    group
        By default that of A or M.

    Raises
    ------
    NotConvergedError
        If the solve does not converge and `check` is True. Its `result` has the best x.
    """
    with together(processes_in(A, M)):
        if M is None or isinstance(M, str):
            M = _choice(_core.Preconditioner, M or "auto", "M")
        chosen = _choice(_core.Method, method, "the method")
    settings = Settings(chosen, rtol, atol, maxiter, restart, block_size)

    def report(residual: float, x: Array | None) -> None:
        if callback is not None and x is not None:
            callback(x)

    system = System(A, M, b, group)
    if system.b.ndim == 2 and system.b.shape[1] == 0:
        raise ValueError("b has no columns; give at least one right-hand side")
    x, columns = system.solve(x0, settings, None if callback is None else report, B)
    worst = max((each for each, _ in columns), key=_badness)
    result = SolveResult(
        x=x,
        converged=worst.converged,
        reason=worst.reason,
        method=worst.method.name,
        iterations=max(each.iterations for each, _ in columns),
        relative_residual=worst.relative_residual,
        attained_tolerance=worst.attained_tolerance,
        used_multigrid=worst.used_multigrid,
        setup_seconds=sum(seconds for _, seconds in columns),
        history=np.array(worst.history),
    )
    if check and not result.converged:
        raise NotConvergedError(result)
    return result


def _badness(result: _core.Result) -> tuple[bool, float]:
    return not result.converged, np.nan_to_num(result.attained_tolerance, nan=np.inf)


def _choice(choices: type[_Choice], text: str, name: str) -> _Choice:
    if text not in choices.__members__:
        raise ValueError(
            f"{name} is {text!r}; use one of {', '.join(map(repr, choices.__members__))}"
        )
    return choices[text]
