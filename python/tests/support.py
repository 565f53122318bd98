import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ["SHARDED_BUILD_DIR"], "bin")


def random_matrix(rows, columns, seed=0, dtype=np.float64):
    """Small whole numbers, so that no order of a sum changes it."""
    rng = np.random.default_rng(seed)
    dense = rng.integers(-9, 10, (rows, columns)) * (rng.random((rows, columns)) < 0.3)
    return sp.csr_array(dense.astype(dtype))


def whole_numbers(*shape, seed=1):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(np.float64)


def grid(side, wind=0.0):
    line = sp.diags_array([-1 - wind, 2.0 + wind, -1], offsets=[-1, 0, 1], shape=(side, side))
    return sp.csr_array(sp.kronsum(line, line))


def residual(A, x, b):
    return np.linalg.norm(b - A @ x) / np.linalg.norm(b)


def assert_same(ours, expected):
    copy = ours.to_scipy()
    assert sp.csr_array((copy.data, copy.indices, copy.indptr), copy.shape).has_canonical_format
    np.testing.assert_array_equal(copy.toarray(), sp.csr_array(expected).toarray(), strict=False)
    assert ours.shape == expected.shape


def run_python(code, **options):
    """Its output. It must end well, and print no error."""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def mpirun(ranks, *command):
    """Its output. It must end well."""
    line = ["mpirun", "-n", str(ranks), *command]
    done = subprocess.run(line, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def programs_of(page, word=""):
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text("utf-8"))
    return [each for each in blocks if word in each]


def examples(need_gpu):
    """For each page of the manual, its blocks of Python for one process, as one program."""
    absent = "mpi4py" if need_gpu else "mpi4py|cupy|torch"
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        if blocks := [each for each in programs_of(page) if not re.search(absent, each)]:
            yield "\n".join(blocks)
