"""scripts/performance-page on made-up figures, and the benchmark's scripts on stand-in programs."""

from __future__ import annotations

import json
import subprocess
import sys
from xml.etree import ElementTree

from sandbox import SCRIPTS, Sandbox

from performance import publish

AWKWARD = "a|b`<i>&\n"


def target(workload: str, limit: float, value: float | None, verdict: str) -> dict[str, object]:
    goal = {"workload": workload, "variant": "", "statistic": "geometric mean", "figure": "speedup"}
    return {**goal, "limit": limit, "value": value, "verdict": verdict}


def row(workload: str, matrix: str, **fields: object) -> dict[str, object]:
    return {"workload": workload, "matrix": matrix, "variant": "", **fields}


MADE_UP = {
    "benchmark": "sparse",
    "finished": True,
    "seconds": 12,
    "machine": {
        "card": "Imagined GPU",
        "sms": 10,
        "place_sms": [4, 6],
        "driver": "1.2",
        "cuda": "3.4",
        "cusparse": "5.6.7",
        "copy_bytes_per_second": 2e12,
    },
    "targets": [
        target("structured", 1.7, 1.6996, "missed"),
        target("tiled", 1.5, 0.5, "failed"),
        target("small", 1.2, None, "not run"),
    ],
    "rows": [
        row(
            "structured",
            "007",
            baselines_us={"ALG1": 500, "ALG2": 400},
            cusparse_us=400,
            sharded_us=200,
            speedup=2,
            bytes_moved=3e8,
            csr_bytes=5e8,
            floor_fraction=0.75,
            csr_floor_fraction=1.25,
        ),
        row("tiled", AWKWARD, speedup=0.5),
        row("tiled", "broken", errors=["wrong in 3 elements"]),
    ],
}


class Page(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.page = self.write("docs/performance.md", f"Prose.\n{publish.MARKER}Old tables.\n")
        self.report = str(self.write("sparse.json", json.dumps(MADE_UP)))

    def test_the_page_shows_the_report(self) -> None:
        """[BENCH-3]"""
        self.assert_passes(self.call(publish.main, self.report))
        page = self.page.read_text(encoding="utf-8")
        self.assertTrue(page.startswith(f"Prose.\n{publish.MARKER}\n## Results\n"))
        self.assertNotIn("Old tables", page)
        for expected in (
            "Imagined GPU (10 SMs, in places of 4 and 6)",
            "driver 1.2, CUDA 3.4 and cuSPARSE 5.6.7",
            "2.00 TB/s",
            "| SpMV, structured | speedup, geometric mean | **missed** | 1.6996 | at least 1.70 |",
            "| `007` | ALG2 | 400 | 200 | 2.00 | 300 | 500 | 75% | 125% |",
            "| `` a\\|b`<i>&\ufffd `` |  | failed | failed | **0.50** |",
            "- Error on `broken`: `wrong in 3 elements`",
            "### SpMV, small files as graphs\n\nNot run.",
        ):
            self.assertIn(expected, page)

    def test_the_chart_has_a_dot_for_each_speedup(self) -> None:
        """[BENCH-3]"""
        self.call(publish.main, self.report)
        win, loss = ElementTree.parse(self.root / "docs/performance.svg").findall("{*}circle")
        self.assertEqual([win[0].text, loss[0].text], ["007: 2.00", "a|b`<i>&: 0.50"])
        self.assertGreater(float(win.attrib["cx"]), float(loss.attrib["cx"]))
        self.assertNotEqual(win.attrib["fill"], loss.attrib["fill"])

    def test_an_edit_of_the_results_is_noticed(self) -> None:
        """[BENCH-4]"""
        self.call(publish.main, self.report)
        self.assert_passes(self.call(publish.main, "--check"))
        self.page.write_text(self.page.read_text("utf-8").replace("2.00 |", "3.00 |"), "utf-8")
        self.assert_fails(self.call(publish.main, "--check"), "performance.md is out of date")
        (self.root / "docs/performance.json").unlink()
        self.assert_fails(self.call(publish.main, "--check"), "performance.svg is out of date")

    def test_an_unfinished_run_is_refused(self) -> None:
        """[BENCH-4]"""
        self.write("sparse.json", json.dumps({**MADE_UP, "finished": False}))
        self.assert_fails(self.call(publish.main, self.report), "did not finish", status=2)

    def test_the_committed_page_matches_the_committed_reports(self) -> None:
        """[BENCH-4]"""
        self.root = publish.ROOT
        self.assert_passes(self.call(publish.main, "--check"))


class Scripts(Sandbox):
    def run_script(self, *command: object) -> tuple[int, str]:
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.root,
            capture_output=True,
            text=True,
            check=False,
        )
        return done.returncode, done.stdout + done.stderr

    def bench(self, *arguments: str) -> tuple[int, str]:
        self.write_program("bin/bench_sparse", 'printf "<%s>" "$@"; exit 1')
        return self.run_script(
            SCRIPTS / "bench", "--prebuilt", "bin", "--results", "out", *arguments
        )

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
        """[BENCH-5]"""
        self.write("a b.mtx", "")
        expected = "<--only><spmm><--only><plan><a b.mtx><--json><out/sparse.json>"
        self.assert_fails(self.bench("--only", "spmm,plan", "a b.mtx"), expected)

    def test_the_reader_runs_after_a_miss(self) -> None:
        """[BENCH-5]"""
        self.write_program("bin/bench_read_matrix", "exit 1")
        self.assert_fails(self.bench(), "The figures are in out/reader.json")

    def test_bad_options_are_refused(self) -> None:
        """[BENCH-5]"""
        for arguments, message in (
            (["--fast"], "not an option"),
            (["--only"], "needs a value"),
            (["absent.mtx"], "does not exist"),
            (["--only", "spmm", "--page"], "needs every workload"),
            (["--only", "reader", "--skip-reader"], "nothing is left"),
            (["--only", "reader"], "has no bench_read_matrix"),
        ):
            self.assert_fails(self.bench(*arguments), message, status=2)

    def test_the_reader_must_grow_linearly(self) -> None:
        """[BENCH-6]"""
        linear = self.reader("n")
        self.assert_passes(linear, "met      growth: maximum of time_growth 1.0 ")
        self.assert_passes(linear, "not run  reader: maximum of over_scipy (SciPy is not installed")
        self.assert_fails(self.reader("n * n"), "missed   growth: maximum of time_growth 10.0 ")
        self.assert_fails(self.reader("n / 0"), "failed   growth")
