"""The sanitizers' build tells Open MPI's leaks from ours."""

import sys

from sandbox import SCRIPTS, Sandbox

sys.path.insert(0, str(SCRIPTS.parent / "tests/compile"))
from toolchain import ROOT, cached, host_compile, mpi_flags, mpiexec, run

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


class Leaks(Sandbox):
    def test_our_leak_fails_and_open_mpis_do_not(self) -> None:
        flags = [*mpi_flags(), "-fsanitize=address", f"-I{ROOT}", "-Wl,--no-as-needed"]
        flags += [cached(f"MPI_{name}_LIBRARY") for name in cached("MPI_CXX_LIB_NAMES").split(";")]
        program = self.root / "leaky"
        built = host_compile(LEAKY, *flags, f"-o{program}")
        self.assertEqual(built.returncode, 0, built.stderr)
        clean, leaky = run(*mpiexec(program)), run(*mpiexec(program, "leak"))
        self.assertEqual((clean.returncode, clean.stderr), (0, ""))
        self.assertNotEqual(leaky.returncode, 0)
        self.assertRegex(leaky.stderr, r"Direct leak of .*\n.*operator new.*\n.* in main ")
