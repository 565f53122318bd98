"""A small project with a test of each kind, stand-ins for its programs, and a GPU to run them on."""

from __future__ import annotations

import json
import os
import shutil
from unittest import mock
from xml.sax.saxutils import escape, quoteattr

from sandbox import Sandbox

from conformance import check_spec, run_tests
from conformance.results import Run

ROWS = (
    "A-1 | all | Either `a | b` holds.",
    "A-2 | gpu | So does this.",
    "A-3 | compile | It builds.",
)
COMPILE_TEST = '''
    import unittest
    class A(unittest.TestCase):
        def test_a(self):
            """[A-3]"""
            self.assertTrue(1)
'''


def case(name: str, tags: str, failure: str = "") -> str:
    inside = f'<Failure filename="a.cpp" line="7">{escape(failure)}</Failure>' if failure else ""
    overall = f'<OverallResult success="{str(not failure).lower()}"/>'
    return f'<TestCase name={quoteattr(name)} tags="{tags}">{inside}{overall}</TestCase>'


class Project(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.page = self.root / "docs/conformance.md"
        self.write("docs/other.md", "Prose.\n")
        self.write("src/code.cpp", "int one;\n")
        self.write_spec(*ROWS)
        self.write_tests("host", "[A-1]")
        self.write_tests("gpu", "[A-2]")
        self.write("tests/compile/test_a.py", COMPILE_TEST)
        self.write_report("host", case("case 0", "[A-1]"))
        self.write_report("gpu", case("case 0", "[A-2]"))
        for language, name, version in (("CXX", "GNU", "12.2.0"), ("CUDA", "NVIDIA", "13.0.88")):
            lines = (f'ID "{name}"', f'VERSION "{version}"', 'VERSION_INTERNAL ""')
            found = "".join(f"set(CMAKE_{language}_COMPILER_{line})\n" for line in lines)
            self.write(f"build/cuda/CMakeFiles/3.25.1/CMake{language}Compiler.cmake", found)
        self.write_card("Card 9000")
        self.write_program("path/nvidia-smi", "echo 580.1; echo 580.1")
        path = f"{self.root / 'path'}{os.pathsep}{os.environ['PATH']}"
        variables = mock.patch.dict(os.environ, PATH=path)
        variables.start()
        self.addCleanup(variables.stop)

    def write_report(self, suite: str, *cases: str, then: str = "") -> None:
        report = self.write(f"{suite}.xml", f"<Catch>{''.join(cases)}</Catch>")
        script = f"for last; do :; done; cp '{report}' \"$last\"; {then}"
        self.write_program(f"build/cuda/bin/test_{suite}", script)

    def write_card(self, name: str) -> None:
        places = [{"kind": "green", "sm_count": count, "device_name": name} for count in (66, 64)]
        info = self.write("info.json", json.dumps({"place_list": places}))
        asked = "info --backend cuda --place-kind green --json"
        self.write_program("build/cuda/bin/sharded", f"[ \"$*\" = '{asked}' ] && cat '{info}'")

    def start_build(self, *options: str) -> None:
        """What scripts/test does before it builds."""
        self.assert_passes(self.call(run_tests.main, "--print-build", *options))

    def run_built(self, *options: str) -> tuple[int, str]:
        return self.call(run_tests.main, "--preset", "cuda", "--seed", "7", *options)

    def run_on_simulator(self, *options: str) -> tuple[int, str]:
        self.start_build(*options)
        return self.run_built(*options)

    def run_on_gpu(self) -> tuple[int, str]:
        """On copies of the programs, as on another machine."""
        programs = self.root / "carried"
        shutil.copytree(self.root / "build/cuda/bin", programs, dirs_exist_ok=True)
        options = ("--backend", "cuda", "--prebuilt", str(programs), "--seed", "8")
        self.start_build(*options)
        return self.call(run_tests.main, *options)

    def results(self, backend: str) -> str:
        return str(self.root / "build/results" / backend / "results.json")

    def loaded(self, backend: str) -> Run:
        return Run.load(self.root / self.results(backend))

    def publish(self) -> tuple[int, str]:
        return self.call(check_spec.main, "--publish", self.results("sim"), self.results("cuda"))

    def published_lines(self, status: int = 0) -> list[str]:
        self.run_on_simulator()
        self.run_on_gpu()
        self.assert_fails(self.publish(), "requirements on cuda", status)
        return self.page.read_text(encoding="utf-8").splitlines()
