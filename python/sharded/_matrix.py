"""The sparse matrix."""

import dataclasses
import functools
import importlib
import numbers
import os
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
import numpy.typing as npt
import scipy.sparse
from scipy.sparse.linalg import LinearOperator

from sharded import _core
from sharded._arrays import (
    FLOAT64,
    INT32,
    INT64,
    NUMPY,
    Array,
    DType,
    Kind,
    cupy_kind,
    kind_of,
    real_type,
    refuse_gradient,
    torch_kind,
    value_type,
    wider,
)
from sharded._group import Group, default_group
from sharded._operator import Operator
from sharded._processes import Comm, Processes, Transport, processes_of, together
from sharded._sources import Matrix, Shape, checked_shape, entries_of, is_sparse


@dataclasses.dataclass(frozen=True)
class Rebalanced:
    """What `csr_array.rebalance` did."""

    seconds_before: float
    """The time of one product with the old split."""
    seconds_after: float
    """The time of one product with the new split."""
    boundaries: list[int]
    """The first row of each place but the first."""
    measured: bool
    """False on the simulator, whose times are modelled."""


_Order = Literal["stored", "source", "lost"]
"""That of the values for `set_values`. A copy does not know the order of its original's source."""


@dataclasses.dataclass
class _Storage:
    """What a matrix shares with its transpose."""

    matrix: _core.Matrix
    kind: Kind
    """That of the arrays which it was made from."""
    order: _Order = "stored"
    processes: Processes | None = None
    copies: dict[tuple[bool, DType], _core.Matrix] = dataclasses.field(default_factory=dict)
    """Transposed or in another type, made on first use."""
    version: int = 0


