"""What a matrix and a multigrid cycle share: they multiply any kind of array."""

import numbers

from scipy.sparse.linalg import LinearOperator

from sharded import _core
from sharded._arrays import Array, DType, Kind, kind_of, refuse_gradient, value_type, wider
from sharded._group import Group
from sharded._processes import Processes, together
from sharded._sources import Shape


class Operator(LinearOperator):  # type: ignore[misc]
    """SciPy's own methods would turn every array into NumPy's, so these replace them."""

    shape: Shape
    dtype: DType

    def __init__(
        self,
        group: Group,
        dtype: DType,
        shape: Shape,
        local_shape: Shape,
        processes: Processes | None,
    ) -> None:
        super().__init__(dtype, shape)
        self._group = group
        self._local_shape = local_shape
        self._processes = processes

    @property
    def local_shape(self) -> Shape:
        """The lengths of this process's parts of `A @ x` and of x. Without `comm` it is `shape`."""
        return self._local_shape

    @property
    def group(self) -> Group:
        """The group whose places hold it."""
        return self._group

    def dot(self, x: Array) -> Array:
        """The product with a vector or with a block of them, as the same kind of array."""
        if isinstance(x, LinearOperator | numbers.Number):
            return super().dot(x)
        given = kind_of(x)
        kind = self._group._kind_for(given)
        with together(self._processes):
            refuse_gradient(x, "x")
            dtype = wider(self.dtype, value_type(x, "x"))
            x = kind.take(x, dtype)
            if x.ndim not in (1, 2) or x.shape[0] != self.local_shape[1]:
                raise ValueError(
                    f"x has the shape {tuple(x.shape)} and the matrix {self.local_shape}; x must "
                    "be a vector or a block, with a row for each column of the matrix"
                )
        if self._processes is not None:
            self._processes.check_same(
                (x.shape[1:], dtype), "the number of columns of x, or its dtype,"
            )
        y = self._multiply(kind, x, dtype)
        return y if given is kind else given.take(y)

    matvec = matmat = _matvec = _matmat = dot

    def _layout(self) -> _core.Matrix | None:
        """A matrix that is split among the processes as this is. The group's lock is held."""
        raise NotImplementedError

    def _multiply(self, kind: Kind, x: Array, dtype: DType) -> Array:
        """x is packed, and of that kind and type."""
        raise NotImplementedError
