# Spec: [AMG-14]
"""The solver suite at 30,000 rows, by the command."""

import json
import subprocess
import sys

import pytest

from support import PROGRAMS, ROOT, mpirun

GRIDS = ["gen:poisson5:174", "gen:poisson7:32", "gen:poisson27:32"]
FILES = ["reservoir", "poisson", "jumps", "anisotropic", "convection", "elasticity"]
# NCCL takes processes on one GPU only if it believes them to be on different hosts.
AS_IF_ON_OWN_HOST = 'NCCL_HOSTID=$$ NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 exec "$@"'


def has_nccl():
    return json.loads(subprocess.check_output([PROGRAMS / "sharded", "info", "--json"]))["nccl"]


def arguments_for(name, folder):
    if name in GRIDS:
        return [name]
    write = [sys.executable, ROOT / "bench/systems.py", "--rows", "30000", "--mtx", "--out", folder]
    subprocess.run([*write, name], check=True, capture_output=True)
    modes = ["--near-null-space", folder / f"{name}_B.mtx", "--block-size", "3"]
    given = [folder / f"{name}.mtx", "--rhs", folder / f"{name}_b.mtx"]
    return given + (modes if name == "elasticity" else [])


@pytest.mark.parametrize("name", GRIDS + FILES)
def test_processes_write_the_file_that_one_does(name, tmp_path):
    out = tmp_path / "x.mtx"
    solve = [PROGRAMS / "sharded", "solve", *arguments_for(name, tmp_path), "--json", "--out", out]
    report = json.loads(subprocess.check_output(solve))
    assert report["converged"] and report["levels"] > 1
    expected = out.read_bytes()
    cut = report["rows"] // 3 + 1
    runs = [(2, [], []), (3, [], []), (4, [], ["--split", f"{cut},{cut},{2 * cut}"])]
    if name == "convection":
        runs.append((4, ["--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo"], []))
    if report["backend"] == "cuda" and has_nccl():
        runs.append((2, ["sh", "-c", AS_IF_ON_OWN_HOST, "sh"], ["--transport", "nccl"]))
    for ranks, before, after in runs:
        out.unlink()
        across = json.loads(mpirun(ranks, *before, *solve, *after))
        assert (across["processes"], across["levels"]) == (ranks, report["levels"])
        assert (across["process_list"][0]["transport"] == "nccl") == ("nccl" in after)
        assert out.read_bytes() == expected
