"""What a matrix and a multigrid cycle share: they multiply any kind of array."""

import numbers

from scipy.sparse.linalg import LinearOperator

from sharded._arrays import Array, DType, Kind, kind_of, refuse_gradient, value_type, wider
from sharded._group import Group
from sharded._sources import Shape


class Operator(LinearOperator):  # type: ignore[misc]
    """SciPy's own methods would turn every array into NumPy's, so these replace them."""

    shape: Shape
    dtype: DType

    def __init__(self, group: Group, dtype: DType, shape: Shape) -> None:
        super().__init__(dtype, shape)
        self._group = group

    @property
    def group(self) -> Group:
        """Where it lives."""
        return self._group

    def dot(self, x: Array) -> Array:
        """The product with a vector or with a block of them, as the same kind of array."""
        if isinstance(x, LinearOperator | numbers.Number):
            return super().dot(x)
        refuse_gradient(x, "x")
        given = kind_of(x)
        kind = self._group._kind_for(given)
        dtype = wider(self.dtype, value_type(x, "x"))
        x = kind.take(x, dtype)
        if x.ndim not in (1, 2) or x.shape[0] != self.shape[1]:
            raise ValueError(
                f"x has the shape {tuple(x.shape)} and the matrix {self.shape}; x must be a vector "
                "or a block, with a row for each column of the matrix"
            )
        y = self._multiply(kind, x, dtype)
        return y if given is kind else given.take(y)

    matvec = matmat = _matvec = _matmat = dot

    def _multiply(self, kind: Kind, x: Array, dtype: DType) -> Array:
        """x is packed, and of that kind and type."""
        raise NotImplementedError
