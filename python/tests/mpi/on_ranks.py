"""What every rank runs for test_ranks.py. A failure on one ends them all."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from mpi4py import MPI
from numpy.testing import assert_array_equal

import sharded
from support import ROOT, grid, programs_of, random_matrix, whole_numbers

comm = MPI.COMM_WORLD
is_last = comm.rank + 1 == comm.size


def own(total):
    """Rank 1 has no rows."""
    return slice(*[0, total // 3 + 1, total // 3 + 1, total][comm.rank : comm.rank + 2])


def spread(matrix):
    return sharded.csr_array(matrix[own(matrix.shape[0])], comm=comm)


def check_rows(ours, whole):
    rows = slice(ours.row_offset, ours.row_offset + ours.local_shape[0])
    assert ours.shape == whole.shape
    assert_array_equal(ours.toarray(), whole.toarray()[rows])


def matrices():
    square, wide = random_matrix(20, 20), random_matrix(20, 31, dtype=np.float32)
    A, W = spread(square), spread(wide)
    assert (A.nnz, A.row_offset, A.transport) == (square.nnz, own(20).start, "mpi")
    assert "processes" in repr(A)
    for x in (whole_numbers(20), whole_numbers(20, 3)):
        assert_array_equal(A @ x[own(20)], (square @ x)[own(20)])
        y = W.T @ x[own(20)]
        assert_array_equal(np.concatenate(comm.allgather(y)), wide.T @ x)
        assert_array_equal(W @ y, (wide @ (wide.T @ x))[own(20)])
    check_rows(W.T @ (A @ W - 2 * W), wide.T @ (square @ wide - 2 * wide))
    check_rows(A.T.copy(), square.T)
    assert_array_equal(A.diagonal(), square.diagonal()[own(20)])
    A.set_values(3 * square[own(20)].data)
    check_rows(A.T, 3 * square.T)


def solves():
    whole, b = grid(150), whole_numbers(22_500, 2)
    rows = own(len(b))
    A, alone = spread(whole), sharded.solve(whole, b)
    result = sharded.solve(A, b[rows])
    assert result.used_multigrid
    assert_array_equal(result.x, alone.x[rows])
    assert_array_equal(result.history, alone.history)

    whole, b = grid(30, wind=1), whole_numbers(900)
    modes, rows = 20 + whole_numbers(900, 2), own(900)
    A, M_alone = spread(whole), sharded.amg(whole, modes, block_size=2)
    M = sharded.amg(A, modes[rows], block_size=2)
    M.refresh(A)
    assert M.levels == M_alone.levels
    assert_array_equal(M @ b[rows], (M_alone @ b)[rows])
    for solver in (sharded.linalg.gmres, sharded.linalg.bicgstab):
        x, info = solver(A, b[rows], M=M)
        assert info == 0
        assert_array_equal(x, solver(whole, b, M=M_alone)[0][rows])
    nodes = whole_numbers(30, 3)
    own_modes = sharded.rigid_body_modes(nodes[own(30)], comm=comm)
    assert_array_equal(np.concatenate(comm.allgather(own_modes)), sharded.rigid_body_modes(nodes))
    seen = []
    x = sharded.solve(A, b[rows], M=lambda r: r / 4, method="bicgstab", callback=seen.append).x
    assert_array_equal(x, sharded.solve(whole, b, M=lambda r: r / 4, method="bicgstab").x[rows])
    assert seen[-1].shape == x.shape


def refusals():
    whole = grid(5)
    A, b = spread(whole), np.ones(25)[own(25)]
    odd = np.ones(len(b) + is_last)
    unsorted = sharded.csr_array(([1.0, 2.0], [1, 0] if is_last else [0, 1], [0, 2]), comm=comm)
    full = sharded.csr_array(np.ones((1, comm.size)), comm=comm)
    for words, call in {
        "x has the shape": lambda: A @ odd,
        "a row for each row of b": lambda: sharded.solve(A, odd),
        "x0 has the shape": lambda: sharded.solve(A, b, odd),
        "B has the shape": lambda: sharded.amg(A, odd),
        "columns of b": lambda: sharded.solve(A, np.ones((len(b), 1 + is_last))),
        "columns of x": lambda: A @ np.ones((len(b), 1 + is_last)),
        "another is not": lambda: A @ sp.eye_array(25),
        "number of columns": lambda: sharded.csr_array(np.ones((1, 2 + is_last)), comm=comm),
        "expected 2-D|two sizes": lambda: sharded.csr_array(
            np.ones([1] * (2 - is_last)), comm=comm
        ),
        "own rows": lambda: sharded.csr_array("gen:poisson5:4", comm=comm),
        "transport": lambda: sharded.csr_array(whole, comm=comm, transport="post"),
        "rtol is": lambda: sharded.solve(A, b, rtol=-1 if is_last else 1e-3),
        "the method is": lambda: sharded.solve(A, b, method="best" if is_last else "cg"),
        "values for": lambda: A.set_values(np.zeros(whole[own(25)].nnz + is_last)),
        "must be sorted": lambda: unsorted.set_values(np.ones(2)),
        "the solve that calls it": lambda: sharded.solve(lambda x: full @ x, np.ones(1)),
        "shift": lambda: sharded.linalg.minres(A, b, shift=1),
    }.items():
        with pytest.raises(ValueError, match=words):
            call()
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(A)
    check_rows(A, whole)
    assert sharded.solve(A, b).converged


def manual():
    [program] = programs_of(ROOT / "docs/python.md", "mpi4py")
    exec(program, {})


for step in (matrices, solves, refusals, manual):
    step()
print("done", flush=True)
