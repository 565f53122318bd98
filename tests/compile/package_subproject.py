"""A project that builds this one as a part of its own."""

import re
from pathlib import Path

from consumers import Consumer, files_under, need_programs, same_as_build
from includes import LIBRARY, code_under
from toolchain import BUILD, ROOT, cached, enabled, host_compile, mpi_build

# All that the command, the tests, the benchmarks and sharded::mpi need.
HIDDEN_PACKAGES = [
    "CLI11",
    "fmt",
    "nlohmann_json",
    "LibArchive",
    "Catch2",
    "rapidcheck",
    "Python3",
    "Eigen3",
    "MPI",
]
HIDDEN_INCLUDE = (
    r"#include <((?:CLI/|fmt/|nlohmann/|catch2/|rapidcheck|Eigen/|mpi\.h|archive)[^>]*)>"
)

# Make, unlike Ninja, runs the compiler in a subproject's own directory, and can build a program
# without its libraries.
GENERATOR = "-GUnix Makefiles"


class Subproject(Consumer):
    def make(self, *targets: str) -> None:
        self.assert_runs("make", "-C", self.build, *targets)

    def borrow_libraries(self, directory: Path) -> None:
        """Those of the build under test, for the project's own commands to link."""
        for library in BUILD.glob("libsharded*.a"):
            (directory / library.name).symlink_to(library.resolve())

    def hide_dependencies(self) -> list[str]:
        """Makes an error of each such #include, and returns the options that hide the packages."""
        for file in code_under(*LIBRARY, "tests", "bench"):
            for name in re.findall(HIDDEN_INCLUDE, (ROOT / file).read_text(encoding="utf-8")):
                header = self.scratch / "hidden" / name
                header.parent.mkdir(parents=True, exist_ok=True)
                header.write_text("#error hidden\n", encoding="utf-8")
        self.set_environment(CPATH=str(self.scratch / "hidden"))
        self.assertIn("#error hidden", host_compile("#include <fmt/format.h>", "-E").stderr)
        return [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in HIDDEN_PACKAGES]

    def test_fetching_builds_the_library_alone(self) -> None:
        """[BUILD-9] [BUILD-27] [BUILD-41] [BUILD-42]"""
        need_programs("git", "make")
        # With the layout and the flags of the build under test, ccache has all of the library.
        source, binary = self.scratch / "sharded", self.scratch / "sharded/build/fetched"
        options = [
            f"-DGIT_URL={self.publish('build/fetched')}",
            f"-DFETCH_OPTIONS=SOURCE_DIR;{source};BINARY_DIR;{binary}",
            *same_as_build("SHARDED_ENABLE_CUDA", "SHARDED_UNITY_BUILD", "SHARDED_UNITY_BUILD_CU"),
            *self.hide_dependencies(),
        ]
        if cached("CMAKE_CXX_COMPILER_LAUNCHER") and not enabled("CUDA"):
            options += same_as_build("CMAKE_BUILD_TYPE", "SHARDED_WARNINGS_AS_ERRORS")
            options += ["-DCMAKE_CXX_EXTENSIONS=OFF"]
        self.assert_runs(*self.cmake(GENERATOR, "-DCALLABLE=ON", *options))
        self.assertEqual([path.name for path in binary.rglob("*.dir")], ["sharded.dir"])
        if enabled("CUDA"):  # nvcc would take many minutes.
            self.borrow_libraries(binary)
            self.make("host/fast", "callable/fast")
        else:
            self.make("all")
        self.assert_main_job("host")
        self.assert_main_job("callable")

        self.assertIn("Total Tests: 0", self.assert_runs("ctest", "-N", "--test-dir", self.build))
        self.assert_runs("cmake", "--install", self.build, "--prefix", self.scratch / "prefix")
        self.assertEqual(files_under(self.scratch / "prefix"), set())

    def test_a_subdirectory_gives_the_mpi_library(self) -> None:
        """[BUILD-9] [BUILD-27]"""
        need_programs("make")
        mpi_build()
        options = same_as_build("SHARDED_ENABLE_CUDA", "SHARDED_ENABLE_MPI")
        self.assert_runs(*self.cmake(GENERATOR, f"-DSUBDIRECTORY={ROOT}", *options))
        self.borrow_libraries(self.build / "sharded")
        self.make("ranks/fast")
        self.assert_two_ranks()
