"""One call of the library's solver, for `solve` and for `linalg`."""

import dataclasses
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from sharded import _core
from sharded._arrays import (
    FLOAT32,
    Array,
    Kind,
    kind_of,
    real_type,
    refuse_gradient,
    value_type,
    wider,
)
from sharded._group import Group, default_group
from sharded._matrix import as_matrix, csr_array
from sharded._multigrid import amg, by_rows, checked_count, modes_of
from sharded._operator import Operator
from sharded._processes import Processes, in_operator_of_one_process, together
from sharded._sources import Matrix

Function = Callable[[Array], Array]


@dataclasses.dataclass(frozen=True)
class Settings:
    method: _core.Method
    rtol: float | None
    atol: float
    maxiter: int | None
    restart: int | None = None
    block_size: int = 1
    is_like_scipy: bool = False


def is_function(operator: object) -> bool:
    """Whether it can only be applied, and has no entries to read."""
    return not isinstance(operator, csr_array) and (
        hasattr(operator, "matvec") or callable(operator)
    )


def function_of(operator: Any) -> Function:
    function: Function = getattr(operator, "matvec", operator)
    return function


def _first_spread(*operators: object) -> Operator | None:
    return next((one for one in operators if isinstance(one, Operator) and one._processes), None)


def processes_in(*operators: object) -> Processes | None:
    """Those that any of them is spread over."""
    spread = _first_spread(*operators)
    return None if spread is None else spread._processes


