"""Products and solves that PyTorch can differentiate, any number of times.

A is a sparse tensor in COO or CSR layout, a dense tensor, or anything else that `csr_array` takes.
Gradients reach the vectors, and the stored values of a tensor A.
"""

import dataclasses
import functools
from typing import Any

import torch

import sharded
from sharded._matrix import as_matrix, csr_array
from sharded._sources import Matrix, expanded

__all__ = ["matmul", "solve"]


def matmul(A: Matrix, x: torch.Tensor, *, group: sharded.Group | None = None) -> torch.Tensor:
    """`A @ x`, for a vector or a block of vectors."""
    values, matrix = _split(A, group)
    return _Product.apply(values, x, matrix)


def solve(
    A: Matrix,
    b: torch.Tensor,
    *,
    group: sharded.Group | None = None,
    **options: Any,
) -> torch.Tensor:
    """Solves `A x = b` with the options of `sharded.solve`, and returns x.

    The gradient costs a solve with `A.T`, which starts from zero and has no `atol`. It reuses an
    operator M only if the forward solve used CG or MINRES, for which M is symmetric.
    """
    values, matrix = _split(A, group)
    return _Solve.apply(values, b, matrix, options)


@dataclasses.dataclass(frozen=True)
class _Pattern:
    """A matrix, and where each value of its tensor stands."""

    matrix: csr_array
    version: int
    indices: tuple[torch.Tensor, torch.Tensor] | None = None

    def transposed(self) -> "_Pattern":
        if self.matrix._storage.version != self.version:
            raise RuntimeError(
                "set_values has changed a matrix that a gradient needs; call backward first"
            )
        indices = None if self.indices is None else self.indices[::-1]
        return _Pattern(self.matrix.T, self.version, indices)

    def sample(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        """The stored entries of `left @ right.T`."""
        assert self.indices is not None
        rows, columns = (each.to(left.device) for each in self.indices)
        terms = left[rows] * right[columns]
        return (terms if terms.ndim == 1 else terms.sum(1)).to(self.indices[0].device)


def _split(A: Matrix, group: sharded.Group | None) -> tuple[torch.Tensor | None, _Pattern]:
    if not (isinstance(A, torch.Tensor) and A.requires_grad and torch.is_grad_enabled()):
        matrix = as_matrix(A, group)
        return None, _Pattern(matrix, matrix._storage.version)
    if A.layout == torch.strided:
        every = functools.partial(torch.arange, device=A.device)
        matrix = csr_array(A, group=group)
        rows, columns = torch.cartesian_prod(every(A.shape[0]), every(A.shape[1])).T
        return A.reshape(-1), _Pattern(matrix, 0, (rows, columns))
    if A.layout == torch.sparse_csr:
        matrix = csr_array(A, group=group)
        rows, columns = expanded(A.crow_indices()), A.col_indices().long()
    else:
        A = (A if A.layout == torch.sparse_coo else A.to_sparse_coo()).coalesce()
        matrix = csr_array(A, group=group)
        rows, columns = A.indices()
    return A.values(), _Pattern(matrix, 0, (rows, columns))


class _Product(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, values: torch.Tensor | None, x: torch.Tensor, A: _Pattern
    ) -> torch.Tensor:
        ctx.save_for_backward(values, x)
        ctx.A = A
        return A.matrix @ x

    @staticmethod
    def backward(ctx: Any, of_y: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        values, x = ctx.saved_tensors
        return (
            ctx.A.sample(of_y, x) if ctx.needs_input_grad[0] else None,
            _Product.apply(values, of_y, ctx.A.transposed()) if ctx.needs_input_grad[1] else None,
            None,
        )


class _Solve(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any,
        values: torch.Tensor | None,
        b: torch.Tensor,
        A: _Pattern,
        options: dict[str, Any],
    ) -> torch.Tensor:
        result = sharded.solve(A.matrix, b, **options)
        dropped = {"x0", "atol", "callback"}
        if not isinstance(options.get("M"), str) and result.method not in ("cg", "minres"):
            dropped.add("M")
        ctx.options = {name: value for name, value in options.items() if name not in dropped}
        ctx.A = A
        x = result.x.clone()  # Autograd would not let a view be changed in place.
        ctx.save_for_backward(values, x)
        return x

    @staticmethod
    def backward(ctx: Any, of_x: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        values, x = ctx.saved_tensors
        of_b = _Solve.apply(values, of_x, ctx.A.transposed(), ctx.options)
        return -ctx.A.sample(of_b, x) if ctx.needs_input_grad[0] else None, of_b, None, None
