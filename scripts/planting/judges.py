"""What may notice a fault: the suites on the simulator, or ThreadSanitizer."""

from __future__ import annotations

import re
import shutil
import sys
from pathlib import Path
from typing import Protocol, Sequence

from conformance import mpi
from conformance.catch_report import read_catch_report
from conformance.options import parse_options
from conformance.processes import execute
from conformance.results import Outcome

SUITES = ("sim", "property", "host", "mpi", "cli")


class Judge(Protocol):
    def build(self) -> str:
        """Nothing if the sources compile, else what the build printed."""

    def first_failure(self, suspects: str) -> str:
        """Nothing if every test passes, else the test that did not."""


class _InTree:
    def __init__(self, tree: Path) -> None:
        self.options = parse_options(["--seed", "1"], tree, SUITES)
        self.options.results.mkdir(parents=True, exist_ok=True)

    def run(self, name: str, *command: str | Path) -> str:
        with mpi.environment() as variables:
            return execute(
                command, name, self.options, CCACHE_BASEDIR=str(self.options.root), **variables
            )


class Suites(_InTree):
    def build(self) -> str:
        # The tests are built as in CI, so that ccache has them. A fault must raise no warning.
        switches = ["ENABLE_MPI", "WARNINGS_AS_ERRORS", "UNITY_BUILD_CU", "PLANTING"]
        configure = ["cmake", "--preset", "sim", *(f"-DSHARDED_{name}=ON" for name in switches)]
        if shutil.which("ccache"):
            configure.append("-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
        if shutil.which("ld.lld"):
            configure.append("-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld")
        targets = [f"test_{suite}" for suite in SUITES]
        configured = (self.options.build / "build.ninja").exists()
        return ("" if configured else self.run("configure", *configure)) or self.run(
            "build", "cmake", "--build", self.options.build, "--target", *targets
        )

    def first_failure(self, suspects: str) -> str:
        files = [Path(name) for name in suspects.split()]
        first = [(file.parent.name, ["--filenames-as-tags", f"[#{file.name}]"]) for file in files]
        for suite, choice in [*first, *((suite, []) for suite in SUITES)]:
            for ranks in reversed(mpi.COUNTS) if suite == "mpi" else (1,):
                if failure := self._run_suite(suite, choice, ranks):
                    return f"{suite}: {failure}"
        return ""

    def _run_suite(self, suite: str, choice: Sequence[str], ranks: int) -> str:
        reports = [self.options.results / f"{suite}.{rank}.xml" for rank in range(ranks)]
        program = [self.options.programs / f"test_{suite}", "--seed", str(self.options.seed)]
        commands = [[*program, *choice, "--reporter", "xml", "--out", report] for report in reports]
        for report in reports:
            report.unlink(missing_ok=True)
        # A rank that stopped at its first failure would leave the others waiting.
        command = mpi.launch(commands) if suite == "mpi" else [*commands[0], "--abort"]
        ending = self.run(suite, *command)
        failure = ending and _first_failed(suite, reports)
        if ending and not failure:
            sys.exit(f"test_{suite} failed outside any test, which proves nothing: {ending}")
        return failure


def _first_failed(suite: str, reports: Sequence[Path]) -> str:
    results = [result for report in reports for result in read_catch_report(suite, report)]
    return next((result.name for result in results if result.outcome is Outcome.FAILED), "")


class ThreadSanitizer(_InTree):
    def build(self) -> str:
        return self.run("build", "bash", "scripts/threads", "--build-only")

    def first_failure(self, suspects: str) -> str:
        ending = self.run("threads", "bash", "scripts/threads", "--seed", str(self.options.seed))
        summary = re.search("ThreadSanitizer: [a-z -]*[a-z]", ending)
        return summary[0] if summary else ending.partition("\n")[0]
