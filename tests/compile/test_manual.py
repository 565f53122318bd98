"""What can be checked of the manual with no compiler."""

import re
import shlex
import tempfile
import unittest
from pathlib import Path

from cmake_blocks import first_command_not_in
from links import broken_links, links_of
from manual import COMPILED, TUTORIALS, Page, blocks_in, parse_page, read_manual, read_page
from snippets import vendors_of
from toolchain import BUILD, ROOT, mpi_build, mpiexec, run

CONSUMERS = sorted((ROOT / "tests/consumers").rglob("CMakeLists.txt"))


def tutorials() -> list[tuple[Page, Path]]:
    """Each tutorial, with the source of its program."""
    found = []
    for page in read_manual():
        if page.name.startswith(TUTORIALS):
            targets = (((ROOT / page.name).parent / each).resolve() for _, each in links_of(page))
            sources = (each for each in targets if each.is_relative_to(ROOT / "examples"))
            found.append((page, next(sources)))
    return found


class Manual(unittest.TestCase):
    def test_no_block_escapes_the_checks(self) -> None:
        """[DOC-4]"""
        self.assertEqual([fault for page in read_manual() for fault in page.faults()], [])

    def test_a_block_that_would_escape_is_named(self) -> None:
        """[DOC-4]"""
        for text, fault in (
            ("```c++\nint a;\n```", "a.md:2: nothing checks 'c++'"),
            ("```cpp skip\nint a;\n```", "a.md:2: nothing checks 'cpp skip'"),
            ("```\nsum(group, a);  // blocks\n```", "a.md:2: this looks like code"),
            ("```text\n#include <vector>\n```", "a.md:2: this looks like code"),
            ("```\ntarget_link_libraries(app)\n```", "a.md:2: this looks like code"),
            ("Thus:\n\n    sum(group, a);", "a.md:3: this looks like code"),
            ("<pre>int a;</pre>", "a.md:1: this looks like code"),
            ("Thus:\n```cpp\nint a;", "a.md:2: the block is never closed"),
        ):
            self.assertIn(fault, "".join(parse_page("a.md", text).faults()), text)
        valid = "```cpp\nint a;\n```\n```\nit failed; try again\n```\n\n    sharded info"
        self.assertEqual(list(parse_page("a.md", valid).faults()), [])

    def test_a_block_is_found_wherever_markdown_shows_one(self) -> None:
        """[DOC-4]"""
        for text in (
            "~~~cpp\nint a;\n~~~",
            "```` cpp\nint a;\n````",
            "1. ```cpp\n   int a;\n   ```",
            "  ```cpp\n  int a;\n  ```",
            "> ```cpp\n> int a;\n> ```",
        ):
            (block,) = parse_page("a.md", text).blocks
            self.assertEqual((block.language, block.line, block.text), ("cpp", 2, "int a;\n"))

    def test_a_block_needs_the_libraries_that_its_code_mentions(self) -> None:
        """[DOC-3]"""
        for language, code, vendors in (
            ("cpp", "spmv(group, A, x, y);  // or with cusparse_engine()", set()),
            ("cpp", "auto engine = cusparse_engine();", {"cusparse"}),
            ("cpp", "MPI_Finalize();", {"mpi"}),
            ("cuda", "cudaDeviceSynchronize();", {"cuda"}),
        ):
            (block,) = parse_page("a.md", f"```{language}\n{code}\n```").blocks
            self.assertEqual(vendors_of(block), vendors)

    def test_the_cmake_is_that_of_a_project_which_is_built(self) -> None:
        """[DOC-5]"""
        projects = [file.read_text(encoding="utf-8") for file in CONSUMERS]
        blocks = blocks_in("cmake")
        self.assertTrue(blocks)
        for block in blocks:
            missing = {first_command_not_in(project, block.text) for project in projects}
            self.assertIn("", missing, f"{block.where} has it, and tests/consumers does not")

    def test_other_cmake_is_named(self) -> None:
        """[DOC-5]"""
        project = "find_package(sharded 1.0 REQUIRED)\nadd_executable(host)\n"
        for block, missing in (
            ("find_package(sharded 1.0)  # a note\nadd_executable(app)", ""),
            ("find_package(sharded 2.0)", "find_package(sharded 2.0)"),
            ("add_executable(app main.cu)", "add_executable(app main.cu)"),
            ("add_executable(app)\nfind_package(sharded)", "find_package(sharded)"),
            ("add_executable(app", "add_executable(app()"),
        ):
            self.assertEqual(first_command_not_in(project, block), missing)

    def test_links_lead_somewhere(self) -> None:
        """[DOC-6]"""
        self.assertEqual(
            [fault for page in read_manual() for fault in broken_links(page, ROOT)], []
        )

    def test_the_readme_lists_every_page(self) -> None:
        """[DOC-6]"""
        readme, *pages = read_manual()
        listed = {target for line, target in links_of(readme) if readme.prose[line - 1][0] == "|"}
        self.assertEqual({page.name for page in pages} - listed, set())

    def test_a_new_page_is_checked(self) -> None:
        """[DOC-6]"""
        with tempfile.TemporaryDirectory() as directory:
            root = Path(directory).resolve()
            (root / "docs").mkdir()
            for name, text in (
                ("README.md", "[a](docs/new.md#the-sum-call) [b](docs/new.md#other)"),
                ("docs/new.md", "## The `sum` call\n[c](gone.md) `[d](code)`"),
            ):
                (root / name).write_text(text, encoding="utf-8")
            faults = [fault for page in read_manual(root) for fault in broken_links(page, root)]
        self.assertEqual(
            faults,
            ["README.md:1: new.md has no heading #other", "docs/new.md:2: there is no gone.md"],
        )


