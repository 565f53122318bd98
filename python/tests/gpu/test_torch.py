# Spec: [PY-13][PY-16]
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torch.autograd import gradcheck, gradgradcheck

import sharded
from support import assert_same, grid, random_matrix, whole_numbers

WIDE = random_matrix(12, 18)
pytestmark = pytest.mark.parametrize("device", ["cpu", "cuda"])


@pytest.mark.parametrize("layout", ["strided", "coo", "csr", "csc", "bsr", "bsc"])
def test_every_layout_and_the_way_back(layout, device):
    dense = torch.tensor(WIDE.toarray(), device=device)
    blocks = [(2, 3)] if layout[0] == "b" else []
    source = dense if layout == "strided" else getattr(dense, f"to_sparse_{layout}")(*blocks)
    A = sharded.csr_array(source.requires_grad_())
    assert_same(A, WIDE)
    assert torch.equal(A.to_torch(device).to_dense(), dense)
    assert torch.equal(A.diagonal(), dense.diagonal())


def test_repeats_and_new_values(device):
    source = torch.sparse_coo_tensor([[0, 0, 0], [1, 0, 1]], [1.0, 2, 4], device=device)
    A = sharded.csr_array(source)
    assert_same(A, np.array([[2, 5]]))
    A.set_values(torch.tensor([10, 20, 40], device=device))
    assert_same(A, np.array([[20, 50]]))
    with pytest.raises(TypeError, match="complex"):
        sharded.csr_array(source.to(torch.complex64))


def test_results_are_tensors_for_any_layout(device):
    A, block = sharded.csr_array(WIDE), torch.tensor(whole_numbers(36, 6), device=device)
    top = block[:18]
    views = [block[::2], block[::2, 1], top.T.contiguous().T, block[0, 0].expand(18)]
    negated = (1j * top).conj().imag
    for x in [*views, negated, top.short(), top.bfloat16(), top > 0]:
        y = A @ x
        assert (y.device, y.dtype) == (x.device, torch.float64)
        assert_array_equal(y.cpu().numpy(), WIDE @ x.double().numpy(force=True))
    b = whole_numbers(100)
    x = sharded.solve(grid(10), torch.tensor(b, device=device)).x
    assert x.device == block.device
    assert_array_equal(x.cpu().numpy(), sharded.solve(grid(10), b).x)


def exactly(A, b):
    return sharded.torch.solve(A, b, rtol=1e-13)


@pytest.mark.parametrize("function", [sharded.torch.matmul, exactly])
@pytest.mark.parametrize(("layout", "columns"), [("coo", ()), ("csr", (2,)), ("dense", ())])
def test_gradients(function, layout, columns, device):
    source = grid(2, wind=1) if function is exactly else random_matrix(3, 4, seed=4)
    triplets = source.tocoo()
    indices = torch.tensor(np.stack([triplets.row, triplets.col]), device=device).long()
    offsets = torch.tensor(source.indptr, device=device).long()

    def of_values(values, x):
        if layout == "csr":
            A = torch.sparse_csr_tensor(offsets, indices[1].contiguous(), values, source.shape)
        else:
            A = torch.sparse_coo_tensor(indices, values, source.shape)
        return function(A.to_dense() if layout == "dense" else A, x)

    inputs = [
        torch.tensor(each, device=device, requires_grad=True)
        for each in (source.data, whole_numbers(4, *columns))
    ]
    assert gradcheck(of_values, inputs)
    dense = torch.tensor(source.toarray(), device=device, requires_grad=True)
    assert layout != "dense" or gradgradcheck(function, (dense, inputs[1]))


def test_a_sparse_leaf_gets_a_sparse_gradient(device):
    dense = torch.tensor(grid(4, wind=1).toarray(), dtype=torch.float32, device=device)
    b = torch.ones(16, device=device)
    reference = dense.clone().requires_grad_()
    torch.linalg.solve(reference, b).sum().backward()
    for A in (dense.to_sparse_coo().requires_grad_(), dense.to_sparse_csr().requires_grad_()):
        sharded.torch.solve(A, b, rtol=1e-6).sum().backward()
        assert A.grad.layout == A.layout
        torch.testing.assert_close(
            A.grad.to_dense(), reference.grad * (dense != 0), rtol=1e-3, atol=0
        )


def test_a_matrix_of_ours_passes_gradients_to_the_vector(device):
    A = sharded.csr_array(grid(3, wind=1))
    b = torch.tensor(whole_numbers(9), device=device, requires_grad=True)
    assert gradcheck(lambda b: sharded.torch.solve(A, b, M=sharded.amg(A), rtol=1e-13), b)
    y = sharded.torch.matmul(A, b)
    A.set_values(np.ones(A.nnz))
    with pytest.raises(RuntimeError, match="set_values"):
        y.sum().backward()


def test_a_gradient_is_never_dropped_in_silence(device):
    A, x = sharded.csr_array(np.eye(2)), torch.ones(2, device=device, requires_grad=True)
    leaf, b = torch.eye(2, device=device).to_sparse().requires_grad_(), x.detach()
    for call in (
        lambda: A @ x,
        lambda: A.__rmatmul__(x),
        lambda: sharded.solve(A, x).x,
        lambda: sharded.solve(leaf, b).x,
        lambda: sharded.linalg.cg(leaf, b)[0],
        lambda: (A @ leaf) @ b,
    ):
        with pytest.raises(ValueError, match="requires a gradient"):
            call()
        with torch.no_grad():
            assert call().tolist() == [1, 1]
