"""The runner behind scripts/test, on stand-ins for the test programs."""

from __future__ import annotations

import os
import re
from unittest import mock

from sandbox import Sandbox

from conformance.run_tests import main

OPEN = '<TestCase name="case 0" tags="[A-1]">'
PASSED = f'{OPEN}<OverallResult success="true"/></TestCase>'
EXPRESSION = """<Section name="inner"><Expression success="false" type="CHECK" filename="a.cpp"
    line="7"><Original>a == b</Original><Expanded>1 == 2</Expanded></Expression></Section>"""


def catch2(cases: str) -> str:
    return f'<Catch name="test"><Group name="test">{cases}</Group></Catch>'


def catch3(cases: str) -> str:
    return f'<Catch2TestRun name="test" xml-format-version="3">{cases}</Catch2TestRun>'


def ended(inside: str, overall: str) -> str:
    return f"{OPEN}{inside}<OverallResult {overall}/></TestCase>"


class Runner(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.write_spec("A-1 | all | Holds.")
        self.write_tests("host", "[A-1]")
        self.write_suite(catch2(PASSED))

    def write_suite(self, report: str, ending: str = "exit 0") -> None:
        """A program that notes its arguments and copies `report` to the last of them."""
        self.write("report.xml", report)
        script = f'echo "$@" >arguments; for last; do :; done; cp report.xml "$last"; {ending}'
        self.write_program("build/sim/bin/test_host", script)

    def write_check(self, body: str) -> None:
        lines = ("import unittest", "class A(unittest.TestCase):", " def test_a(self):")
        self.write("tests/compile/test_a.py", "\n".join([*lines, '  """[A-1]"""', f"  {body}"]))

    def arguments(self) -> str:
        return (self.root / "arguments").read_text(encoding="utf-8")

    def test_both_report_formats_end_in_one_plain_line(self) -> None:
        """[BUILD-15]"""
        for report in (catch2(PASSED), catch3(ended("", 'success="true" skips="0"'))):
            self.write_suite(report)
            status, output = self.call(main)
            self.assertEqual((status, output.splitlines()[-1]), (0, "1 passed, 0 failed"))

    def test_each_bad_ending_of_a_suite_fails(self) -> None:
        """[BUILD-16]"""
        for report, ending, message in (
            (catch2(ended(EXPRESSION, 'success="false"')), "exit 1", "a.cpp:7: CHECK(a == b)"),
            (catch2(ended("", 'success="false"')), "exit 1", "made no assertion"),
            (catch3(ended("<Skip/>", 'success="true" skips="1"')), "exit 0", "skipped"),
            (f"<Catch><Group>{OPEN}", "kill -9 $$", "ended during this test"),
            (catch2(PASSED), "echo leaked; exit 99", "leaked"),
            (catch2(""), "exit 0", "reported no test"),
            (catch2(PASSED), "sleep 60", "stopped at the limit of 2 s"),
        ):
            self.write_suite(report, ending)
            self.assert_fails(self.call(main, "--time-limit", "2"), message)

    def test_an_earlier_report_does_not_stand_in_for_a_missing_program(self) -> None:
        """[BUILD-16]"""
        self.assert_passes(self.call(main))
        (self.root / "build/sim/bin/test_host").unlink()
        self.assert_fails(self.call(main), "\n0 passed")

    def test_a_python_check_must_assert_and_may_not_skip(self) -> None:
        """[BUILD-16]"""
        self.write_check("self.assertTrue(1)")
        self.assert_passes(self.call(main), "2 passed")
        self.write_check("self.skipTest('needs nvcc')")
        self.assert_passes(self.call(main), "not run: 1 in compile (needs nvcc)")
        for body, message in (
            ("self.assertTrue(0)", "AssertionError"),
            ("pass", "made no assertion"),
            ("self.skipTest('later')", "a skip is not a pass"),
        ):
            self.write_check(body)
            self.assert_fails(self.call(main), message)

    def test_an_example_runs_on_the_chosen_backend(self) -> None:
        """[BUILD-15]"""
        self.write("examples/demo.cpp", "// Spec: [A-1]\n")
        self.write_program("build/sim/bin/demo", '[ "$SHARDED_BACKEND" = sim ]')
        self.assert_passes(self.call(main), "2 passed")
        self.assert_fails(self.call(main, "--backend", "cuda"), "FAILED examples: demo")

    def test_the_seed_is_fixed_in_ci_and_printed_on_failure(self) -> None:
        """[BUILD-17]"""
        self.write_suite("", "exit 1")

        def seed(in_ci: str) -> str:
            with mock.patch.dict(os.environ, CI=in_ci):
                (printed,) = re.findall(r"--seed \d+", self.call(main)[1])
            self.assertIn(printed, self.arguments())
            return str(printed)

        self.assertEqual(len({seed("true") for _ in range(3)}), 1)
        self.assertGreater(len({seed("") for _ in range(3)}), 1)

    def test_prebuilt_programs_get_the_options_and_the_rest_is_not_run(self) -> None:
        """[BUILD-18]"""
        self.write_check("self.assertTrue(1)")
        options = "--backend cuda --place-kind domains --seed 7"
        ending = self.call(main, *options.split(), "--prebuilt", str(self.root / "build/sim/bin"))
        self.assert_passes(ending, "0 hold, 0 do not, 1 not run\n1 passed, 0 failed")
        self.assertIn(options, self.arguments())

    def test_only_a_build_without_cusparse_is_excused_its_tests(self) -> None:
        """[BUILD-25]"""
        self.write_spec("A-1 | all | Holds.", "A-2 | gpu | Holds.")
        case = 'TEST_CASE("vendor", "[A-2]") {}\n'
        guard = "#if defined(SHARDED_HAS_CUSPARSE)\n"
        guarded = f"{guard}#if A\n#endif\n{case}#endif\n"
        lacking = """echo '{"engines": ["native"]}'"""

        def run(source: str, command: str) -> tuple[int, str]:
            self.write("tests/host/vendor.cpp", source)
            self.write_program("build/sim/bin/sharded", command)
            programs = str(self.root / "build/sim/bin")
            return self.call(main, "--backend", "cuda", "--prebuilt", programs)

        ending = run(guarded, lacking)
        self.assert_passes(ending, "not run: 1 in host (needs the cuSPARSE engine)")
        self.assert_passes(ending, "1 hold, 0 do not, 1 not run\n1 passed, 0 failed")
        for source, command in (
            (guarded, """echo '{"engines": ["native", "cusparse"]}'"""),
            (guarded, f"{lacking}; exit 1"),
            (guarded, "echo nonsense"),
            (f"{guard}#endif\n{case}", lacking),
            (f"{guard}#else\n{case}#endif\n", lacking),
        ):
            self.assert_fails(run(source, command), "no test of A-2 ran on cuda")

    def test_bad_options_are_refused_before_anything_runs(self) -> None:
        """[BUILD-19]"""
        for options in ("--place-kind green", "--seed -1", "--prebuilt nowhere", "--skip hots"):
            self.assert_fails(self.call(main, *options.split()), options.split()[0], status=2)
        self.assertFalse((self.root / "arguments").exists())
        self.assert_passes(self.call(main, "--seed", "0"))
