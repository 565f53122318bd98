# Spec: [PY-1][PY-2][PY-3][PY-4][PY-5][PY-6]
import copy
import gzip
import pickle

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg as spla
from numpy.testing import assert_allclose, assert_array_equal

import sharded
from sharded import csr_array
from support import assert_same, grid, random_matrix, whole_numbers

WIDE = random_matrix(12, 18)
# Unsorted, with a repeat in row 0 and nothing in row 1.
VALUES, ROWS, COLUMNS = [1.0, 2.0, 4.0, 8.0, 16.0], [0, 0, 0, 2, 2], [3, 1, 3, 2, 0]
OFFSETS = [0, 3, 3, 5]
SUMMED = np.array([[0, 2, 0, 5], [0, 0, 0, 0], [16, 0, 8, 0]])


@pytest.mark.parametrize("name", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("family", ["array", "matrix"])
def test_every_format_of_scipy(name, family):
    assert_same(csr_array(getattr(sp, f"{name}_{family}")(WIDE)), WIDE)


@pytest.mark.parametrize("index", ["i1", "u1", "i2", "i4", "u4", "i8", "u8", ">i4"])
def test_any_index_type_unsorted_and_repeated(index):
    rows, columns, offsets = (np.array(each, index) for each in (ROWS, COLUMNS, OFFSETS))
    for source in (
        (VALUES, (rows, columns)),
        (VALUES, (ROWS, columns)),
        (VALUES, columns, offsets),
    ):
        assert_same(csr_array(source), SUMMED)
        assert csr_array(source).nnz == 4
    assert csr_array((VALUES, (rows, columns)), shape=(5, 9)).shape == (5, 9)


def test_a_source_is_left_as_it_was():
    source = sp.csr_array((VALUES, COLUMNS, OFFSETS))
    A = csr_array(source)
    assert (list(source.data), list(source.indices)) == (VALUES, COLUMNS)
    source.data[:] = 0
    assert_same(A, SUMMED)


@pytest.mark.parametrize(
    ("given", "held"), [("f2", "f4"), ("f4", "f4"), (">f4", "f4"), ("g", "f8"), ("i1", "f8")]
)
def test_dense_arrays_and_their_types(given, held):
    A = csr_array(np.asfortranarray(SUMMED, given))
    assert (A.dtype, A.nnz) == (held, 4)
    assert_same(A, SUMMED)


def test_other_dense_sources():
    assert_same(csr_array(SUMMED.tolist(), dtype="f4"), SUMMED)
    assert_same(csr_array(sp.csr_matrix(SUMMED).todense()), SUMMED)
    assert_same(csr_array(SUMMED != 0), 1.0 * (SUMMED != 0))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 4)])
def test_matrices_with_no_entries(shape):
    for A in (csr_array(shape), csr_array(sp.csr_array(shape))):
        assert_same((2 * A).T.T + A, np.zeros(shape))
        assert_array_equal(A @ np.ones(shape[1]), np.zeros(shape[0]))
        assert_array_equal(A.diagonal(), np.zeros(min(shape)))
        assert (A @ np.ones((shape[1], 0))).shape == (shape[0], 0)


def test_files_and_generators(tmp_path):
    path = tmp_path / "größe 1.mtx"
    with path.open("wb") as file:
        scipy.io.mmwrite(file, WIDE)
    packed = tmp_path / "a.mtx.gz"
    packed.write_bytes(gzip.compress(path.read_bytes()))
    for source in (path, str(path), packed):
        assert_same(csr_array(source), WIDE)
    assert csr_array(path, dtype=np.float32).dtype == np.float32
    assert_same(csr_array("gen:poisson5:6"), grid(6))


def test_copies():
    A = csr_array(WIDE)
    other = sharded.Group("cpu", places=3)
    copies = A.copy(), copy.deepcopy(A), pickle.loads(pickle.dumps(A)), csr_array(A, group=other)
    A.set_values(np.zeros(A.nnz))
    for each in copies:
        assert_same(each, WIDE)
    assert (copies[-1].group, other.places) == (other, 3)
    assert copies[0].astype("f4").to_scipy().dtype == np.float32
    assert_array_equal(copies[0].toarray(), WIDE.toarray())
    assert repr(A).startswith(f"<12x18 sharded.csr_array of float64 with {WIDE.nnz} stored entries")
    assert repr(A.group) in repr(A)


