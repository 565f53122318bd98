"""A plugin for a run of SciPy's own tests: it puts our solvers in the place of SciPy's.

Tests of the other solvers are left out, and so are those with complex numbers.
"""

import functools

import numpy as np
import scipy.sparse.linalg._isolve as theirs
from scipy._lib import _array_api

import sharded

OURS = [getattr(sharded.linalg, name) for name in sharded.linalg.__all__]
ONLY_COMPLEX = ("test_abi", "test_maxiter_worsening")

for solver in OURS:
    # Later releases look up the array libraries that each solver takes.
    table = _array_api.xp_capabilities_table
    table[solver] = table.get(getattr(theirs, solver.__name__))
    setattr(theirs, solver.__name__, solver)


@functools.cache
def is_complex(case):
    return np.iscomplexobj(case.A)


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        given = getattr(getattr(item, "callspec", None), "params", {})
        case = given.get("case")
        solver = given.get("solver", getattr(case, "solver", OURS[0]))
        is_of_others = solver not in OURS or item.originalname in (
            "test_show",
            "test_leftright_precond",
        )
        return not (
            is_of_others or item.originalname in ONLY_COMPLEX or (case and is_complex(case))
        )

    items[:] = filter(is_wanted, items)
