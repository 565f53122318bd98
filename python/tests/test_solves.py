# Spec: [PY-5][PY-6][PY-7][PY-8][PY-12]
import ast
import json
import pickle
import subprocess

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as spla
from numpy.testing import assert_allclose, assert_array_equal

import sharded
from support import PROGRAMS, ROOT, examples, grid, residual, whole_numbers

GRID, WINDY, B = grid(20), grid(20, wind=2), whole_numbers(400)


@pytest.mark.parametrize(("A", "method"), [(GRID, "cg"), (WINDY, "bicgstab")])
def test_a_solve_chooses_its_method(A, method):
    result = sharded.solve(A, B)
    assert (result.converged, result.reason, result.method) == (True, "converged", method)
    assert_allclose(result.relative_residual, residual(A, result.x, B), rtol=1e-4)
    assert result.relative_residual <= result.attained_tolerance <= 1e-8
    assert (len(result.history), result.history[0]) == (result.iterations + 1, 1)
    assert f"iterations={result.iterations}" in repr(result)


def test_every_kind_of_system_and_preconditioner():
    halves = sp.identity(400) / 4
    systems = [GRID.toarray(), sharded.csr_array(GRID), spla.aslinearoperator(GRID), GRID.dot]
    others = [halves, sharded.amg(GRID), sharded.amg(GRID.astype("f4")), lambda r: r / 4]
    for A, M in zip(systems, others, strict=True):
        assert residual(GRID, sharded.solve(A, B, M=M).x, B) < 1e-8
    for M in ("none", "jacobi", "amg"):
        assert sharded.solve(GRID, B, M=M).used_multigrid == (M == "amg")


def test_options_reach_the_solver():
    full = sharded.solve(WINDY, B, method="gmres")
    assert sharded.solve(WINDY, B, method="gmres", restart=3).iterations != full.iterations
    for looser in ({"rtol": 1e-3}, {"atol": 1}):
        assert 0 < sharded.solve(WINDY, B, method="gmres", **looser).iterations < full.iterations
    guess = full.x.copy()
    assert sharded.solve(WINDY, B, guess).iterations == 0
    sharded.solve(WINDY, 2 * B, guess)
    assert_array_equal(guess, full.x)
    seen = []
    watched = sharded.solve(GRID, B, callback=seen.append)
    assert_allclose([residual(GRID, x, B) for x in seen], watched.history[1:], rtol=1e-4)


def test_types_and_blocks():
    assert sharded.solve(GRID.astype("f4"), B.astype("f4")).x.dtype == np.float32
    assert_array_equal(sharded.solve(GRID.astype("f4"), B.astype(int)).x, sharded.solve(GRID, B).x)
    block = np.column_stack([0 * B, B, np.ones(400)])
    result = sharded.solve(GRID, block)
    alone = [sharded.solve(GRID, column) for column in block.T]
    assert_array_equal(result.x, np.column_stack([each.x for each in alone]))
    assert result.iterations == max(each.iterations for each in alone)
    assert sharded.solve(GRID, block, x0=result.x).iterations == 0
    assert sharded.solve(GRID, B[:, None]).x.shape == (400, 1)


def test_a_block_reports_its_worst_column():
    block = np.column_stack([(-1.0) ** np.arange(400), np.ones(400), B])
    result = sharded.solve(GRID, block, maxiter=3, check=False)
    residuals = [residual(GRID, x, b) for x, b in zip(result.x.T, block.T, strict=True)]
    assert result.relative_residual == pytest.approx(max(residuals))


def test_a_failure_raises_with_its_result():
    with pytest.raises(sharded.NotConvergedError, match="raise maxiter") as raised:
        sharded.solve(GRID, B, maxiter=3)
    quiet = sharded.solve(GRID, B, maxiter=3, check=False)
    for result in (raised.value.result, pickle.loads(pickle.dumps(raised.value)).result, quiet):
        assert (result.converged, result.reason, result.iterations) == (False, "max_iterations", 3)
        assert_array_equal(result.x, quiet.x)
    with pytest.raises(sharded.NotConvergedError, match="NaN"):
        sharded.solve(GRID, np.column_stack([B, np.nan * B]))


def test_a_failure_names_a_tolerance_that_can_be_met():
    for limit in range(15, 25):
        with pytest.raises(sharded.NotConvergedError, match="meets rtol=") as raised:
            sharded.solve(GRID, B, maxiter=limit)
        named = float(str(raised.value).split("rtol=")[1])
        assert sharded.solve(GRID, B, maxiter=limit, rtol=named).converged


def test_an_exception_of_a_function_reaches_the_caller():
    def fail(x):
        raise KeyError("mine")

    A = sharded.csr_array(GRID)
    for option in ("M", "callback"):
        with pytest.raises(KeyError, match="mine"):
            sharded.solve(A, B, **{option: fail})
    assert sharded.solve(A, B).converged


