"""A project of someone else's, as the README describes it."""

from __future__ import annotations

import tempfile
import unittest
from pathlib import Path

from toolchain import ROOT, cached, mpi_build, run

PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES CXX)
add_subdirectory([[{ROOT}]] sharded)
add_executable(app)
sharded_target_sources(app main.cu)
target_link_libraries(app PRIVATE sharded::sharded)
"""
MAIN = """
#include <sharded/places/launch.hpp>
static_assert(NVCC_WANTED == NVCC_SEEN);
void run(const sharded::stream& on, int* out) {
  launch(on, "mine", 1, [=] SHARDED_FN(std::size_t i) { out[i] = 1; }, sharded::writes(out, 1));
}
"""
SEEN = "#ifdef __CUDACC__\n#define NVCC_SEEN 1\n#else\n#define NVCC_SEEN 0\n#endif\n"
MPI_PROJECT = PROJECT.replace("sharded::sharded", "sharded::mpi")
MPI_MAIN = """
#include <sharded/mpi/processes.hpp>
int main() { return sharded::rank_on_machine(MPI_COMM_WORLD); }
"""


class Consumer(unittest.TestCase):
    def assert_runs(self, *command: str | Path) -> str:
        done = run(*command)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def compile_main(self, project: str, main: str, *options: str) -> Path:
        """The object alone, in the directory returned: the rest of the run builds the library."""
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        Path(directory.name, "CMakeLists.txt").write_text(project, encoding="utf-8")
        Path(directory.name, "main.cu").write_text(main, encoding="utf-8")
        build = Path(directory.name, "build")
        same = [f"-D{name}={cached(name)}" for name in ("SHARDED_ENABLE_CUDA", "CMAKE_CXX_COMPILER")]
        self.assert_runs("cmake", "-GNinja", "-S", directory.name, "-B", build, *same, *options)
        self.assert_runs("ninja", "-C", build, "CMakeFiles/app.dir/main.cu.o")
        return build

    def test_a_cxx_project_compiles_a_cu_file(self) -> None:
        """[BUILD-9] [BUILD-27]"""
        main = SEEN + MAIN.replace("NVCC_WANTED", str(int(cached("SHARDED_ENABLE_CUDA") == "ON")))
        self.compile_main(PROJECT, main, "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON")

    def test_a_project_links_the_mpi_library(self) -> None:
        """[BUILD-27]"""
        libraries = list(mpi_build().glob("libsharded*.a"))
        flags = f"-DCMAKE_CXX_FLAGS={cached('CMAKE_CXX_FLAGS')}"
        build = self.compile_main(MPI_PROJECT, MPI_MAIN, "-DSHARDED_ENABLE_MPI=ON", flags)
        # The project's own link command, on the libraries that are already built.
        for library in libraries:
            (build / "sharded" / library.name).symlink_to(library.resolve())
        link = self.assert_runs("ninja", "-C", build, "-t", "commands", "-s", "app")
        self.assert_runs("sh", "-c", f'cd "$0" && {link}', build)
