"""A test with a directory of its own, and the scripts' modules on Python's path."""

from __future__ import annotations

import contextlib
import io
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import Callable, Sequence

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
sys.path.insert(0, str(SCRIPTS))


class Sandbox(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory(prefix="with space ")
        self.addCleanup(directory.cleanup)
        self.root = Path(directory.name).resolve()

    def write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def write_program(self, name: str, script: str) -> None:
        self.write(name, f"#!/bin/sh\n{textwrap.dedent(script)}\n").chmod(0o755)

    def write_spec(self, *rows: str) -> None:
        table = ["id | scope | requirement", "--- | --- | ---", *rows]
        self.write("spec/page.md", "".join(f"| {row} |\n" for row in table))

    def write_tests(self, suite: str, *tags: str) -> None:
        cases = (f'TEST_CASE("case {i}", "{tag}") {{}}\n' for i, tag in enumerate(tags))
        self.write(f"tests/{suite}/a_test.cpp", "".join(cases))

    def call(self, main: Callable[[Sequence[str], Path], int], *arguments: str) -> tuple[int, str]:
        """The exit status of a script's `main` in this directory, and all that it printed."""
        output = io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            try:
                return main(arguments, self.root), output.getvalue()
            except SystemExit as stop:
                return int(stop.code or 0), output.getvalue()

    def assert_fails(self, ending: tuple[int, str], message: str, status: int = 1) -> None:
        self.assertIn(message, ending[1])
        self.assertEqual(ending[0], status, ending[1])

    def assert_passes(self, ending: tuple[int, str], message: str = "") -> None:
        self.assert_fails(ending, message, status=0)
