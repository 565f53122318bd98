"""The manual shows what the programs really print."""

import re
import unittest

from toolchain import BUILD, ROOT, run


class Readme(unittest.TestCase):
    def test_the_tutorial_s_report_is_the_real_one(self) -> None:
        """[SIM-38]"""
        done = run(BUILD / "bin" / "find_a_race")
        self.assertEqual(done.returncode, 0, done.stderr)
        # The start of a path depends on where the build is.
        report = re.sub(r"at .*examples/", "at examples/", done.stdout.split("\n\n")[0])
        tutorial = (ROOT / "docs/tutorials/find-a-race.md").read_text(encoding="utf-8")
        self.assertIn(f"```text\n{report}\n```", tutorial)

    def test_the_guide_s_report_is_the_real_one(self) -> None:
        """[SIM-38]"""
        done = run("env", "SHARDED_SEED=1", BUILD / "bin" / "checked_pipeline")
        self.assertEqual(done.returncode, 0, done.stderr)
        report = re.sub(r"at .*examples/", "at examples/", done.stdout.split("\n\n")[0])
        guide = (ROOT / "docs" / "porting.md").read_text(encoding="utf-8")
        self.assertIn(f"```text\n{report}\n```", guide)
        self.assertIn(f"`{done.stderr.splitlines()[0]}`", guide)
