"""MPI stays in its own layer."""

import re
import unittest

from includes import LIBRARY, MPI_HEADER, code_under
from toolchain import ROOT, cached, mpi_build, run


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
        texts = {f: (ROOT / f).read_text(encoding="utf-8") for f in code_under(*LIBRARY)}
        users = [f for f, text in texts.items() if re.search(r'#\s*include\s*[<"]mpi\.h[>"]', text)]
        self.assertTrue(users)
        self.assertEqual([file for file in users if "/mpi/" not in file and file != MPI_HEADER], [])
