"""scripts/spec, on small projects that each have one fault."""

from __future__ import annotations

from sandbox import Sandbox

from conformance.check_spec import main
from conformance.results import Outcome, Result, Run

ROWS = ("A-1 | all | Either `a | b` holds.", "A-2 | gpu | So does this.")
SUITES = {"A-1": "property", "A-2": "gpu", "A-9": "property"}


class Spec(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.write_spec(*ROWS)
        self.write_tests("property", "[A-1][slow]")
        self.write_tests("gpu", "[A-2]")
        self.assert_passes(self.call(main), "2 requirements and 2 tests")

    def saved(self, backend: str, *results: tuple[str, Outcome]) -> str:
        path = self.root / f"{backend}.json"
        cases = [Result(SUITES[id_], "case 0", (id_,), end) for id_, end in results]
        Run(backend, cases).save(path)
        return str(path)

    def test_a_faulty_row_is_named(self) -> None:
        """[BUILD-20]"""
        for row, message in (
            ("A-1 | all | Again.", "spec/page.md:5: A-1 is already defined at spec/page.md:3"),
            ("A-3 | cpu | Holds.", "A-3 has the scope 'cpu'"),
            ("A-3 | all", "A-3 has no sentence"),
            ("a3 | all | Holds.", "'a3' is not an id"),
        ):
            self.write_spec(*ROWS, row)
            self.assert_fails(self.call(main), message)

    def test_other_tables_and_code_are_not_requirements(self) -> None:
        """[BUILD-20]"""
        self.write(
            "spec/b.md", "| a | b |\n|---|---|\n| x | y |\n\n```\n| B-1 | all | No. |\n```\n"
        )
        self.assert_passes(self.call(main), "2 requirements")

    def test_a_test_must_cite_known_ids_in_the_open(self) -> None:
        """[BUILD-21]"""
        for tags, message in (
            ("[slow]", "tests/host/a_test.cpp:1: 'case 0' cites no requirement"),
            ("[A-1][A-9]", "cites A-9, which spec/ does not define"),
            ("[A-1][.]", "hidden or allowed to fail"),
            ("[A-1][!mayfail]", "hidden or allowed to fail"),
        ):
            self.write_tests("host", tags)
            self.assert_fails(self.call(main), message)

    def test_a_requirement_needs_a_test_wherever_it_holds(self) -> None:
        """[BUILD-21]"""
        for suite, scope, tags, message in (
            ("sim", "gpu", "[A-1]", "A-3 has no test\n"),
            ("sim", "gpu", "[A-3]", "A-3 has no test that runs on cuda"),
            ("sim", "all", "[A-3]", "A-3 has no test that runs on cuda"),
            ("sim", "compile", "[A-3]", "A-3 has no test in tests/compile/"),
            ("host/cuda", "sim", "[A-4]", "A-4 has no test that runs on sim"),
        ):
            self.write_spec(*ROWS, f"A-3 | {scope} | Holds.", "A-4 | sim | Holds.")
            self.write_tests(suite, tags)
            self.assert_fails(self.call(main), message)

    def test_every_way_to_cite_counts_and_a_comment_does_not(self) -> None:
        """[BUILD-21]"""
        self.write_spec(*ROWS, "A-3 | all | Holds.", "A-4 | compile | Holds.", "A-5 | all | Holds.")
        self.write(
            "tests/host/a_test.cu",
            """
            /*
            TEST_CASE("gone", "[A-9]") {} */
            TEMPLATE_TEST_CASE("a \\" and a // in a name,"
                               " wrapped", "[A-1]"
                               "[A-3]", float, double) {}
            """,
        )
        self.write("tests/compile/test_a.py", 'def test_a():\n    """[A-4]"""\n')
        self.write("examples/a.cpp", "// Spec: [A-5]\nint last = x[N-1];\n")
        self.assert_passes(self.call(main), "5 requirements and 5 tests")

    def test_the_table_has_a_column_for_each_backend(self) -> None:
        """[BUILD-22]"""
        sim = self.saved("sim", ("A-1", Outcome.PASSED))
        cuda = self.saved("cuda", ("A-1", Outcome.PASSED), ("A-2", Outcome.PASSED))
        table = self.root / "table.md"
        ending = self.call(main, sim, cuda, "--markdown", str(table))
        self.assert_passes(ending, "on sim: 1 hold, 0 do not, 1 not run")
        self.assertEqual(
            table.read_text(encoding="utf-8").splitlines()[-2:],
            [
                r"| A-1 | all | Either `a \| b` holds. | [case 0](tests/property/a_test.cpp#L1) "
                "| passed | passed |",
                "| A-2 | gpu | So does this. | [case 0](tests/gpu/a_test.cpp#L1) "
                "| out of scope | passed |",
            ],
        )

    def test_a_run_must_cover_what_is_due_on_its_backend(self) -> None:
        """[BUILD-22]"""
        passed = ("A-1", Outcome.PASSED)
        for run, message in (
            (("cuda", passed), "no test of A-2 ran on cuda"),
            (("sim", passed, ("A-1", Outcome.FAILED)), "0 hold, 1 do not"),
            (("sim", passed, ("A-9", Outcome.PASSED)), "cites A-9"),
        ):
            self.assert_fails(self.call(main, self.saved(*run)), message)

    def test_a_file_of_another_kind_is_refused(self) -> None:
        """[BUILD-22]"""
        for text in ("", "[]", '{"backend": "cpu", "results": []}'):
            path = self.write("other.json", text)
            self.assert_fails(self.call(main, str(path)), "is not a results.json", status=2)
