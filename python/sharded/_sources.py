"""Reads the arrays of every kind of matrix that `csr_array` takes."""

import dataclasses
import functools
import operator
import sys
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

from sharded import _core
from sharded._arrays import INT32, INT64, NUMPY, Array, DType, Kind, is_instance, kind_of
from sharded._group import Group

Matrix: TypeAlias = Any
"""A matrix of any library."""
Shape: TypeAlias = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Entries:
    """Compressed rows if it has offsets, and otherwise triplets."""

    shape: Shape
    values: Array
    columns: Array
    rows: Array = None
    offsets: Array = None
    is_sorted: bool = False
    """Whether the triplets are known to ascend."""

    def place(self, group: Group, dtype: DType) -> tuple[_core.Matrix, bool]:
        """The matrix, and whether it may hold the entries in another order."""
        kind = group._kind_for(kind_of(self.values))
        values = _flat(kind.take(self.values, dtype), "the values")
        columns = _indices(kind, self.columns, "the column indices")
        if self.offsets is None:
            rows = _indices(kind, self.rows, "the row indices")
            if rows.dtype != columns.dtype:
                rows, columns = kind.take(rows, INT64), kind.take(columns, INT64)
            assemble = functools.partial(_core.Matrix.from_triplets, group._core, self.shape)
            return group._run(kind, assemble, values, rows, columns), not self.is_sorted
        if len(self.offsets) != self.shape[0] + 1:
            raise ValueError(
                f"there are {len(self.offsets)} row offsets for {self.shape[0]} rows; there must "
                "be one more"
            )
        offsets = kind.take(_indices(kind, self.offsets, "the row offsets"), INT64)
        copy = functools.partial(_core.Matrix.from_csr, group._core, self.shape)
        return group._run(kind, copy, values, _narrowed(kind, columns), offsets)


def _flat(array: Array, name: str) -> Array:
    if array.ndim != 1:
        raise ValueError(f"{name} have the shape {tuple(array.shape)}; they must be a vector")
    return array


def _indices(kind: Kind, array: Array, name: str) -> Array:
    array = _flat(kind.take(array), name)
    dtype = kind.dtype_of(array)
    if dtype.kind not in "iu" and len(array) != 0:
        raise TypeError(f"{name} have the dtype {dtype}; they must be integers")
    return kind.take(array, INT32 if np.can_cast(dtype, INT32) else INT64)


def _narrowed(kind: Kind, columns: Array) -> Array:
    if kind.dtype_of(columns) != INT32 and len(columns) != 0:
        with kind.device_scope():
            extremes = int(columns.min()), int(columns.max())
        for index in extremes:
            if not 0 <= index <= np.iinfo(INT32).max:
                raise ValueError(f"the column index {index} is out of range")
    return kind.take(columns, INT32)


def checked_shape(shape: tuple[int, ...]) -> Shape:
    sizes = tuple(map(operator.index, shape))
    if len(sizes) != 2 or min(sizes) < 0 or max(sizes) > np.iinfo(INT64).max:
        raise ValueError(f"the shape is {sizes}; a matrix needs two sizes that are not negative")
    return sizes[0], sizes[1]


def is_sparse(value: object) -> bool:
    """Whether it is a sparse matrix of SciPy, CuPy or PyTorch."""
    return bool(scipy.sparse.issparse(value)) or _is_of_cupy(value) or _is_of_torch(value)


def _is_of_cupy(value: object) -> bool:
    return any(is_instance(value, "cupyx.scipy.sparse", name) for name in ("spmatrix", "sparray"))


def _is_of_torch(value: Matrix) -> bool:
    return is_instance(value, "torch", "Tensor") and str(value.layout) != "torch.strided"


def entries_of(source: Matrix, shape: Shape | None) -> Entries:
    """`shape` serves a tuple, which has none of its own."""
    if isinstance(source, tuple):
        return _of_tuple(source, shape)
    if _is_of_torch(source):
        return _of_torch(source)
    if is_sparse(source):
        with kind_of(getattr(source, "data", None)).device_scope():
            return _of_sparse(source)
    kind = _own_kind(source)
    dense = kind.take(source)
    if kind.dtype_of(dense).kind == "O":
        raise TypeError(f"a {type(source).__name__} is not a matrix of numbers")
    own_shape = checked_shape(dense.shape)
    with kind.device_scope():
        rows, columns = kind.nonzero(dense)
        return Entries(own_shape, dense[rows, columns], columns, rows, is_sorted=True)


def _own_kind(array: Array) -> Kind:
    kind = kind_of(array)
    return NUMPY if hasattr(kind, "module") else kind


def _of_sparse(source: Matrix) -> Entries:
    shape = checked_shape(source.shape)
    if source.format in ("coo", "csc", "bsr"):
        triplets = source.tocoo(copy=False)  # It keeps the order of the values.
        return Entries(shape, triplets.data, triplets.col, triplets.row)
    rows = source.tocsr(copy=False)
    used = slice(rows.nnz)
    return Entries(shape, rows.data[used], rows.indices[used], offsets=rows.indptr)


def expanded(offsets: Array) -> Array:
    """The row of each entry, from a tensor of offsets."""
    return sys.modules["torch"].repeat_interleave(offsets.diff().long())


def _of_torch(source: Matrix) -> Entries:
    shape = checked_shape(source.shape)
    source = source.detach()
    if source.dense_dim() != 0:
        raise ValueError("the sparse tensor has dense dimensions; both must be sparse")
    if str(source.layout) == "torch.sparse_csr":
        return Entries(shape, source.values(), source.col_indices(), offsets=source.crow_indices())
    if str(source.layout) == "torch.sparse_csc":
        columns = expanded(source.ccol_indices())
        return Entries(shape, source.values(), columns, source.row_indices())
    triplets = source.to_sparse_coo()
    rows, columns = triplets._indices()
    return Entries(shape, triplets._values(), columns, rows)


def _of_tuple(source: tuple[Any, ...], shape: Shape | None) -> Entries:
    def size_for(indices: Array) -> int:
        array = _indices(_own_kind(indices), indices, "the indices")
        if len(array) == 0:
            raise ValueError("there are no entries to infer the shape from; give shape=")
        with kind_of(array).device_scope():
            return max(int(array.max()) + 1, 0)

    match source:
        case (int() | np.integer(), int() | np.integer()):
            none = np.empty(0, INT32)
            return Entries(checked_shape(source), np.empty(0), none, none)
        case (values, indices) if len(indices) == 2:
            rows, columns = indices
            return Entries(shape or (size_for(rows), size_for(columns)), values, columns, rows)
        case (values, columns, offsets):
            shape = shape or (max(len(offsets) - 1, 0), size_for(columns))
            return Entries(shape, values, columns, offsets=offsets)
    raise TypeError(
        "a tuple must be (values, (rows, columns)), (values, indices, indptr) or a shape"
    )
