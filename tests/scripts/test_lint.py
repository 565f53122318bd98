"""The batches in which clang-tidy reads the sources."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from sandbox import Sandbox

from lint import plugin
from lint.batch import MAX_FILES, make_batches
from lint.flags import Unit
from lint.tidy import CLANG_TIDY, lint

RULES = """
    Checks: -*,clang-analyzer-core.DivideZero,readability-duplicate-include
    WarningsAsErrors: '*'
"""

# These rules would show the faults in the system header, if a check came by them. The second check
# makes a walk of its own.
DIVISIONS_EVERYWHERE = """
    Checks: -*,bugprone-integer-division,bugprone-reserved-identifier
    WarningsAsErrors: '*'
    HeaderFilterRegex: '.*'
    SystemHeaders: true
"""
DIVISIONS = {
    "system/theirs.hpp": """\
        inline double theirs(int n) { return 1.0 + n / 2; }
        template <class F> double call(F f) { return f(3); }
        #define DECLARE double declared(int n)
        struct _Theirs;
    """,
    "src/ours.hpp": "inline double ours(int n) { return 1.0 + n / 2; }",
    "src/main.cpp": """\
        #include "ours.hpp"
        #include <theirs.hpp>
        DECLARE { return 1.0 + n / 2; }
        struct half { template <class T> double operator()(T n) { return 1.0 + n / 2; } };
        double use() { return call(half{}); }
        struct _Ours;
    """,
}


class Lint(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.write(".clang-tidy", RULES)

    def built_plugin(self) -> Path:
        if not shutil.which(CLANG_TIDY) or not plugin.HEADERS.joinpath("clang-tidy").exists():
            self.skipTest(f"needs {CLANG_TIDY} and its headers")
        return plugin.build()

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
        loaded = self.built_plugin()
        self.write("src/local.hpp", "")

        def findings(divisor: int) -> str:
            code = '#include "local.hpp"\nstatic int {}() {{ int d = {}; return 1 / d; }}\n'
            files = [("a", "f", 1), ("b", "g", divisor), ("c", "f", divisor)]
            paths = [self.write(f"src/{file}.cpp", code.format(*rest)) for file, *rest in files]
            (batch,) = make_batches([Unit(path, ()) for path in paths])
            return lint(batch, self.root, loaded)

        self.assertEqual(findings(1), "")
        errors = [line for line in findings(0).splitlines() if ": error:" in line]
        self.assertEqual(len(errors), 2, errors)
        for error, file in zip(errors, "bc"):
            self.assertRegex(error, rf"src/{file}\.cpp:2:\d+: error: Division by zero")

    def test_checks_walk_all_of_our_code_and_no_system_header(self) -> None:
        """[BUILD-24]"""
        loaded = self.built_plugin()
        self.write(".clang-tidy", DIVISIONS_EVERYWHERE)
        for name, text in DIVISIONS.items():
            self.write(name, text)
        source = self.root / "src/main.cpp"
        (batch,) = make_batches([Unit(source, (f"-isystem{self.root}/system",))])
        report = lint(batch, self.root, loaded)
        places = re.findall(r"(\w+\.[ch]pp:\d+):\d+: error: .*integer-division", report)
        self.assertCountEqual(places, ["ours.hpp:1", "main.cpp:3", "main.cpp:4"], report)
        self.assertEqual(re.findall(r"error: .*'(_\w+)'.*reserved-identifier", report), ["_Ours"])
