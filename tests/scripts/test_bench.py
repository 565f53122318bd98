"""The benchmark's scripts, on stand-in programs and made-up figures."""

import json
import re
import shutil
import sys
from pathlib import Path

from sandbox import SCRIPTS, Sandbox

MADE_UP = {
    "benchmark": "sparse",
    "finished": True,
    "machine": {"card": "Imagined GPU"},
    "targets": [{"workload": "tiled", "statistic": "geometric mean", "limit": 1.5}],
    "rows": [
        {"workload": "tiled", "matrix": "a|<b>", "speedup": 0.5},
        {"workload": "tiled", "matrix": "broken", "errors": ["wrong in 3 elements"]},
    ],
}


class Scripts(Sandbox):
    def bench(self, *arguments: str) -> tuple[int, str]:
        self.write_program("bin/bench_sparse", 'printf "<%s>" "$@"; exit 1')
        self.write_program("bin/bench_amg", 'printf "<%s>" "$@"; exit 1')
        for name in ("reservoir", "poisson", "jumps", "anisotropic", "convection", "elasticity"):
            self.write(f"systems/{name}_B.mtx", "")
        places = ("--prebuilt", "bin", "--suite", "systems", "--results", "out")
        return self.run_script(SCRIPTS / "bench", *places, *arguments)

    def reader(self, seconds: str) -> tuple[int, str]:
        """The stand-in's file holds a count of rows, n. Without its site, Python has no SciPy."""
        self.write_program(
            "reader",
            f"""
            [ $# = 2 ] && echo "${{2##*:}}" >"$1" && exit
            read -r n <"$1" && echo "$(({seconds})) $((16 * n))"
            """,
        )
        script = SCRIPTS.parent / "bench/read_matrix.py"
        return self.run_script(sys.executable, "-IS", script, "./reader", "--nonzeros", 1600)

    def test_the_choices_reach_the_program_and_its_status_comes_back(self) -> None:
        self.write("a b.mtx", "")
        expected = "<--only><spmm><--only><plan><a b.mtx><--json><out/sparse.json>"
        self.assert_fails(self.bench("--only", "spmm,plan", "a b.mtx"), expected)

    def test_the_solvers_run_on_the_nine_systems(self) -> None:
        self.assert_fails(self.bench("--only", "solvers"), "<systems/reservoir.mtx>")
        self.assertEqual((self.root / "out/solvers.md").read_text(encoding="utf-8").count("<"), 9)

    def test_the_reader_runs_after_a_miss(self) -> None:
        self.write_program("bin/bench_read_matrix", "exit 1")
        self.assert_fails(self.bench(), "The figures are in out/reader.json")

    def test_bad_options_are_refused(self) -> None:
        for arguments, message in (
            (["--fast"], "not an option"),
            (["--only"], "needs a value"),
            (["absent.mtx"], "does not exist"),
            (["--only", "reader", "--skip-reader"], "nothing is left"),
            (["--only", "reader"], "has no bench_read_matrix"),
        ):
            self.assert_fails(self.bench(*arguments), message, status=2)

    def test_the_reader_must_grow_linearly(self) -> None:
        linear = self.reader("n")
        self.assert_passes(linear, "met      growth: maximum of time_growth 1.0 ")
        self.assert_passes(linear, "not run  reader: maximum of over_scipy (SciPy is not installed")
        self.assert_fails(self.reader("n * n"), "missed   growth: maximum of time_growth 10.0 ")
        self.assert_fails(self.reader("n / 0"), "failed   growth")

    def report_command(self) -> tuple[str | Path, ...]:
        python = shutil.which(SCRIPTS.parent / "build/tools/bin/python") or sys.executable
        if self.run_script(python, "-c", "import matplotlib")[0] != 0:
            self.skipTest("needs matplotlib")
        return python, SCRIPTS / "bench_report.py"

    def test_the_readme_s_chart_has_the_figures_of_the_performance_page(self) -> None:
        def description(directory: Path) -> str:
            picture = (directory / "solve-times.png").read_bytes()
            return b"".join(re.findall(rb"Description\0(.*?\}\]\])", picture)).decode()

        docs, page = SCRIPTS.parent / "docs", self.root / "performance.md"
        shutil.copy(docs / page.name, page)
        self.assert_passes(self.run_script(*self.report_command(), page))
        self.assertRegex(description(self.root), r"NVIDIA H100.*poisson5.*elasticity")
        advice = "run scripts/bench_report.py docs/performance.md"
        self.assertEqual(description(docs), description(self.root), advice)

    def test_a_chart_needs_the_table_and_the_card(self) -> None:
        for text in ("On an NVIDIA H100\n", "| system | AmgX, total |\n|---|---|\n| a | 1 |\n"):
            self.write("page.md", text)
            done = self.run_script(*self.report_command(), self.root / "page.md")
            self.assert_fails(done, "has no table", status=2)

    def test_the_report_shows_the_figures_of_a_finished_run(self) -> None:
        command = (*self.report_command(), self.root)
        self.write("sparse.json", json.dumps({**MADE_UP, "finished": False}))
        self.assert_fails(self.run_script(*command), "did not finish", status=2)
        self.write("sparse.json", json.dumps(MADE_UP))
        self.assert_passes(self.run_script(*command))
        page = (self.root / "report.md").read_text(encoding="utf-8")
        for text in ("Imagined GPU", "| a&#124;&#60;b&#62; | 0.5 |", "wrong in 3 elements"):
            self.assertIn(text, page)
        self.assertTrue((self.root / "speedups.png").read_bytes().startswith(b"\x89PNG"))
