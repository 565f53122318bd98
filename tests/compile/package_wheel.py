"""pip builds the Python package, and it works outside the checkout."""

import json
import re
import sys
import zipfile

from consumers import Consumer, need_programs
from toolchain import cached, enabled

SOLVE = """
import numpy as np, sharded
A = sharded.csr_array("gen:poisson7:12")
print(sharded.solve(A, A @ np.ones(1728)).iterations, A.group.backend, sharded._core.__file__)
"""


class Wheel(Consumer):
    def test_a_wheel_from_a_git_url_solves(self) -> None:
        """[PY-17]"""
        need_programs("git", "ldd")
        if enabled("CUDA") and "-O0" in cached("CMAKE_CUDA_FLAGS_RELEASE"):
            self.skipTest("needs a build with the kernels optimized, as a wheel has them")
        programs, wheels = self.scratch / "environment/bin", self.scratch / "wheels"
        self.assert_runs(sys.executable, "-m", "venv", programs.parent)
        # With no GPU in sight, either build must fall back to the CPU.
        self.set_environment(SHARDED_BACKEND="", CUDA_VISIBLE_DEVICES="", PYTHONPATH="")
        options = [] if enabled("CUDA") else ["-Ccmake.define.SHARDED_ENABLE_CUDA=OFF"]
        url = f"git+{self.publish('build')}"
        self.assert_runs(programs / "pip", "wheel", "--no-deps", f"-w{wheels}", *options, url)
        (wheel,) = wheels.iterdir()
        with zipfile.ZipFile(wheel) as archive:
            names = {name for name in archive.namelist() if not name.startswith("sharded-")}
        self.assertLessEqual({"sharded/py.typed", "sharded/_core.pyi", "sharded/torch.py"}, names)
        self.assertEqual([name for name in names if not name.startswith("sharded/")], [])

        self.assert_runs(programs / "pip", "install", "--no-compile", wheel)
        iterations, backend, module = self.assert_runs(programs / "python", "-Ic", SOLVE).split()
        report = self.assert_runs(programs / "sharded", "solve", "gen:poisson7:12", "--json")
        self.assertEqual((int(iterations), backend), (json.loads(report)["iterations"], "cpu"))
        for file in (module, programs / "sharded"):
            self.assertEqual(re.findall(r"lib(?:cu|nv)\w+", self.assert_runs("ldd", file)), [])