class Tutorials(unittest.TestCase):
    def assert_excerpts(self, page: Page, languages: tuple[str, ...], whole: str) -> None:
        blocks = [block for block in page.blocks if block.language in languages]
        self.assertTrue(blocks, f"{page.name} has no block in {languages}")
        self.assertEqual([each.where for each in blocks if not each.is_excerpt_of(whole)], [])

    def assert_shows_output(self, page: Page, *command: str | Path) -> None:
        done = run(*command)
        self.assertEqual(done.returncode, 0, done.stderr)
        # The start of a path depends on where the build is.
        printed = re.sub(r"at .*examples/", "at examples/", done.stdout)
        self.assert_excerpts(page, ("text", ""), printed)

    def test_their_code_is_that_of_their_programs(self) -> None:
        """[DOC-7]"""
        self.assertTrue(tutorials())
        for page, source in tutorials():
            self.assert_excerpts(page, COMPILED, source.read_text(encoding="utf-8"))

    def test_a_block_that_has_drifted_is_no_excerpt(self) -> None:
        """[DOC-7] [DOC-8]"""
        program = "int main() {\n  int a = 1;\n  int b = 2;\n  return a + b;\n}\n"
        for text, expected in (
            ("int a = 1;\nint b = 2;", True),
            (program.strip(), True),
            ("int a = 3;", False),
            ("int b = 2;\nint a = 1;", False),
            ("int a = 1;\nreturn a + b;", False),
            ("a = 1;", False),
            ("return a", False),
            ("", False),
        ):
            (block,) = parse_page("a.md", f"```cpp\n{text}\n```").blocks
            self.assertEqual(block.is_excerpt_of(program), expected, text)

    def test_their_output_is_that_of_their_programs(self) -> None:
        """[DOC-8]"""
        alone = [(page, source) for page, source in tutorials() if source.parent.name != "mpi"]
        self.assertTrue(alone)
        for page, source in alone:
            self.assert_shows_output(page, BUILD / "bin" / source.stem)

    def test_so_is_their_output_under_mpirun(self) -> None:
        """[DOC-8] [DOC-11]"""
        together = [(page, source) for page, source in tutorials() if source.parent.name == "mpi"]
        self.assertTrue(together)
        for page, source in together:
            self.assert_shows_output(page, *mpiexec(mpi_build() / "bin" / source.stem))


class Convergence(unittest.TestCase):
    def setUp(self) -> None:
        self.page = read_page(ROOT / "docs/convergence.md")

    def test_every_reason_is_named(self) -> None:
        """[DOC-12]"""
        header = (ROOT / "include/sharded/solve/options.hpp").read_text(encoding="utf-8")
        (members,) = re.findall(r"(?s)enum class stop_reason .*?\n};", header)
        reasons = set(re.findall(r"(?m)^  (\w+),", members))
        self.assertIn("stagnation", reasons)
        self.assertEqual(reasons - set(re.findall(r"`(\w+)`", "\n".join(self.page.prose))), set())

    def test_the_failure_is_the_command_s_own(self) -> None:
        """[DOC-12]"""
        command, message = self.page.blocks[:2]
        program, *arguments = shlex.split(command.text)
        done = run(BUILD / "bin" / program, *arguments)
        self.assertEqual((done.returncode, done.stderr), (1, message.text))
