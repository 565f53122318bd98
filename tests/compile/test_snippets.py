"""The C++ of the manual compiles, as it stands on the page."""

import re
import subprocess
import unittest
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from manual import COMPILED, TUTORIALS, Block, blocks_in, parse_page
from snippets import translation_unit, vendors_of
from toolchain import (
    BUILD,
    INCLUDE,
    ROOT,
    cached,
    check_syntax,
    cuda_build,
    enabled,
    host_compile,
    mpi_build,
    mpi_flags,
    nvcc,
    run,
)

# A lambda for the GPU that captures by reference, on line 5.
REFUSED_BY_NVCC = """\
```cpp
#include <sharded/sharded.hpp>

void run(int count) {
  auto read = [&] SHARDED_FN () { return count; };
}
```
"""


def saved(name: str, blocks: Sequence[Block]) -> Path:
    """At a fixed path, where ccache knows it again and a reader of an error can find it."""
    path = BUILD / "snippets" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(translation_unit(blocks), encoding="utf-8")
    return path


def header_flags() -> list[str]:
    """Where the blocks find MPI, and the tests' support in quotes."""
    return [f"-I{ROOT}", *(mpi_flags() if enabled("MPI") else [])]


def host_flags() -> list[str]:
    flags = ["-Werror=pedantic", "-Werror=unused-result", "-Werror=deprecated-declarations"]
    flags.append("-Wno-return-type")  # A whole file's `main` is in a namespace here.
    if "clang" in run(cached("CMAKE_CXX_COMPILER"), "--version").stdout:
        flags.append("-ferror-limit=0")
    return flags + header_flags()


def with_host(name: str, blocks: Sequence[Block]) -> subprocess.CompletedProcess[str]:
    return check_syntax(saved(f"{name}.cpp", blocks), *host_flags())


def with_nvcc(name: str, blocks: Sequence[Block]) -> subprocess.CompletedProcess[str]:
    source = saved(f"{name}.cu", blocks)
    flags = ["-std=c++20", "--extended-lambda", "--expt-relaxed-constexpr", *INCLUDE]
    flags += [flag.replace("-isystem", "-I", 1) for flag in header_flags()]
    return run(nvcc(), *flags, "--ptx", "-fdevice-syntax-only", source, "-o", f"{source}.ptx")


def errors_in(diagnostics: str) -> set[str]:
    return set(re.findall(r"^(\S+\.md:\d+):\d+: error", diagnostics, re.MULTILINE))


def snippets() -> list[Block]:
    """A tutorial's blocks are excerpts of a program, and the build compiles them there."""
    return [block for block in blocks_in(*COMPILED) if not block.page.startswith(TUTORIALS)]


def blocks_for(*vendors: str) -> list[Block]:
    usable = {*vendors, "mpi"} if enabled("MPI") else set(vendors)
    return [block for block in snippets() if vendors_of(block) <= usable]


class Snippets(unittest.TestCase):
    def assert_compile(
        self, blocks: Sequence[Block], done: subprocess.CompletedProcess[str]
    ) -> None:
        self.assertTrue(blocks)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_the_host_compiler_takes_them(self) -> None:
        """[DOC-1]"""
        blocks = blocks_for()
        self.assert_compile(blocks, with_host("manual", blocks))

    def test_nvcc_takes_them(self) -> None:
        """[DOC-2]"""
        blocks = blocks_for("cuda", "cusparse") if enabled("CUSPARSE") else blocks_for("cuda")
        self.assert_compile(blocks, with_nvcc("manual", blocks))

    def test_none_is_left_where_the_build_has_everything(self) -> None:
        """[DOC-3]"""
        cuda_build()
        mpi_build()
        self.assertEqual(blocks_for("cuda", "cusparse"), snippets())

    def test_a_planted_error_is_found_at_its_line(self) -> None:
        """[DOC-1]"""
        page = parse_page("a.md", "Thus:\n```cpp\nspmv(group, A, x, y);\nspmv(group, A, x);\n```")
        refused = with_host("planted", page.blocks)
        self.assertNotEqual(refused.returncode, 0)
        self.assertEqual(errors_in(refused.stderr), {"a.md:4"})

    def test_the_last_line_of_every_block_reaches_the_compiler(self) -> None:
        """[DOC-1]"""
        blocks = blocks_for()
        planted = [replace(block, text=f"{block.text}#error planted\n") for block in blocks]
        done = host_compile(translation_unit(planted), "-M", *host_flags())
        lines = {f"{block.page}:{block.line + len(block.text.splitlines())}" for block in blocks}
        self.assertEqual(errors_in(done.stderr), lines)

    def test_an_error_that_only_nvcc_sees_is_found_at_its_line(self) -> None:
        """[DOC-2]"""
        valid = parse_page("a.md", REFUSED_BY_NVCC.replace("[&]", "[=]")).blocks
        control = with_nvcc("planted", valid)
        self.assertEqual(control.returncode, 0, control.stderr)
        refused = with_nvcc("planted", parse_page("a.md", REFUSED_BY_NVCC).blocks)
        self.assertNotEqual(refused.returncode, 0)
        self.assertRegex(refused.stderr, r"a\.md\(5\): error.*reference")