class csr_array(Operator):
    """A sparse matrix of float32 or float64, spread over the places of a group.

    It holds a copy of its source, with each row sorted and repeated entries added up. It is a SciPy
    `LinearOperator`, and its products are the kind of array that it is given.

    Parameters
    ----------
    source
        A sparse matrix of SciPy, CuPy or PyTorch in any format; a dense array; the tuple
        `(values, (rows, columns))` or `(values, indices, indptr)`; a shape, for a matrix of zeros;
        the path of a Matrix Market file; or a generator such as "gen:poisson7:64".
    shape
        The shape, if the source is a tuple. By default it is the smallest that holds the entries.
        With `comm`, it is that of this process's rows, which count from zero.
    dtype
        By default float32 for a source of float32 or less, and otherwise float64.
    group
        By default `default_group()`. With `comm`, it is this process's share of its machine.
    comm
        An mpi4py communicator. The source is then this process's rows, with all the columns, and
        the matrix is the rows of all ranks in order. Each process passes and gets its own part of
        a vector, and every call is collective.
    transport
        With `comm`: "nccl", "mpi", or "auto" for NCCL if each process has a GPU of its own.
    """

    def __init__(
        self,
        source: Matrix,
        shape: Shape | None = None,
        dtype: npt.DTypeLike | None = None,
        *,
        group: Group | None = None,
        comm: Comm = None,
        transport: Transport = "auto",
    ) -> None:
        if comm is not None:
            self._join(processes_of(comm, group, transport), source, shape, dtype)
            return
        wanted = None if dtype is None else _checked_type(dtype)
        shape = None if shape is None else checked_shape(shape)
        if not isinstance(group, Group | None):
            raise TypeError(f"the group is a {type(group).__name__}; give a sharded.Group")
        order = source._order_of_copy() if isinstance(source, csr_array) else "stored"
        processes = source._processes if isinstance(source, csr_array) else None
        if isinstance(source, csr_array) and group in (None, source.group):
            group, kind, own = source.group, source._storage.kind, wanted or source.dtype
            matrix = source._call(lambda of: source._rescaled(of, 1, own))
        elif processes is not None:
            raise ValueError("a matrix that is spread over processes cannot move to another group")
        elif isinstance(source, str | os.PathLike):
            group, kind, own = group or default_group(), NUMPY, wanted or FLOAT64
            if not os.fsdecode(source).startswith("gen:"):
                os.stat(source)
            matrix = group._run(
                NUMPY, functools.partial(_core.Matrix.read, group._core, source, own == FLOAT64)
            )
        else:
            if isinstance(source, csr_array):
                source = source.to_scipy()
            entries = entries_of(source, shape)
            kind, given = kind_of(entries.values), value_type(entries.values, "the matrix")
            group, own = group or default_group(kind.gpu), wanted or given
            matrix, is_reordered = entries.place(group, own)
            order = "source" if is_reordered else order
        if shape not in (None, matrix.shape):
            raise ValueError(f"the matrix has the shape {matrix.shape}, not {shape}")
        self._become(group, own, _Storage(matrix, kind, order, processes), is_transposed=False)

    @property
    def nnz(self) -> int:
        """The number of stored entries, which may include zeros."""
        return self._nnz

    @property
    def row_offset(self) -> int:
        """The first row that this process holds."""
        return self._storage.matrix.offsets[self._is_transposed]

    @property
    def column_offset(self) -> int:
        """The first element of x that this process holds."""
        return self._storage.matrix.offsets[not self._is_transposed]

    @property
    def transport(self) -> str | None:
        """How its processes communicate: "mpi" or "nccl". It is None without `comm`."""
        return None if self._processes is None else self._processes.core.transport.name

    def __repr__(self) -> str:
        rows, columns = self.shape
        over = "" if self.transport is None else f" and other processes, by {self.transport}"
        return (
            f"<{rows}x{columns} sharded.csr_array of {self.dtype} with {self.nnz} stored entries, "
            f"on {self.group!r}{over}>"
        )

    # Products and sums.

    def dot(self, x: Array) -> Array:
        """`A @ x`, for a vector, a block of vectors or a sparse matrix."""
        if is_sparse(x) or isinstance(x, csr_array):
            return self._combine(x, _core.Matrix.times)
        return self._scaled(x) if isinstance(x, numbers.Number) else super().dot(x)

    def __matmul__(self, x: Array) -> Array:
        return NotImplemented if isinstance(x, numbers.Number) else self.dot(x)

    def __rmatmul__(self, x: Array) -> Array:
        if is_sparse(x):
            return csr_array(x, group=self.group) @ self
        if isinstance(x, LinearOperator | numbers.Number):
            return NotImplemented
        refuse_gradient(x, "x")
        kind = self.group._kind_for(kind_of(x))
        return kind_of(x).take((self.T @ _reversed(kind.take(x))).swapaxes(0, -1))

    def rmatvec(self, x: Array) -> Array:
        """`A.T @ x`."""
        return self.T.matvec(x)

    rmatmat = _rmatvec = _rmatmat = rmatvec

    def __add__(self, other: Matrix) -> Any:
        return self._plus(other, 1)

    def __sub__(self, other: Matrix) -> Any:
        return self._plus(other, -1)

    __radd__ = __add__

    def __rsub__(self, other: Matrix) -> Any:
        return (-self)._plus(other, 1)

    def __mul__(self, factor: float) -> "csr_array":
        return self._scaled(factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "csr_array":
        return self._scaled(1 / _checked_scalar(divisor))

    def __neg__(self) -> "csr_array":
        return self._scaled(-1)

    @property
    def T(self) -> Self:
        """The transpose. It tracks this matrix's values, and is built when it is first used."""
        view = object.__new__(type(self))
        view._become(self.group, self.dtype, self._storage, not self._is_transposed)
        return view

    def _transpose(self) -> Self:
        return self.T

    _adjoint = _transpose

    # Values.

    def diagonal(self) -> Array:
        """The main diagonal, as the kind of array that the matrix was made from."""
        kind = self.group._kind_for(self._storage.kind)
        matrix = self._storage.matrix
        out = kind.empty(matrix.local_shape[:1], self.dtype)
        self.group._run(kind, matrix.diagonal, out=(out,))
        return self._storage.kind.take(out[: min(self.shape)])

    def set_values(self, values: Array) -> None:
        """Replaces the values, here and in the transpose, and keeps the pattern.

        Give one for each entry of the source, in its order, repeats included. For SciPy's CSR, CSC,
        COO and BSR that is `source.data`. For a dense source, a file or a computed matrix, it is
        the order of `to_scipy().data`. A transpose refuses, and so does a copy of a matrix whose
        source had to be sorted.
        """
        storage, kind = self._storage, self.group._kind_for(kind_of(values))
        with together(self._processes):
            if self._is_transposed:
                raise ValueError("a transpose shares its matrix's values; call set_values on that")
            if storage.order == "lost":
                raise ValueError(
                    "this copy does not know the order of the source's values; make it from the "
                    "source, whose rows must be sorted if it is spread over processes"
                )
            value_type(values, "the array of values")
            values = kind.take(values, self.dtype).reshape(-1)
            if self._processes is not None and len(values) != (own := storage.matrix.local_nnz):
                raise ValueError(f"there are {len(values)} values for this process's {own} entries")

        def replace(packed: object) -> None:
            storage.copies.clear()
            storage.version += 1
            storage.matrix.set_values(packed)

        self.group._run(kind, replace, values)

    def rebalance(self, columns: int = 1) -> Rebalanced:
        """Moves rows between the places to make products faster. It changes no result.

        It times products with a block of `columns` vectors.
        """
        if columns < 1:
            raise ValueError(f"a product needs at least one column, not {columns}")
        before, after, measured = self._call(lambda matrix: matrix.rebalance(columns))
        return Rebalanced(before, after, self._call(_core.Matrix.boundaries), measured)

    # Copies.

    def copy(self) -> "csr_array":
        """A matrix with values of its own."""
        return csr_array(self)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> "csr_array":
        return self.copy()

    def __reduce__(self) -> tuple[type["csr_array"], tuple[Matrix], _Order]:
        if self._processes is not None:
            raise TypeError("a matrix that is spread over processes cannot be pickled")
        return csr_array, (self.to_scipy(),), self._order_of_copy()

    def __setstate__(self, order: _Order) -> None:
        self._storage.order = order

    def astype(self, dtype: npt.DTypeLike) -> "csr_array":
        """A copy in float32 or float64."""
        return csr_array(self, dtype=dtype)

    def toarray(self) -> npt.NDArray[Any]:
        """A dense copy, on the host."""
        return np.asarray(self.to_scipy().toarray())

    def to_scipy(self) -> Matrix:
        """A copy of this process's rows, as a `scipy.sparse.csr_array`."""
        own = self._own_rows()
        return scipy.sparse.csr_array(own._arrays(NUMPY), shape=own.shape)

    def to_cupy(self) -> Matrix:
        """A copy of this process's rows, as a `cupyx.scipy.sparse.csr_matrix`."""
        sparse = importlib.import_module("cupyx.scipy.sparse")
        own = self._own_rows()
        if own.nnz > np.iinfo(INT32).max:
            raise ValueError(f"CuPy's 32-bit offsets cannot count {own.nnz} entries")
        kind = cupy_kind(self.group.device or 0)
        with kind.device_scope():
            return sparse.csr_matrix(own._arrays(kind), shape=own.shape)

    def to_torch(self, device: object = None) -> Matrix:
        """A copy of this process's rows, as a sparse CSR tensor.

        By default it is on the group's GPU, if there is one.
        """
        torch = importlib.import_module("torch")
        if device is None:
            device = "cpu" if self.group.device is None else f"cuda:{self.group.device}"
        own = self._own_rows()
        values, columns, offsets = own._arrays(torch_kind(torch.empty(0, device=device).device))
        return torch.sparse_csr_tensor(
            offsets.long(), columns.long(), values, own.shape, check_invariants=False
        )

    # The rest is private.

    def _become(self, group: Group, dtype: DType, storage: _Storage, is_transposed: bool) -> None:
        def oriented(sizes: Shape) -> Shape:
            return (sizes[1], sizes[0]) if is_transposed else sizes

        matrix = storage.matrix
        super().__init__(
            group, dtype, oriented(matrix.shape), oriented(matrix.local_shape), storage.processes
        )
        self._storage = storage
        self._is_transposed = is_transposed
        self._nnz = storage.matrix.nnz

    def _join(
        self, processes: Processes, rows: Matrix, shape: Shape | None, dtype: npt.DTypeLike | None
    ) -> None:
        with processes.together():
            if isinstance(rows, str | os.PathLike) or getattr(rows, "transport", None):
                raise ValueError("with comm, give each process its own rows, as an array")
            own = csr_array(rows, shape, dtype, group=processes.group)
        processes.check_same(own.dtype, "the dtype")
        matrix = own._call(lambda of: processes.core.join(of, None))
        storage = _Storage(matrix, own._storage.kind, own._order_of_copy(), processes)
        self._become(own.group, own.dtype, storage, is_transposed=False)

    def _own_rows(self) -> "csr_array":
        if (processes := self._processes) is None:
            return self
        made = object.__new__(csr_array)
        storage = _Storage(self._call(processes.core.own_rows), self._storage.kind)
        made._become(self.group, self.dtype, storage, is_transposed=False)
        return made

    def _rescaled(self, matrix: _core.Matrix, factor: float, dtype: DType) -> _core.Matrix:
        """The group's lock is held."""
        if self._processes is None:
            return matrix.scaled(factor, dtype == FLOAT64)
        with self._processes.together():
            own = self._processes.core.own_rows(matrix).scaled(factor, dtype == FLOAT64)
        return self._processes.core.join(own, matrix.local_shape[1])

    def _layout(self) -> _core.Matrix | None:
        return None if self._processes is None else self._core_in(self.dtype)

    def _order_of_copy(self) -> _Order:
        return "stored" if self._is_transposed or self._storage.order == "stored" else "lost"

    def _core_in(self, dtype: DType) -> _core.Matrix:
        """The group's lock is held."""
        storage = self._storage
        if not self._is_transposed and dtype == self.dtype:
            return storage.matrix
        key = (self._is_transposed, dtype)
        if key not in storage.copies:
            storage.copies[key] = (
                storage.matrix.transposed()
                if dtype == self.dtype
                else self._rescaled(self._core_in(self.dtype), 1, dtype)
            )
        return storage.copies[key]

    def _call(self, function: Callable[[_core.Matrix], Any]) -> Any:
        return self.group._run(NUMPY, lambda: function(self._core_in(self.dtype)))

    def _made_of(self, dtype: DType, make: Callable[[], _core.Matrix]) -> "csr_array":
        made = object.__new__(csr_array)
        storage = _Storage(
            self.group._run(NUMPY, make), self._storage.kind, processes=self._processes
        )
        made._become(self.group, dtype, storage, is_transposed=False)
        return made

    def _multiply(self, kind: Kind, x: Array, dtype: DType) -> Array:
        y = kind.empty((self.local_shape[0], *x.shape[1:]), dtype)
        self._group._run(kind, lambda *both: self._core_in(dtype).multiply(*both), x, out=(y,))
        return y

    def _scaled(self, factor: object) -> "csr_array":
        with together(self._processes):
            number = _checked_scalar(factor)
        return self._made_of(
            self.dtype, lambda: self._rescaled(self._core_in(self.dtype), number, self.dtype)
        )

    def _combine(
        self, other: Matrix, how: Callable[[_core.Matrix, _core.Matrix], _core.Matrix]
    ) -> "csr_array":
        with together(self._processes):
            refuse_gradient(other, "the other matrix")
            other = as_matrix(other, self.group)
        dtype = wider(self.dtype, other.dtype)
        return self._made_of(dtype, lambda: how(self._core_in(dtype), other._core_in(dtype)))

    def _plus(self, other: Matrix, sign: int) -> Any:
        if is_sparse(other) or isinstance(other, csr_array):
            return self._combine(other, lambda left, right: left.plus(sign, right))
        if isinstance(other, LinearOperator):
            return super().__add__(other if sign == 1 else -other)
        if isinstance(other, int) and other == 0:  # As `sum` begins.
            return self.copy()
        return NotImplemented

    def _arrays(self, wanted: Kind) -> tuple[Array, Array, Array]:
        """The values, the column indices and the offsets."""
        kind = self.group._kind_for(wanted)
        entries = kind.empty((self.nnz,), self.dtype), kind.empty((self.nnz,), INT32)
        self.group._run(
            kind, lambda *out: self._core_in(self.dtype).copy_entries(*out), out=entries
        )
        offsets = np.empty(self.shape[0] + 1, INT64)
        self._call(lambda matrix: matrix.copy_offsets(offsets))
        index = INT32 if self.nnz <= np.iinfo(INT32).max else INT64
        return wanted.take(entries[0]), wanted.take(entries[1]), wanted.take(offsets, index)


def as_matrix(source: Matrix, group: Group | None = None) -> csr_array:
    """With no copy if it is a `csr_array` of that group."""
    if isinstance(source, csr_array) and group in (None, source.group):
        return source
    return csr_array(source, group=group)


def _reversed(array: Array) -> Array:
    return array.swapaxes(0, -1) if array.ndim == 2 else array


def _checked_type(dtype: npt.DTypeLike) -> DType:
    given = np.dtype(dtype)
    if given != real_type(given, "the matrix"):
        raise TypeError(f"the dtype is {given}; a csr_array holds float32 or float64")
    return given


def _checked_scalar(factor: Any) -> float:
    if getattr(factor, "shape", None) == ():
        factor = factor.item()
    if not isinstance(factor, numbers.Real):
        raise TypeError(
            f"a factor must be a real number, not a {type(factor).__name__}; use @ for products"
        )
    return float(factor)
