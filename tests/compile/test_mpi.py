"""MPI stays in its own layer, and its leaks are told from ours."""

from __future__ import annotations

import os
import re
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from includes import MPI_HEADER, code_under
from toolchain import ROOT, cached, host_compile, mpi_build, mpi_flags, run

sys.path.insert(0, str(ROOT / "scripts"))
from conformance import mpi

LEAKY = """
#include "tests/compile/mpi/open_mpi_leaks.cpp"
#include <mpi.h>
int* volatile kept;
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int i = 0; argc > 1 && i < 100; ++i) kept = new int;
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
"""


class Mpi(unittest.TestCase):
    def mpi_symbols(self, library: str) -> list[str]:
        done = run(cached("CMAKE_NM"), mpi_build() / library)
        self.assertEqual(done.returncode, 0, done.stderr)
        return re.findall(r"\b(?:MPI|ompi)_\w+", done.stdout)

    def test_only_the_opt_in_library_calls_mpi(self) -> None:
        """[BUILD-26]"""
        self.assertEqual(self.mpi_symbols("libsharded.a"), [])
        self.assertIn("MPI_Comm_dup", self.mpi_symbols("libsharded_mpi.a"))

    def test_only_mpi_directories_include_its_header(self) -> None:
        """[BUILD-26]"""
        texts = {f: (ROOT / f).read_text(encoding="utf-8") for f in code_under("src", "backends")}
        users = [f for f, text in texts.items() if re.search(r'#\s*include\s*[<"]mpi\.h[>"]', text)]
        self.assertTrue(users)
        self.assertEqual([file for file in users if "/mpi/" not in file and file != MPI_HEADER], [])

    def test_our_leak_fails_and_open_mpis_do_not(self) -> None:
        """[BUILD-34]"""
        flags = [*mpi_flags(), "-fsanitize=address", f"-I{ROOT}", "-Wl,--no-as-needed"]
        flags += [cached(f"MPI_{name}_LIBRARY") for name in cached("MPI_CXX_LIB_NAMES").split(";")]
        with tempfile.TemporaryDirectory() as directory, mpi.environment() as variables:
            program = Path(directory, "leaky")
            built = host_compile(LEAKY, *flags, f"-o{program}")
            self.assertEqual(built.returncode, 0, built.stderr)
            with mock.patch.dict(os.environ, variables):
                clean = run(*mpi.launch([[program], [program]]))
                leaky = run(*mpi.launch([[program], [program, "leak"]]))
        self.assertEqual((clean.returncode, clean.stderr), (0, ""))
        self.assertNotEqual(leaky.returncode, 0)
        self.assertRegex(leaky.stderr, r"Direct leak of .*\n.*operator new.*\n.* in main ")