class System:
    """A, M and b on one group and in one type. M is an operator, or the library's choice."""

    def __init__(self, A: Matrix, M: Matrix, b: Array, group: Group | None = None) -> None:
        self._spread = _first_spread(A, M)
        self.processes = processes_in(A, M)
        with together(self.processes):
            self._take(A, M, b, group)
        self.total_rows: int = self.rows if self._spread is None else self._spread.shape[0]
        if self.processes is not None:
            own = self.b.shape[1:], self.dtype
            self.processes.check_same(own, "the number of columns of b, or its dtype,")

    def _take(self, A: Matrix, M: Matrix, b: Array, group: Group | None) -> None:
        refuse_gradient(A, "A")
        refuse_gradient(b, "b")
        self.given = kind_of(b)
        dtype = value_type(b, "b")
        group = group or next((each.group for each in (A, M) if isinstance(each, Operator)), None)
        if group is None and self.given.gpu is not None:
            group = default_group(self.given.gpu)
        self.A = A if is_function(A) else as_matrix(A, group)
        self.group: Group = group or (default_group() if is_function(A) else self.A.group)
        is_ready = isinstance(M, _core.Preconditioner) or is_function(M)
        self.M = M if is_ready else as_matrix(M, self.group)
        self.dtype = wider(dtype, _type_of(self.A, "A", dtype))
        self.kind: Kind = self.group._kind_for(self.given)
        self.b = self.kind.take(b, self.dtype)
        if self.b.ndim not in (1, 2):
            raise ValueError(f"b has the shape {tuple(self.b.shape)}; give a vector or a block")
        self.rows: int = self.b.shape[0]
        for name, operator in (("A", self.A), ("M", self.M)):
            sizes = "local_shape" if isinstance(operator, Operator) else "shape"
            shape = tuple(getattr(operator, sizes, (self.rows, self.rows)))
            if len(shape) != 2:
                raise ValueError(f"{name} has the shape {shape}; expected 2-D")
            if shape != (self.rows, self.rows):
                raise ValueError(
                    f"{name} has the shape {shape} and b {tuple(self.b.shape)}; {name} must be "
                    "square, with a row for each row of b"
                )
        self._is_inexact = isinstance(M, amg) or (
            self.dtype != FLOAT32 and _type_of(self.M, "M", self.dtype) == FLOAT32
        )

    def solve(
        self,
        x0: Array,
        settings: Settings,
        on_iteration: Callable[[float, Array | None], None] | None = None,
        B: Array = None,
    ) -> tuple[Array, list[tuple[_core.Result, float]]]:
        """x, and for each column of b a result with the seconds of its set-up."""
        b = by_rows(self.kind, self.b, self.dtype)
        with together(self.processes), self.kind.device_scope():
            options = self._options(settings)
            x = self._guess(x0, tuple(b.shape))
            modes = modes_of(B, self.kind, self.dtype, self.rows)

        def report(residual: float, iterate: _core.Vector | None) -> None:
            assert on_iteration is not None
            on_iteration(residual, None if iterate is None else self._read(iterate))

        def run(*arrays: object) -> list[tuple[_core.Result, float]]:
            operators = self._operator(self.A, "A"), self._operator(self.M, "M")
            callback = None if on_iteration is None else report
            layout = None if self._spread is None else self._spread._layout()
            return _core.solve_rows(
                self.group._core, options, *operators, callback, layout, *arrays
            )

        results = self.group._run(self.kind, run, b, x, *modes)
        return self.given.take(x.T.reshape(self.b.shape)), results

    def _options(self, settings: Settings) -> _core.Options:
        return _core.Options(
            settings.method,
            None if settings.rtol is None else _checked_tolerance(settings.rtol, "rtol"),
            _checked_tolerance(settings.atol, "atol"),
            None if settings.maxiter is None else checked_count(settings.maxiter, "maxiter"),
            None if settings.restart is None else checked_count(settings.restart, "restart"),
            checked_count(settings.block_size, "block_size"),
            self._is_inexact,
            settings.is_like_scipy,
        )

    def _guess(self, x0: Array, shape: tuple[int, ...]) -> Array:
        x = self.kind.empty(shape, self.dtype)
        if x0 is None:
            x[...] = 0
            return x
        value_type(x0, "x0")
        guess = self.kind.take(x0, self.dtype)
        if guess.ndim not in (1, 2) or by_rows(self.kind, guess, self.dtype).shape != shape:
            raise ValueError(
                f"x0 has the shape {tuple(guess.shape)} and b {tuple(self.b.shape)}; they must be "
                "the same"
            )
        x[...] = guess.T
        return x

    def _read(self, vector: _core.Vector) -> Array:
        array = self.kind.empty((self.rows,), self.dtype)
        self.group._run(self.kind, vector.copy_to, out=(array,))
        return self.given.take(array)

    def _operator(self, operator: Matrix, name: str) -> object:
        """In a form that the extension module takes. The group's lock is held."""
        if isinstance(operator, _core.Preconditioner):
            return operator
        if isinstance(operator, csr_array):
            return operator._core_in(self.dtype)
        if isinstance(operator, amg) and (operator.group, operator.dtype) == (
            self.group,
            self.dtype,
        ):
            return operator._core
        function = function_of(operator)

        def apply(x: _core.Vector, y: _core.Vector) -> None:
            outer = in_operator_of_one_process.set(self.processes is None)
            try:
                product = function(self._read(x))
            finally:
                in_operator_of_one_process.reset(outer)
            value_type(product, f"what {name} returned")
            product = self.kind.take(product, self.dtype)
            if tuple(product.shape) not in ((self.rows,), (self.rows, 1)):
                raise ValueError(
                    f"{name} returned the shape {tuple(product.shape)} for a vector of {self.rows} "
                    "elements; it must return a vector of the same length"
                )
            self.group._run(self.kind, y.copy_from, product)

        return apply


def _type_of(operator: object, name: str, otherwise: np.dtype[Any]) -> np.dtype[Any]:
    dtype = getattr(operator, "dtype", None)
    return real_type(dtype, name) if isinstance(dtype, np.dtype | type) else otherwise


def _checked_tolerance(tolerance: object, name: str) -> float:
    if not isinstance(tolerance, numbers.Real) or not float(tolerance) >= 0:
        raise ValueError(f"{name} is {tolerance!r}; it must be a number that is not negative")
    return min(float(tolerance), float(np.finfo(np.float64).max))
