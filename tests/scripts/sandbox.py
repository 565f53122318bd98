"""A test with a directory of its own."""

import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"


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

    def run_script(self, *command: object) -> tuple[int, str]:
        """The exit status of a command in this directory, and all that it printed."""
        words = [str(word) for word in command]
        done = subprocess.run(words, cwd=self.root, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr

    def assert_fails(self, ending: tuple[int, str], message: str, status: int = 1) -> None:
        self.assertIn(message, ending[1])
        self.assertEqual(ending[0], status, ending[1])

    def assert_passes(self, ending: tuple[int, str], message: str = "") -> None:
        self.assert_fails(ending, message, status=0)
