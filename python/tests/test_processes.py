# Spec: [PY-10][PY-11]
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sharded
from support import grid, run_python, whole_numbers

# GMRES(1) gains nothing on a rotation, so this runs no Python and never ends.
ENDLESS = "sharded.linalg.gmres([[0, 1], [-1, 0]], [1, 0], restart=1, maxiter=10**15)"


def test_a_long_call_lets_threads_run_and_answers_ctrl_c():
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        sharded.linalg.gmres([[0, 1], [-1, 0]], [1, 0], restart=1, maxiter=10**15)
    assert sharded.solve(grid(5), np.ones(25)).converged


def test_threads_share_a_matrix():
    A, sides = sharded.csr_array(grid(15)), whole_numbers(12, 225)

    def work(b):
        return A.T @ sharded.solve(A, b, M=sharded.amg(2 * A)).x

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(work, sides)), [work(b) for b in sides])


def test_nothing_crashes_at_exit():
    code = f"""
import atexit, threading, time
atexit.register(lambda: print((A @ np.ones(400)).sum()))
import numpy as np, sharded
A = sharded.csr_array("gen:poisson5:20")
cycle = [sharded.amg(A), A.T]
cycle.append(cycle)
def churn(group):
    while True:
        sharded.solve("gen:poisson5:20", np.ones(400), M=lambda r: r, group=group)
threading.Thread(target=churn, args=[sharded.Group()], daemon=True).start()
threading.Thread(target=lambda: {ENDLESS}, daemon=True).start()
time.sleep(0.3)
"""
    assert run_python(code) == "80.0\n"


def test_after_fork_a_matrix_works_or_raises():
    code = f"""
import os, threading, time, warnings
import numpy as np, sharded
warnings.simplefilter("ignore", DeprecationWarning)
def in_child(*groups):
    global A
    if os.fork() == 0:
        for group in groups:
            try:
                A = sharded.csr_array("gen:poisson5:200", group=group()) if group else A
                print((A @ np.ones(40000)).sum(), flush=True)
            except RuntimeError as error:
                print("fork" in str(error), flush=True)
        raise SystemExit
    assert os.wait()[1] == 0
A = sharded.csr_array("gen:poisson5:200")
A @ np.ones(40000)
in_child(None)
threading.Thread(target=lambda: {ENDLESS}, daemon=True).start()
time.sleep(0.2)
in_child(None, lambda: sharded.Group("cpu"))
"""
    first = "True" if sharded.default_group().backend == "cuda" else "800.0"
    assert run_python(code).split() == [first, "True", "800.0"]
