"""The callers in api/ compile, and use the names that the manual shows."""

import re
import unittest
from pathlib import Path

from includes import UMBRELLA, VENDOR_HEADERS, reached_from
from manual import read_manual
from toolchain import ROOT, cuda_flags, host_compile, mpi_flags

CALLERS = Path(__file__).resolve().parent / "api"
WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror")
# Pages for those who work on the library, which name its internals too.
INTERNAL_PAGES = ("architecture", "assurance", "kernels", "performance", "testing")


def code_of(*files: Path) -> str:
    """Without comments and strings."""
    return re.sub(r'//.*|".*"', "", "".join(file.read_text(encoding="utf-8") for file in files))


def words_of(*files: Path) -> set[str]:
    return set(re.findall(r"\w+", code_of(*files)))


def names_in_prose() -> set[str]:
    """The words between backticks that are written as only names of code are."""
    pages = [page for page in read_manual() if Path(page.name).stem not in INTERNAL_PAGES]
    spans = re.findall("`([^`]+)`", "\n".join(line for page in pages for line in page.prose))
    text = re.sub(r"\b(std|cuda|cub)::[\w:]+", "", " ".join(spans))
    return set(re.findall(r"\w+_\w+|\w\w+(?=\(|::)|(?<=::)\w+", text))


class Api(unittest.TestCase):
    def assert_compiles(self, directory: Path, *flags: str) -> None:
        code = "".join(f'#include "{file}"\n' for file in sorted(directory.glob("*.cpp")))
        done = host_compile(code, "-fsyntax-only", *WARNINGS, *flags)
        self.assertTrue(code)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_the_callers_compile(self) -> None:
        """[API-1]"""
        self.assert_compiles(CALLERS)

    def test_the_callers_of_cuda_compile(self) -> None:
        """[API-1]"""
        self.assert_compiles(CALLERS / "cuda", *cuda_flags())

    def test_the_callers_of_mpi_compile(self) -> None:
        """[API-1]"""
        self.assert_compiles(CALLERS / "mpi", *mpi_flags())

    def test_the_callers_use_what_the_manual_shows_and_nothing_private(self) -> None:
        """[API-2]"""
        declared = words_of(*(ROOT / file for file in reached_from(UMBRELLA, *VENDOR_HEADERS)))
        shown, used = names_in_prose() & declared, words_of(*CALLERS.rglob("*.?pp"))
        self.assertLessEqual({"place_group", "SHARDED_FN"}, shown)
        self.assertEqual(shown - used - {"detail"}, set(), f"use these in {CALLERS}")
        self.assertNotIn("detail", used)

    def test_the_table_of_operations_names_what_the_callers_call(self) -> None:
        """[CAP-15]"""
        # Files, errors and the descriptions of places never see a group.
        files = [file for file in CALLERS.glob("*.cpp") if file.stem not in ("errors", "files")]
        code = re.sub(r"\b(std|place_spec)::\w+|\bgreen\.\w+|(?m:^\S.*)", "", code_of(*files))
        code = re.sub(r"(?m)^ *(const )?[\w<>]+ \w+\(", "", code)  # A variable's constructor.
        members = re.findall(r"(?:\.|::)(\w+)(?:<\w+>)?\(", code)
        functions = re.findall(r"(\w+)(?:<\w+>)?\(\s*group[,)]", code)
        aliases = re.findall(r"using (\w+) =", code_of(*files))
        page = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
        listed = re.findall(r"\w+", " ".join(re.findall(r"^\| (`[^|]*)\|", page, re.MULTILINE)))
        self.assertLessEqual({"slice", "spmv"}, {*members, *functions})
        missing = {*members, *functions} - {*listed, *aliases, "unless"}
        self.assertEqual(missing, set(), "add these to docs/operations.md")