@pytest.mark.parametrize("columns", [(), (1,), (5,)])
def test_products_with_arrays(columns):
    A, x, y = csr_array(WIDE), whole_numbers(18, *columns), whole_numbers(12, *columns)
    assert_array_equal(A @ x, WIDE @ x, strict=True)
    assert_array_equal(A @ x.tolist(), WIDE @ x, strict=True)
    assert_array_equal(A.T @ y, WIDE.T @ y, strict=True)
    assert_array_equal(y.T @ A, y.T @ WIDE, strict=True)


def test_a_product_is_in_the_wider_type():
    A, x = csr_array(WIDE, dtype="f4"), whole_numbers(18) + 2.0**-40
    assert (A @ x.astype("f4")).dtype == np.float32
    assert_array_equal(A @ x, WIDE @ x, strict=True)
    assert (csr_array(WIDE) @ x.astype("f4")).dtype == (A + csr_array(WIDE)).dtype == np.float64


def test_any_layout_of_an_array():
    A, block = csr_array(WIDE), whole_numbers(36, 6)
    frozen = block[:18].copy()
    frozen.flags.writeable = False
    misaligned = np.frombuffer(b"\0" + frozen.tobytes(), offset=1).reshape(18, 6)
    views = [block[::2], block[::-2, 1], block[:18, ::2], np.broadcast_to(3.0, (18, 2))]
    others = [np.asfortranarray(frozen), frozen.astype(">f8"), frozen.astype("i2"), frozen > 0]
    for x in [frozen, misaligned, *views, *others]:
        before = x.copy()
        assert_array_equal(A @ x, WIDE @ before.astype(float))
        assert_array_equal(x, before)


def test_algebra():
    other, tall = random_matrix(12, 18, seed=2), random_matrix(18, 7, seed=3)
    A = csr_array(WIDE)
    for convert in (csr_array, sp.coo_array, sp.csr_matrix):
        assert_same(A + convert(other), WIDE + other)
        assert_same(convert(other) - A, other - WIDE)
        assert_same(A @ convert(tall), WIDE @ tall)
        assert_same(convert(other.T) @ A, other.T @ WIDE)
    assert_same(A - csr_array(other, group=sharded.Group("cpu")), WIDE - other)
    assert_same(A.T @ A, WIDE.T @ WIDE)
    assert_same(sum([A, -A / 4, np.float32(3) * A, A * 2]), 5.75 * WIDE)
    assert_same(2 * csr_array([[np.inf, 1]]), np.array([[np.inf, 2]]))
    for each in (A, A.T):
        assert_array_equal(each.diagonal(), WIDE.diagonal(), strict=True)


@pytest.mark.parametrize(
    "source",
    [
        sp.csr_array((VALUES, COLUMNS, OFFSETS)),
        sp.csc_array((VALUES, COLUMNS, OFFSETS)),
        sp.coo_array((VALUES, (ROWS, COLUMNS))),
        WIDE,
        WIDE.tobsr((2, 3)),
    ],
)
def test_new_values_are_in_the_order_of_the_source(source):
    A = csr_array(source, dtype="f4")
    transposed, ones = A.T, np.ones(A.shape[0])
    assert_array_equal(transposed @ ones, source.T @ ones)
    source = source.copy()
    source.data = whole_numbers(*source.data.shape)
    A.set_values(source.data)
    assert_same(A, source)
    assert_array_equal(transposed @ ones, source.T @ ones)


def test_new_values_are_refused_where_their_order_is_unclear():
    for source in (
        sp.coo_array((VALUES, (ROWS, COLUMNS))),
        sp.csr_array((VALUES, COLUMNS, OFFSETS)),
    ):
        A = csr_array(source)
        for other in (A.T, A.copy().copy(), A.astype("f4"), pickle.loads(pickle.dumps(A))):
            with pytest.raises(ValueError, match=r"a transpose|this copy"):
                other.set_values(np.zeros(A.nnz))
    for source in (WIDE, WIDE.toarray()):
        for other in (csr_array(source).copy(), csr_array(source).T.copy()):
            doubled = 2 * other.to_scipy()
            other.set_values(doubled.data)
            assert_same(other, doubled)


