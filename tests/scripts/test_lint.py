"""The batches in which clang-tidy reads the sources."""

from __future__ import annotations

import shutil

from sandbox import Sandbox

from lint.batch import MAX_FILES, make_batches
from lint.flags import Unit
from lint.tidy import CLANG_TIDY, lint

RULES = """
    Checks: -*,clang-analyzer-core.DivideZero,readability-duplicate-include
    WarningsAsErrors: '*'
"""


class Lint(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.write(".clang-tidy", RULES)

    def test_every_file_is_in_one_batch_with_its_own_flags_and_rules(self) -> None:
        """[BUILD-23]"""
        self.write("tests/.clang-tidy", RULES)
        units = [Unit(self.write(f"src/{i}.cpp", ""), ()) for i in range(MAX_FILES + 1)]
        units += [Unit(self.write("tests/a.cpp", ""), ()), Unit(self.write("a.cu", ""), ("-DA",))]
        batches = make_batches(units)
        self.assertCountEqual([Unit(file, b.flags) for b in batches for file in b.files], units)
        self.assertEqual(len(batches), 4)

    def test_findings_are_at_their_real_lines_even_if_names_clash(self) -> None:
        """[BUILD-23]"""
        if not shutil.which(CLANG_TIDY):
            self.skipTest(f"needs {CLANG_TIDY}")
        self.write("src/local.hpp", "")

        def findings(divisor: int) -> str:
            code = '#include "local.hpp"\nstatic int {}() {{ int d = {}; return 1 / d; }}\n'
            files = [("a", "f", 1), ("b", "g", divisor), ("c", "f", divisor)]
            paths = [self.write(f"src/{file}.cpp", code.format(*rest)) for file, *rest in files]
            (batch,) = make_batches([Unit(path, ()) for path in paths])
            return lint(batch, self.root)

        self.assertEqual(findings(1), "")
        errors = [line for line in findings(0).splitlines() if ": error:" in line]
        self.assertEqual(len(errors), 2, errors)
        for error, file in zip(errors, "bc"):
            self.assertRegex(error, rf"src/{file}\.cpp:2:\d+: error: Division by zero")
