"""The compilers and libraries of the build under test, which SHARDED_BUILD_DIR names."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SHARDED_BUILD_DIR", ROOT / "build" / "sim"))
# Where users find the library's headers, and where the library does.
PUBLIC, PRIVATE = (
    [Path(name) for name in line.split(";") if Path(name).is_relative_to(ROOT)]
    for line in (BUILD / "tests/compile/include_directories.txt").read_text("utf-8").splitlines()
)
INCLUDE = [f"-I{directory}" for directory in PUBLIC]


def cached(variable: str) -> str:
    """A variable of the build's CMake cache; empty if it is not set."""
    cache = (BUILD / "CMakeCache.txt").read_text(encoding="utf-8")
    entry = re.search(rf"^{variable}:\w+=(.*)$", cache, re.MULTILINE)
    return entry[1] if entry else ""


def enabled(feature: str) -> bool:
    """Whether the build has CUDA, CUSPARSE or MPI."""
    return cached(f"SHARDED_ENABLE_{feature}") == "ON"


def run(*command: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def host_compile(code: str, *flags: str) -> subprocess.CompletedProcess[str]:
    compiler = cached("CMAKE_CXX_COMPILER")
    return run(compiler, "-std=c++20", *INCLUDE, *flags, "-xc++", "-", text=code)


def check_syntax(file: Path, *more: str) -> subprocess.CompletedProcess[str]:
    """Through the build's launcher, so that ccache can answer for a file that has not changed."""
    compiler = [*cached("CMAKE_CXX_COMPILER_LAUNCHER").split(";"), cached("CMAKE_CXX_COMPILER")]
    flags = ["-std=c++20", *INCLUDE, *more, "-fsyntax-only", "-c", "-xc++"]
    return run(*filter(None, compiler), *flags, file)


def nvcc() -> str:
    """Like `cuda_build`, it leaves the calling test not run in a build without it."""
    if not enabled("CUDA"):
        raise unittest.SkipTest("needs a build with CUDA")
    return cached("CMAKE_CUDA_COMPILER")


def cuda_flags() -> list[str]:
    """What a host compiler needs to read the toolkit's headers."""
    toolkit = Path(nvcc()).resolve().parents[1] / "include"
    return [f"-isystem{toolkit}", f"-isystem{toolkit}/cccl"]


def device_compile(code: str) -> subprocess.CompletedProcess[str]:
    """As far as PTX, which is where nvcc refuses a call from a kernel to host code."""
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "code.cu")
        source.write_text(code, encoding="utf-8")
        flags = ["-std=c++20", "--extended-lambda", "--expt-relaxed-constexpr", "--ptx"]
        flags += [f"-isystem={directory}" for directory in PUBLIC]
        return run(nvcc(), *flags, source, "-o", source.with_suffix(".ptx"))


def cuda_build() -> Path:
    if not enabled("CUSPARSE"):
        raise unittest.SkipTest("needs the cuda preset")
    return BUILD


def mpi_build() -> Path:
    if not enabled("MPI"):
        raise unittest.SkipTest("needs MPI; see --mpi")
    return BUILD


def mpiexec(*command: str | Path) -> list[str | Path]:
    """The command that runs another as two local processes."""
    launcher = [cached("MPIEXEC_EXECUTABLE"), cached("MPIEXEC_NUMPROC_FLAG"), "2"]
    return [*launcher, "-host", "localhost", *command]


def mpi_flags() -> list[str]:
    """What a compiler needs to read mpi.h."""
    mpi_build()
    directories = [
        cached("MPI_CXX_HEADER_DIR"),
        *cached("MPI_CXX_COMPILER_INCLUDE_DIRS").split(";"),
    ]
    definitions = cached("MPI_CXX_COMPILE_DEFINITIONS").split(";")
    return [f"-isystem{d}" for d in directories if d] + [f"-D{d}" for d in definitions if d]
