# Spec: [PY-18]
import sys
from pathlib import Path

from support import mpirun


def test_three_ranks():
    program = Path(__file__).with_name("on_ranks.py")
    assert mpirun(3, sys.executable, "-m", "mpi4py", program).count("done") == 3
