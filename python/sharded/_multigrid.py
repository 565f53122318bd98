"""Algebraic multigrid."""

import functools
import operator
from typing import NoReturn

import numpy as np

from sharded import _core
from sharded._arrays import FLOAT64, NUMPY, Array, DType, Kind, kind_of, value_type
from sharded._group import Group
from sharded._matrix import as_matrix
from sharded._operator import Operator
from sharded._processes import Comm, together
from sharded._sources import Matrix


class amg(Operator):
    """Smoothed-aggregation multigrid, as a preconditioner. `M @ r` runs one V-cycle.

    It is a SciPy `LinearOperator`, so SciPy's own solvers take it too, except `bicg` and `qmr`,
    which need its transpose.

    Parameters
    ----------
    A
        A square matrix: anything that `csr_array` takes.
    B
        The near-null space: vectors that A maps to nearly zero, one per column. By default it is
        the constant vector. For elasticity, give `rigid_body_modes`.
    block_size
        The number of unknowns per node, which are consecutive rows.
    group
        By default that of A.
    """

    def __init__(
        self, A: Matrix, B: Array = None, *, block_size: int = 1, group: Group | None = None
    ) -> None:
        matrix = as_matrix(A, group)
        super().__init__(
            matrix.group, matrix.dtype, matrix.shape, matrix.local_shape, matrix._processes
        )
        kind = self.group._kind_for(kind_of(B))
        with together(self._processes):
            size = checked_count(block_size, "block_size")
            given = modes_of(B, kind, self.dtype, self.local_shape[0])
        self._like = self.group._run(NUMPY, matrix._layout)
        self._core = self.group._run(
            kind,
            lambda *modes: _core.Multigrid.build(matrix._core_in(self.dtype), size, *modes),
            *given,
        )

    def refresh(self, A: Matrix) -> None:
        """Updates the hierarchy for a matrix with the same pattern, faster than a new set-up."""
        with together(self._processes):
            matrix = as_matrix(A, self.group)
        self.group._run(NUMPY, lambda: self._core.refresh(matrix._core_in(self.dtype)))

    @property
    def levels(self) -> list[tuple[int, int]]:
        """The rows and the nonzeros of each level, from the finest."""
        return self._hierarchy().levels

    @property
    def operator_complexity(self) -> float:
        """The nonzeros of all levels divided by those of the finest."""
        return self._hierarchy().operator_complexity

    @property
    def end(self) -> str:
        """Why there is no further level. With "small_enough", the last is solved directly."""
        return self._hierarchy().end

    def __repr__(self) -> str:
        rows = ", ".join(str(rows) for rows, _ in self.levels)
        return (
            f"<sharded.amg with levels of {rows} rows ({self.end}) and an operator complexity of "
            f"{self.operator_complexity:.2f}, on {self.group!r}>"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a multigrid hierarchy cannot be pickled; build it again from its matrix")

    def _rmatvec(self, x: Array) -> NoReturn:
        raise NotImplementedError("a multigrid cycle has no transpose; use sharded.amg(A.T)")

    _rmatmat = _rmatvec

    def _hierarchy(self) -> _core.Hierarchy:
        return self.group._run(NUMPY, self._core.hierarchy)

    def _layout(self) -> _core.Matrix | None:
        return self._like

    def _multiply(self, kind: Kind, x: Array, dtype: DType) -> Array:
        r = by_rows(kind, x, self.dtype)
        z = kind.empty(tuple(r.shape), self.dtype)
        self.group._run(kind, functools.partial(self._core.apply_to_rows, self._like), r, out=(z,))
        return kind.take(z.T, dtype).reshape(x.shape)


def rigid_body_modes(coordinates: Array, *, comm: Comm = None) -> Array:
    """The translations and rotations of a structure, as the `B` of `amg` and `solve`.

    `coordinates` has a row for each node, and one, two or three columns. The result has a row for
    each unknown, and 1, 3 or 6 columns. If each process has only its own nodes, give the mpi4py
    communicator, so that all of them turn about the same axes.
    """
    dtype = value_type(coordinates, "the array of coordinates")
    points = NUMPY.take(coordinates, FLOAT64)
    if points.ndim != 2 or not 1 <= points.shape[1] <= 3:
        raise ValueError(
            f"the coordinates have the shape {points.shape}; give one row per node, with 1 to 3 "
            "columns"
        )
    dimensions = points.shape[1]
    own_rows = points.size
    if comm is not None:  # The axes depend only on the bounding box.
        corners = np.stack([points.min(0), points.max(0)]) if own_rows else points
        points = np.concatenate([points, *comm.allgather(corners)])
    modes = np.empty((points.size, dimensions * (dimensions + 1) // 2))
    _core.rigid_body_modes(points, modes)
    return kind_of(coordinates).take(modes[:own_rows], dtype)


def by_rows(kind: Kind, vectors: Array, dtype: DType) -> Array:
    """A vector, or the columns of a block, as the rows of a packed array."""
    return kind.take(vectors[None, :] if vectors.ndim == 1 else vectors.T, dtype)


def modes_of(B: Array, kind: Kind, dtype: DType, rows: int) -> tuple[Array, ...]:
    """Empty if there are none."""
    if B is None:
        return ()
    value_type(B, "B")
    modes = kind.take(B, dtype)
    if modes.ndim not in (1, 2) or modes.shape[0] != rows:
        raise ValueError(
            f"B has the shape {tuple(modes.shape)}; it needs {rows} rows, and a column per mode"
        )
    return (modes,)


def checked_count(count: int, name: str) -> int:
    if (whole := operator.index(count)) < 0:
        raise ValueError(f"{name} is {count}; it must not be negative")
    return min(whole, 1 << 62)
