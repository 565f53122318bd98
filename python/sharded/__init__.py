"""Sparse matrices and linear solvers for a GPU or all CPU cores, with bitwise equal results.

>>> import numpy as np, sharded
>>> A = sharded.csr_array("gen:poisson7:32")
>>> sharded.solve(A, np.ones(A.shape[0])).converged
True

Matrices may come from SciPy, CuPy or PyTorch, and results are the kind of array that went in.
`sharded.linalg` has SciPy's solvers, and `sharded.torch` has gradients.
"""

import importlib
from types import ModuleType

from sharded import _core, linalg
from sharded._group import Group, default_group
from sharded._matrix import Rebalanced, csr_array
from sharded._multigrid import amg, rigid_body_modes
from sharded._solve import NotConvergedError, SolveResult, solve

__version__: str = _core.version
__all__ = [
    "Group",
    "NotConvergedError",
    "Rebalanced",
    "SolveResult",
    "amg",
    "csr_array",
    "default_group",
    "linalg",
    "rigid_body_modes",
    "solve",
]


def __getattr__(name: str) -> ModuleType:
    if name == "torch":
        return importlib.import_module("sharded.torch")
    raise AttributeError(f"module 'sharded' has no attribute {name!r}")
