"""The callers in api/ compile, and use every public name."""

from __future__ import annotations

import re
import unittest
from pathlib import Path

from includes import CUDA_HEADER, CUSPARSE_HEADER, MPI_HEADER, UMBRELLA, reached_from
from public_names import declared, parse, unused
from toolchain import ROOT, host_compile, mpi_flags, nvcc

CALLERS = Path(__file__).resolve().parent / "api"
NAMESPACE = "caller"
WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror")

PLANTED = """
namespace sharded {
namespace detail { void hidden(); }
enum class mood { calm, angry };
template <class T> concept anything = true;
template <class T> using same = T;
inline constexpr int most = 1;
void twice(int);
void twice(double);
void tuned(int, int = 0);
template <class T> struct box {
  box(int);
  box(double);
  int read, ignored;
  friend bool operator==(const box&, const box&) = default;
 private:
  void secret();
};
struct base { void shown(); };
class derived : base { public: using base::shown; };
}
namespace caller {
using namespace sharded;
int use(base& plain, derived&) {
  twice(1);
  tuned(1);
  plain.shown();
  return box<int>(1).read + (mood::calm == mood{});
}
}
"""


def callers_in(directory: Path) -> str:
    """One translation unit, so that the headers are read once."""
    return "".join(f'#include "{file}"\n' for file in sorted(directory.glob("*.cpp")))


def cuda_flags() -> list[str]:
    toolkit = Path(nvcc()).resolve().parents[1] / "include"
    return [f"-isystem{toolkit}", f"-isystem{toolkit}/cccl"]


class Api(unittest.TestCase):
    def assert_compiles(self, directory: Path, *flags: str) -> None:
        done = host_compile(callers_in(directory), "-fsyntax-only", *WARNINGS, *flags)
        self.assertEqual(done.returncode, 0, done.stderr)

    def assert_uses_all(self, directory: Path, headers: set[str], *flags: str) -> None:
        tree = parse(callers_in(directory), *flags)
        files = {ROOT / header for header in headers}
        names = {name for name in declared(tree) if name.file in files}
        self.assertTrue(names)
        missing = unused(tree, names, NAMESPACE)
        self.assertFalse(missing, "\n".join([f"use these in {directory}:", *missing]))

    def test_the_callers_compile(self) -> None:
        """[API-1]"""
        self.assert_compiles(CALLERS)

    def test_the_callers_of_cuda_compile(self) -> None:
        """[API-1]"""
        self.assert_compiles(CALLERS / "cuda", *cuda_flags())

    def test_the_callers_of_mpi_compile(self) -> None:
        """[API-1]"""
        self.assert_compiles(CALLERS / "mpi", *mpi_flags())

    def test_every_name_is_used(self) -> None:
        """[API-2]"""
        self.assert_uses_all(CALLERS, reached_from(UMBRELLA))

    def test_every_name_of_cuda_is_used(self) -> None:
        """[API-2]"""
        own = reached_from(CUDA_HEADER, CUSPARSE_HEADER) - reached_from(UMBRELLA)
        self.assert_uses_all(CALLERS / "cuda", own, *cuda_flags())

    def test_every_name_of_mpi_is_used(self) -> None:
        """[API-2]"""
        own = reached_from(MPI_HEADER) - reached_from(UMBRELLA)
        self.assert_uses_all(CALLERS / "mpi", own, *mpi_flags())

    def test_every_macro_is_used_and_nothing_private(self) -> None:
        """[API-2]"""
        macros = set()
        for header in reached_from(UMBRELLA, CUDA_HEADER, CUSPARSE_HEADER, MPI_HEADER):
            text = (ROOT / header).read_text(encoding="utf-8")
            defined = re.findall(r"^#\s*define (SHARDED_\w+)", text, re.MULTILINE)
            macros |= set(defined) - set(re.findall(r"^#\s*undef (\w+)", text, re.MULTILINE))
        code = "".join(file.read_text(encoding="utf-8") for file in CALLERS.rglob("*.?pp"))
        words = set(re.findall(r"\w+", re.sub("//.*", "", code)))
        self.assertIn("SHARDED_FN", macros)
        self.assertEqual(macros - words, set())
        self.assertNotIn("detail", words)

    def test_each_kind_of_unused_name_is_found(self) -> None:
        """[API-2]"""
        tree = parse(PLANTED)
        found = [re.sub(r" \(.*\)", "", line) for line in unused(tree, declared(tree), NAMESPACE)]
        members = ["box::box", "box::ignored", "box::operator==", "derived::shown", "mood::angry"]
        others = ["anything", "most", "same", "tuned with 2 arguments", "twice"]
        self.assertCountEqual(found, members + others)
