"""A project of someone else's, as the README describes it."""

from __future__ import annotations

import tempfile
import unittest
from pathlib import Path

from toolchain import ROOT, cached, run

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


class Consumer(unittest.TestCase):
    def test_a_cxx_project_compiles_a_cu_file(self) -> None:
        """[BUILD-9]"""
        cuda = cached("SHARDED_ENABLE_CUDA")
        options = [f"-DSHARDED_ENABLE_CUDA={cuda}", f"-DCMAKE_CXX_COMPILER={cached('CMAKE_CXX_COMPILER')}"]
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "CMakeLists.txt").write_text(PROJECT, encoding="utf-8")
            main = SEEN + MAIN.replace("NVCC_WANTED", str(int(cuda == "ON")))
            Path(directory, "main.cu").write_text(main, encoding="utf-8")
            build = Path(directory, "build")
            done = run("cmake", "-GNinja", "-S", directory, "-B", build, *options)
            self.assertEqual(done.returncode, 0, done.stderr)
            # The object alone: the rest of the run builds and links the library.
            done = run("ninja", "-C", build, "CMakeFiles/app.dir/main.cu.o")
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