def test_a_rebalance_changes_no_result():
    A = csr_array("gen:two-region:16384", group=sharded.Group(places=2))
    x = np.random.default_rng(0).random(A.shape[1])
    before = A @ x
    report = A.rebalance()
    assert 0 < report.seconds_after <= report.seconds_before
    assert (len(report.boundaries), report.measured) == (1, A.group.backend != "sim")
    assert_array_equal(A @ x, before)
    assert A.rebalance(columns=4).seconds_after > 0


def test_it_is_a_linear_operator():
    source = grid(7, wind=1)
    A, b = csr_array(source), whole_numbers(49)
    assert spla.aslinearoperator(A) is A
    for x in (
        spla.gmres(A, b, rtol=1e-10)[0],
        spla.lsqr(A, b, atol=0, btol=1e-12, iter_lim=999)[0],
    ):
        assert_allclose(source @ x, b, atol=1e-7)
    largest = spla.svds(A, k=1, return_singular_vectors=False)
    assert_allclose(largest, np.linalg.norm(source.toarray(), 2))
    other = spla.aslinearoperator(source)
    assert_array_equal((other + A) @ b, (A + other) @ b)
    assert_array_equal((A @ other - other @ A) @ b, np.zeros(49))


def test_memory_is_given_back_at_once():
    group = sharded.Group()
    A = csr_array("gen:poisson5:40", group=group)
    y = A.T @ np.ones(1600)
    assert group.memory_bytes > 12 * A.nnz
    del A
    group.synchronize()
    assert (group.memory_bytes, y.sum()) == (0, 160)


@pytest.mark.parametrize(
    ("call", "exception", "words"),
    [
        (lambda: csr_array(WIDE * 1j), TypeError, "complex128"),
        (lambda: csr_array(WIDE * 1j, dtype=float), TypeError, "complex128"),
        (lambda: csr_array(WIDE, dtype=int), TypeError, "float32 or float64"),
        (lambda: csr_array(WIDE) @ np.ones(18, complex), TypeError, "complex128"),
        (lambda: csr_array(WIDE) * 1j, TypeError, "complex"),
        (lambda: csr_array(WIDE) * np.ones(18), TypeError, "use @"),
        (lambda: csr_array(WIDE) @ np.ma.masked_equal(np.arange(18), 3), TypeError, "masked"),
        (lambda: csr_array(None), TypeError, "NoneType"),
        (lambda: csr_array(WIDE, group="cpu"), TypeError, "sharded.Group"),
        (lambda: csr_array(([1], ([0.5], [0]))), TypeError, "integers"),
        (lambda: csr_array(np.ones(3)), ValueError, "two sizes"),
        (lambda: csr_array(WIDE, shape=(3, 3)), ValueError, r"\(12, 18\), not \(3, 3\)"),
        (lambda: csr_array(([1], ([0], [-1])), shape=(2, 2)), ValueError, "-1"),
        (lambda: csr_array(([1], ([2**32], [0])), shape=(2, 2)), ValueError, "4294967296"),
        (lambda: csr_array(([1], [2**32], [0, 1]), shape=(1, 2)), ValueError, "4294967296"),
        (lambda: csr_array(([1], [0], [0, 2]), shape=(1, 2)), ValueError, "offset"),
        (lambda: csr_array(([1], [0], [0, 1]), shape=(4, 2)), ValueError, "offsets"),
        (lambda: csr_array(([1, 2], ([0], [0]))), ValueError, "values"),
        (lambda: csr_array((2, 2**40)), ValueError, "columns"),
        (lambda: csr_array(WIDE) @ np.ones(12), ValueError, r"\(12,\)"),
        (lambda: csr_array(WIDE) @ WIDE, ValueError, "12 x 18"),
        (lambda: csr_array(WIDE).set_values([1, 2]), ValueError, "2 values"),
        (lambda: csr_array("no such file.mtx"), FileNotFoundError, "no such file.mtx"),
        (lambda: csr_array(__file__), ValueError, "test_matrices.py"),
        (lambda: csr_array("gen:nothing:3"), ValueError, "nothing"),
        (lambda: sharded.Group("gpu"), ValueError, "'cuda'"),
        (lambda: sharded.Group("cpu", places=0), ValueError, "one place"),
        (lambda: sharded.Group("cpu", device=0), ValueError, "'cuda'"),
    ],
)
def test_bad_input_is_named(call, exception, words):
    with pytest.raises(exception, match=words):
        call()


def test_a_full_place_is_a_memory_error():
    with pytest.raises(MemoryError, match="bytes"):
        csr_array(WIDE).rebalance(columns=2**42)
