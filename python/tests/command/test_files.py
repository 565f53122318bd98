# Spec: [CLI-74][CLI-75][CLI-76][IO-38]
"""The command against files that NumPy and SciPy themselves write and read."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal

COMMAND = Path(os.environ["SHARDED_BUILD_DIR"]) / "bin" / "sharded"
DENSE = np.array([[4, 0, -1, 0], [0, 3, 0, 0], [7, 0, 5, 2], [0, 0, 1, 6]])
X = np.array([1, 10, 100, 1000])


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


def product(matrix, *flags):
    subprocess.run([COMMAND, "spmv", matrix, "--x", "x.npy", "--out", "y.npy", *flags], check=True)
    return np.load("y.npy")


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("compressed", [False, True])
def test_what_save_npz_writes(form, compressed):
    scipy.sparse.save_npz("a.npz", scipy.sparse.csr_array(DENSE).asformat(form), compressed)
    assert_array_equal(product("a.npz"), DENSE @ X)


@pytest.mark.parametrize("dtype", ["f2", ">f4", "f8", "i1", ">i8"])
def test_what_save_writes(dtype):
    np.save("a.npy", np.asfortranarray(DENSE[:3], dtype))
    assert_array_equal(product("a.npy", "--columns", "2"), np.outer(DENSE[:3] @ X, [1, 2]))


def write_edges(path):
    rows, cols = np.nonzero(DENSE)
    table = np.column_stack([rows, cols, DENSE[rows, cols]])
    np.savetxt(path, table, "%d", ",", header="from,to,weight", comments="")


def write_triplets_from_one(path):
    rows, cols = np.nonzero(DENSE)
    np.savetxt(path, np.column_stack([rows + 1, cols + 1, DENSE[rows, cols]]))


def write_harwell_boeing(path):
    scipy.io.hb_write(path, scipy.sparse.csc_matrix(DENSE * 1.0))


def write_matlab(path):
    scipy.io.savemat(path, {"Problem": {"A": scipy.sparse.csc_matrix(DENSE * 1.0)}}, False)


def write_triplets_as_r_does(path):
    entries = enumerate(zip(*np.nonzero(DENSE), strict=True), 1)
    rows = [f'"{k}" {i + 1} {j + 1} {DENSE[i, j]}\n' for k, (i, j) in entries]
    Path(path).write_text("".join(['"from" "to" "w"\n', *rows]))


def follow_the_advice(*arguments):
    refusal = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=False)
    assert refusal.returncode == 2
    subprocess.run([sys.executable, *shlex.split(refusal.stderr.split("python3")[-1])], check=True)


@pytest.mark.parametrize(
    "write",
    [
        write_edges,
        write_triplets_from_one,
        write_triplets_as_r_does,
        write_harwell_boeing,
        write_matlab,
    ],
)
def test_the_advice_converts_the_file(write):
    write("FILE")
    follow_the_advice("spmv", "FILE")
    assert_array_equal(product("A.mtx"), DENSE @ X)


@pytest.mark.parametrize("size", [3, 6])
@pytest.mark.parametrize(
    ("name", "label", "between", "point"),
    [("{}", "{}", ",", "."), ('"V{}"', '"{}"', ",", "."), ('"V{}"', '"{}"', ";", ",")],
)
def test_the_advice_converts_a_dense_table(size, name, label, between, point):
    dense = 4 * np.eye(size) + np.eye(size, k=2) / 2
    first = 0 if name == "{}" else 1
    lines = [["", *(name.format(first + k) for k in range(size))]]
    for k, row in enumerate(dense):
        lines.append([label.format(first + k), *(str(v).replace(".", point) for v in row)])
    # Without an index, the header of three columns cannot be told from an edge.
    for skipped in [0] if size == 3 else [0, 1]:
        Path("FILE").write_text("".join(between.join(line[skipped:]) + "\n" for line in lines))
        follow_the_advice("info", "FILE")
        assert_array_equal(scipy.io.mmread("A.mtx").toarray(), dense)


@pytest.mark.parametrize("version", ["4", "5"])
@pytest.mark.parametrize("shape", ["row", "column"])
def test_the_advice_converts_a_matlab_vector(version, shape):
    np.save("a.npy", DENSE)
    scipy.io.savemat("FILE", {"A": X * 2.0}, False, format=version, oned_as=shape)
    follow_the_advice("spmv", "a.npy", "--x", "FILE")
    subprocess.run([COMMAND, "spmv", "a.npy", "--x", "A.mtx", "--out", "y.npy"], check=True)
    assert_array_equal(np.load("y.npy"), DENSE @ X * 2)
