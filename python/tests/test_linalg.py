# Spec: [PY-9]
import inspect
import re
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as spla
from numpy.testing import assert_allclose

from sharded import linalg
from support import grid, residual, whole_numbers

GRID, WINDY, B = grid(12), grid(12, wind=2), whole_numbers(144)


def test_the_tests_of_scipy_pass(tmp_path):
    module = "scipy.sparse.linalg._isolve.tests.test_iterative"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "in_place_of_scipy", "--pyargs", module]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-9000:]
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 200


@pytest.mark.parametrize("name", linalg.__all__)
def test_the_signatures_are_those_of_scipy(name):
    def parameters(module):
        every = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in every]

    assert parameters(linalg) == parameters(spla)


@pytest.mark.parametrize(
    ("name", "A", "options"),
    [
        ("cg", GRID, {}),
        ("minres", GRID, {"shift": 1.5}),
        ("minres", spla.aslinearoperator(GRID), {"shift": 1.5}),
        ("bicgstab", WINDY, {}),
        ("gmres", WINDY, {"restart": 4, "callback_type": "x"}),
        ("gmres", WINDY, {"restart": 4, "callback_type": "pr_norm"}),
        ("gmres", WINDY, {"restart": 4, "callback_type": "legacy"}),
    ],
)
@pytest.mark.parametrize("M", [None, sp.diags_array(np.linspace(1, 9, 144))])
def test_the_iterates_are_those_of_scipy(name, A, options, M):
    def run(module):
        seen = []
        solver = getattr(module, name)
        x, info = solver(A, B, M=M, maxiter=6, callback=lambda x: seen.append(x + 0), **options)
        return x, info, seen

    for ours, theirs in zip(run(linalg), run(spla), strict=True):
        assert_allclose(ours, theirs, rtol=1e-7, atol=1e-10)


def test_info_tells_of_a_breakdown():
    assert linalg.cg(GRID - 3 * sp.identity(144), B)[1] < 0
    assert linalg.gmres(GRID, np.nan * B)[1] < 0
    assert linalg.cg(GRID, B, rtol=1e-30)[1] > 0


def test_minres_checks_and_shows(capsys):
    with pytest.raises(ValueError, match="non-symmetric matrix"):
        linalg.minres(WINDY, B, check=True)
    with pytest.raises(ValueError, match="non-symmetric preconditioner"):
        linalg.minres(GRID, B, M=WINDY, check=True)
    x, info = linalg.minres(GRID, B[:, None], check=True, show=True)
    assert info == 0 and residual(GRID, x, B) <= 1e-5
    assert float(capsys.readouterr().out.split()[-1]) <= 1e-5
