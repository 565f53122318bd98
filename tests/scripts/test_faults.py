"""scripts/faults, with a judge that reads the file in place of building it."""

from __future__ import annotations

import contextlib
import io
import subprocess
from dataclasses import dataclass
from pathlib import Path

from sandbox import SCRIPTS, Sandbox

from planting.catalogue import FAULTS, RACES
from planting.fault import Fault, mirror
from planting.plant import Fate, count_killed, try_fault

SOUND = "wait; wait; fold; guard"


@dataclass
class ReadingJudge:
    file: Path

    def build(self) -> str:
        return "syntax error" if "?" in self.file.read_text(encoding="utf-8") else ""

    def first_failure(self, suspects: str) -> str:
        return "" if "fold" in self.file.read_text(encoding="utf-8") else "the fold's test"


class Faults(Sandbox):
    def test_every_fault_applies(self) -> None:
        """[FAULT-1]"""
        faults = (*FAULTS, *RACES)
        stale = [f.name for f in faults if not f.applies(SCRIPTS.parent) or f.old == f.new]
        self.assertEqual(stale, [], "respell these in scripts/planting/catalogue.py")
        self.assertEqual(len({fault.name for fault in faults}), len(faults))
        for name in {name for fault in faults for name in fault.suspects.split()}:
            self.assertTrue(any(SCRIPTS.parent.glob(f"tests/{name}.c*")), name)

    def test_fates(self) -> None:
        """[FAULT-2][FAULT-3]"""
        file = self.write("a.cpp", SOUND)
        for name, old, new, fate in (
            ("a.cpp", "fold", "drop", Fate.KILLED),
            ("a.cpp", "guard", "", Fate.SURVIVED),
            ("a.cpp", "fold", "?", Fate.BROKEN),
            ("a.cpp", "wait", "", Fate.STALE),
            ("a.cpp", "halo", "", Fate.STALE),
            ("b.cpp", "fold", "", Fate.STALE),
        ):
            with self.subTest(file=name, old=old, new=new):
                verdict = try_fault(Fault("f", name, old, new), self.root, ReadingJudge(file))
                self.assertIs(verdict.fate, fate)
                self.assertEqual(file.read_text(encoding="utf-8"), SOUND)

    def test_failing_suite_kills_nothing(self) -> None:
        """[FAULT-2]"""
        faults = [Fault("f", "a.cpp", "guard", ""), Fault("g", "a.cpp", "fold", "")]
        judge = ReadingJudge(self.write("a.cpp", SOUND))
        with contextlib.redirect_stdout(io.StringIO()) as report:
            self.assertEqual(count_killed(faults, self.root, judge), 1)
        self.assertRegex(report.getvalue(), r"f +SURVIVED\ng +killed +the fold's test\n")
        self.write("a.cpp", "guard")
        with self.assertRaisesRegex(SystemExit, "without a fault"):
            count_killed(faults, self.root, judge)

    def test_copy_follows_the_checkout(self) -> None:
        """[FAULT-3]"""
        subprocess.run(["git", "init", "--quiet"], cwd=self.root, check=True)
        self.write(".gitignore", "/build/")
        self.write("src/a.cpp", SOUND)
        left = self.write("build/faults/src/a.cpp", "a fault that a killed run left")
        deleted = self.write("build/faults/src/deleted.cpp", "")
        built = self.write("build/faults/build/a.o", "")
        mirror(self.root, self.root / "build/faults")
        self.assertEqual(left.read_text(encoding="utf-8"), SOUND)
        self.assertEqual((deleted.exists(), built.exists()), (False, True))
