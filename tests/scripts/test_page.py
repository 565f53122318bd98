"""What the conformance page says, from runs of a small project."""

from __future__ import annotations

import json

from project import ROWS, Project, case

from conformance.check_spec import main

HOST = "[case 0](../tests/host/a_test.cpp#L1)"
GPU = "[case 0](../tests/gpu/a_test.cpp#L1)"
COMPILE = r"[test\_a](../tests/compile/test_a.py#L4)"
NOWHERE = "**These tests ran in none of the runs.**"


class Page(Project):
    def add_test(self, source: str) -> None:
        self.write("tests/host/more.cpp", source)

    def test_a_requirement_has_its_sentence_tests_and_results(self) -> None:
        """[DOC-13]"""
        lines = self.published_lines()
        self.assertEqual(
            lines[-5:],
            [
                "| id | scope | requirement | tests | simulator | Card 9000 |",
                "| --- | --- | --- | --- | --- | --- |",
                rf"| A-1 | all | Either `a \| b` holds. | {HOST} | passed | passed |",
                f"| A-2 | gpu | So does this. | {GPU} | out of scope | passed |",
                f"| A-3 | compile | It builds. | {COMPILE} | passed | not run: needs a build |",
            ],
        )
        left_out = f"<details><summary>1</summary>{COMPILE}</details>"
        for line in (
            "| requirements passed | 2 | 2 |",
            "| requirements not run | 0 | 1 |",
            "| requirements out of scope | 1 | 0 |",
            "| tests passed | 2 | 2 |",
            "Each of the 3 tests ran in at least one of the runs.",
            f"| Card 9000 | compile | needs a build | {left_out} |",
        ):
            self.assertIn(line, lines)

    def test_the_setting_comes_from_the_runs(self) -> None:
        """[DOC-10]"""
        lines = self.published_lines()
        for line in (
            "| command | scripts/test --preset cuda --backend sim --seed 7 "
            "| scripts/test --prebuilt DIR --backend cuda --place-kind green --seed 8 |",
            "| seed | 7 | 8 |",
            "| compiler | GNU 12.2.0 | GNU 12.2.0 |",
            "| CUDA | 13.0.88 | 13.0.88 |",
            "| card |  | Card 9000 |",
            "| driver |  | 580.1 |",
            "| places |  | green, 66 + 64 SMs |",
        ):
            self.assertIn(line, lines)
        self.write_program("path/nvidia-smi", "echo broken; exit 9")
        self.assertIn("| driver |  | not recorded |", self.published_lines())

    def test_a_test_that_an_if_leaves_out_is_listed_with_it(self) -> None:
        """[DOC-12] [DOC-13]"""
        self.add_test('#if A\n#else\n#if B\n#endif\nTEST_CASE("rare", "[A-1]") {}\n#endif\n')
        lines = self.published_lines()
        rare = "[rare](../tests/host/more.cpp#L5)"
        reason = r"compiled only under \#if A ... \#else"
        partly = f"1 passed, 1 not run: {reason}"
        self.assertIn(NOWHERE, lines)
        self.assertIn(f"| {rare} | A-1 | {reason} |", lines)
        self.assertTrue(lines[-3].endswith(f"| {HOST}<br>{rare} | {partly} | {partly} |"), lines[-3])
        self.write_report("host", case("case 0", "[A-1]"), case("rare", "[A-1]"))
        self.assertNotIn(NOWHERE, self.published_lines())

    def test_a_test_with_no_result_fails_though_another_covers_its_requirement(self) -> None:
        """[DOC-12] [DOC-13]"""
        self.add_test('TEMPLATE_TEST_CASE("a \\"lost\\" one", "[A-1]", float, double) {}\n')
        self.assert_fails(self.run_on_simulator(), """'a "lost" one' has no result on sim""")
        lines = self.published_lines(status=1)
        lost = '[a "lost" one](../tests/host/more.cpp#L1)'
        self.assertIn(f"| simulator | {lost} | A-1 | it has no result |", lines)
        self.assertTrue(lines[-3].endswith("| **failed** | **failed** |"), lines[-3])
        self.write_report("host", case("case 0", "[A-1]"), case('a "lost" one - float', "[A-1]"))
        self.assert_passes(self.run_on_simulator())

    def test_orphans_are_on_the_page(self) -> None:
        """[DOC-13]"""
        self.write_spec(*ROWS, "A-4 | sim | Nobody looks.")
        lines = self.published_lines(status=1)
        self.assertIn("| spec/page.md\\:6: A-4 has no test |", lines)
        self.assertIn("| A-4 | sim | Nobody looks. | **none** | **failed** | out of scope |", lines)

    def test_one_backend_alone_leaves_the_others_tests_not_run(self) -> None:
        """[DOC-13]"""
        self.run_on_simulator("--skip", "compile")
        draft = self.root / "docs/draft.md"
        self.assert_passes(self.call(main, self.results("sim"), "--markdown", str(draft)))
        lines = draft.read_text(encoding="utf-8").splitlines()
        self.assertIn(f"| {GPU} | A-2 | needs a run on cuda |", lines)
        self.assertIn(f"| {COMPILE} | A-3 | --skip |", lines)

    def test_text_from_a_run_stays_text(self) -> None:
        """[DOC-14]"""
        words = "a|b <img src=x> *c* `d` [e](http://f) &lt; _g_ ~h~ $i$ www.j.k \\"
        shown = (
            r"a\|b \<img src=x\> \*c\* \`d\` \[e\](http\://f) \&lt; \_g\_ \~h\~ \$i\$ www\.j.k \\"
        )
        self.add_test(f'TEST_CASE({json.dumps(words)}, "[A-1]") {{}}\n')
        failing = case(words, "[A-1]", failure=f"first\n\n# second\u202e {words}")
        self.write_report("host", case("case 0", "[A-1]"), failing)
        self.write_card(words)
        lines = self.published_lines(status=1)
        link = f"[{shown}](../tests/host/more.cpp#L1)"
        self.assertIn(rf"| {shown} | {link} | A-1 | a.cpp\:7: first \# second {shown} |", lines)
        self.assertIn(f"| card |  | {shown} |", lines)
        self.assertNotIn("<img", "".join(lines).replace(r"\<", ""))