def test_multigrid():
    M = sharded.amg(GRID)
    assert (M.levels[0], M.end, len(M.levels)) == ((400, GRID.nnz), "small_enough", 2)
    assert 1 < M.operator_complexity < 2 and "400" in repr(M)
    block = whole_numbers(400, 2)
    assert_array_equal(M @ block, np.column_stack([M @ column for column in block.T]))
    assert spla.cg(GRID, B, M=M, rtol=1e-8, maxiter=20)[1] == 0
    for solver in sharded.linalg.__all__:
        x, info = getattr(sharded.linalg, solver)(GRID, B, M=M, rtol=1e-10, maxiter=25)
        assert info == 0 and residual(GRID, x, B) <= 1e-10
    with pytest.raises(NotImplementedError, match="no transpose"):
        spla.bicg(GRID, B, M=M)
    before = M @ B
    M.refresh(4 * GRID)
    assert_allclose(M @ B, before / 4)


def test_modes():
    points = np.random.default_rng(0).random((200, 2))
    modes = sharded.rigid_body_modes(points)
    assert modes.shape == (400, 3)
    # A rigid motion changes no distance.
    moves = modes.reshape(200, 2, 3)
    assert_allclose(np.einsum("nd,ndm->nm", points - points[0], moves - moves[0]), 0, atol=1e-14)
    assert sharded.amg(GRID, B=modes, block_size=2).levels[1][0] % 3 == 0
    result = sharded.solve(GRID, B, B=np.asfortranarray(modes), block_size=2)
    assert result.used_multigrid and result.setup_seconds > 0


@pytest.mark.parametrize(
    ("options", "exception", "words"),
    [
        ({"b": B[:5]}, ValueError, r"\(5,\)"),
        ({"A": GRID[:, :9]}, ValueError, "square"),
        ({"A": spla.aslinearoperator(GRID * 1j)}, TypeError, "complex"),
        ({"b": B * 1j}, TypeError, "complex"),
        ({"x0": B[:5]}, ValueError, "x0"),
        ({"rtol": -1}, ValueError, "rtol"),
        ({"maxiter": -1}, ValueError, "maxiter"),
        ({"method": "lu"}, ValueError, "'gmres'"),
        ({"M": "ilu"}, ValueError, "'jacobi'"),
        ({"M": lambda r: r[:5]}, ValueError, "M returned"),
        ({"M": lambda r: r * 1j}, TypeError, "M returned"),
        ({"B": np.ones((6, 400))}, ValueError, "400 rows"),
        ({"block_size": 7}, ValueError, "block size is 7"),
        ({"method": "cg", "restart": 5}, ValueError, "GMRES"),
    ],
)
def test_bad_input_is_named(options, exception, words):
    with pytest.raises(exception, match=words):
        sharded.solve(**{"A": GRID, "b": B, **options})


def digest(x):
    hashed = 0xCBF29CE484222325
    for byte in x.tobytes():
        hashed = (hashed ^ byte) * 0x100000001B3 % 2**64
    return f"{hashed:016x}"


@pytest.mark.parametrize("name", ["gen:poisson7:12", "gen:poisson5:142"])
def test_python_cpp_and_the_command_agree(name):
    A = sharded.csr_array(sharded.csr_array(name).to_scipy().tocsc())
    result = sharded.solve(A, A @ np.ones(A.shape[0]))
    assert result.used_multigrid == (A.shape[0] > 20_000)
    assert subprocess.check_output([PROGRAMS / "solve_in_cpp", name]) == result.x.tobytes()
    report = json.loads(subprocess.check_output([PROGRAMS / "sharded", "solve", name, "--json"]))
    assert report["digest"] == digest(result.x)


def test_the_manual_runs():
    programs = list(examples(need_gpu=False))
    assert len(programs) >= 2
    for program in programs:
        exec(program, {})


def test_the_stub_names_what_the_module_has():
    def declared(node):
        return {getattr(each, "name", None) or ast.unparse(each).split()[0] for each in node.body}

    stub = ast.parse((ROOT / "python/sharded/_core.pyi").read_text("utf-8"))
    needs_mpi = {"Processes"} - set(vars(sharded._core))
    classes = [
        (each, vars(sharded._core)[each.name])
        for each in stub.body
        if hasattr(each, "bases") and each.name not in needs_mpi
    ]
    assert {name for name in dir(sharded._core) if name[0] != "_"} <= {
        name.rstrip(":") for name in declared(stub)
    }
    for node, own in classes:
        assert declared(node) - {"__init__"} == {name for name in vars(own) if name[0] != "_"}
