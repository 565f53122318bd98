# Spec: [PY-12][PY-13][PY-14][PY-15]
import cupy as cp
import cupyx.scipy.sparse as cusp
import cupyx.scipy.sparse.linalg as cula
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import sharded
from support import assert_same, examples, grid, random_matrix, residual, whole_numbers

WIDE = random_matrix(12, 18)
SPIN = cp.RawKernel(
    """extern "C" __global__ void spin(volatile int* go) {
      for (long long start = clock64(); *go == 0 && clock64() - start < 20000000000;) {}
    }""",
    "spin",
)


class Gate:
    """Holds up a stream until the host opens it, or for ten seconds."""

    def __init__(self, stream):
        self.memory = cp.cuda.alloc_pinned_memory(4)
        self.flag = np.frombuffer(self.memory, np.int32, 1)
        self.flag[0] = 0
        with stream:
            SPIN((1,), (1,), (np.uint64(self.memory.ptr),))
        self.passed = stream.record()

    def open(self):
        assert not self.passed.done, "the host has waited"
        self.flag[0] = 1


@pytest.fixture(params=[1, 2])
def group(request):
    return sharded.Group("cuda", places=request.param)


@pytest.mark.parametrize("name", ["csr", "csc", "coo", "dia"])
def test_every_format_and_the_way_back(name, group):
    source = getattr(cusp, f"{name}_matrix")(WIDE.asformat(name))
    A = sharded.csr_array(source, group=group)
    assert_same(A, WIDE)
    assert_array_equal(A.T.to_cupy().get().toarray(), WIDE.T.toarray())
    assert_array_equal(A.diagonal().get(), WIDE.diagonal())
    assert_same(A.astype("f4") + source, 2 * WIDE)


def test_other_sources():
    values, columns, offsets = cp.array([1, 2, 4]), cp.array([1, 0, 1]), cp.array([0, 3])
    for source in (
        (values, columns, offsets),
        (values, (0 * columns, columns)),
        cp.array([[2, 5]]),
    ):
        assert_same(sharded.csr_array(source), np.array([[2, 5]]))
    with pytest.raises(ValueError, match="column"):
        sharded.csr_array((values, columns + 2**32, offsets), shape=(1, 2))
    with pytest.raises(TypeError, match="complex"):
        sharded.csr_array(cusp.csr_matrix(WIDE * 1j))


@pytest.mark.parametrize("backend", ["cuda", "cpu"])
def test_results_are_of_cupy_for_any_layout(backend):
    A = sharded.csr_array(WIDE, group=sharded.Group(backend))
    block = cp.asarray(whole_numbers(37, 6))
    views = [block[1:19], block.ravel()[1:19], block[:36:2], block[:0:-2, 1], block[:18, ::2]]
    for x in [*views, cp.asfortranarray(block[:18]), block[:18].astype("i2"), block[:18] > 0]:
        assert_array_equal((A @ x).get(), WIDE @ x.get().astype(float))
    assert_array_equal((block[:12].T @ A).get(), block[:12].get().T @ WIDE)


def test_solves(group):
    source, b = grid(30), whole_numbers(900)
    A, on_gpu = sharded.csr_array(source, group=group), cp.asarray(b)
    assert_array_equal(sharded.solve(A, on_gpu).x.get(), sharded.solve(source, b).x)
    M = sharded.amg(A, B=cp.ones(900))
    assert_array_equal((M @ on_gpu).get(), M @ b)
    operator, seen = cula.aslinearoperator(cusp.csr_matrix(source)), []
    for name in ("cg", "minres", "bicgstab"):
        x, info = getattr(sharded.linalg, name)(operator, on_gpu, M=M, callback=seen.append)
        assert info == 0 and residual(source, x.get(), b) <= 1e-5
        assert_array_equal(seen[-1].get(), x.get())
    assert residual(source, sharded.linalg.gmres(A, on_gpu, M=M)[0].get(), b) <= 1e-5


def on_stream_of(library, stream):
    return stream if library is cp else torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr))


@pytest.mark.parametrize("library", [cp, torch])
@pytest.mark.parametrize("is_side_stream", [True, False])
def test_products_follow_a_slow_producer_with_no_wait_or_copy(library, is_side_stream, group):
    source = grid(300)
    A = sharded.csr_array(source, group=group)
    stream = cp.cuda.Stream(non_blocking=True) if is_side_stream else cp.cuda.Stream.null

    def produce_and_consume():
        ones = library.ones_like(x)
        A.set_values(3 * values)
        return 2 * (A @ (A @ (x + ones)))

    with on_stream_of(library, stream):
        x = library.from_dlpack(cp.asarray(whole_numbers(90000)))
        values = library.from_dlpack(cp.asarray(source.data))
        cp.cuda.Device().synchronize()
        x += 0
        # Planning waits, and so do loading a kernel and growing a pool.
        warm = [produce_and_consume() for _ in range(3)]
        spare = [library.empty_like(each) for each in [x] * 9 + [values] * 3]
        del warm, spare
        cp.cuda.Device().synchronize()
        held = group.memory_bytes
        gate = Gate(stream)
        x += 5
        y = produce_and_consume()
        assert group.memory_bytes == held
        gate.open()
        stream.synchronize()
    assert_array_equal(
        cp.from_dlpack(y).get(), 18 * (source @ (source @ (whole_numbers(90000) + 6)))
    )


@pytest.mark.parametrize("library", [cp, torch])
def test_a_dropped_input_outlives_its_product(library, group):
    A = sharded.csr_array(grid(300), group=group)
    maker, user = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
    with on_stream_of(library, user):
        model = library.from_dlpack(cp.zeros(90000))
        cp.cuda.Device().synchronize()
        A @ model
        A @ model
    with on_stream_of(library, maker):
        spare = [library.full_like(model, 7) for _ in range(4)]
        x = library.ones_like(model)
        del spare
    cp.cuda.Device().synchronize()
    gate = Gate(user)
    with on_stream_of(library, user):
        y = A @ x
    del x, A
    with on_stream_of(library, maker):
        others = [library.full_like(model, 7) for _ in range(4 + (library is cp))]
    maker.synchronize()
    gate.open()
    user.synchronize()
    assert (float(y.sum()), float(others[-1][0])) == (1200, 7)


def test_a_long_loop_holds_little():
    A = sharded.csr_array("gen:poisson5:2000")
    x = cp.zeros((A.shape[0], 4))
    for _ in range(100):
        x = A @ x
    assert cp.get_default_memory_pool().total_bytes() < 20 * x.nbytes


def test_the_manual_runs():
    programs = [each for each in examples(need_gpu=True) if "cupy" in each]
    assert programs
    for program in programs:
        exec(program, {})
