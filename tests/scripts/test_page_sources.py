"""The conformance page is of one tree of sources, and says which."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from project import Project, case

from conformance.check_spec import main
from conformance.digests import take_digests


class PageSources(Project):
    def edit(self) -> None:
        self.write("src/code.cpp", "int two;\n")

    def assert_refused(self, message: str) -> None:
        self.assert_fails(self.publish(), message, status=2)
        self.assertFalse(self.page.exists())

    def test_digests_follow_names_and_contents_alone(self) -> None:
        """[DOC-11]"""
        before = take_digests(self.root)
        for ignored in ("docs/other.md", "src/.a.swp", "src/a~", "tests/__pycache__/a.pyc"):
            self.write(ignored, "other")
        copy = self.root / "path/copy"
        shutil.copytree(self.root, copy, ignore=shutil.ignore_patterns("path"))
        self.assertEqual(take_digests(copy), before)
        seen = {before["src"]}
        for change in (
            self.edit,
            lambda: (self.root / "src/code.cpp").rename(self.root / "src/moved.cpp"),
            lambda: self.write("src/inner/empty.hpp", ""),
        ):
            change()
            seen.add(take_digests(self.root)["src"])
        self.assertEqual(len(seen), 4)

    def test_prebuilt_programs_tell_what_they_were_built_from(self) -> None:
        """[DOC-11] [DOC-15]"""
        self.run_on_simulator()
        built = take_digests(self.root)
        self.edit()
        self.assert_passes(self.run_on_gpu(), "built from other sources; these differ: src\n")
        setting = self.loaded("cuda").setting
        self.assertEqual((setting.build.sources, setting.sources), (built, take_digests(self.root)))
        self.run_on_simulator()
        self.assert_refused("had programs that were built from other sources; what differs: src\n")
        self.run_on_gpu()
        self.assert_passes(self.publish())

    def test_a_run_of_other_sources_is_refused(self) -> None:
        """[DOC-15]"""
        self.run_on_simulator()
        self.run_on_gpu()
        self.edit()
        self.run_on_simulator()
        self.assert_refused("cuda/results.json was made on other sources than these; what differs: src")

    def test_an_edit_during_the_build_or_the_run_is_refused(self) -> None:
        """[DOC-11] [DOC-15]"""
        self.start_build()
        self.edit()
        self.run_built()
        self.run_on_gpu()
        self.assert_refused("sim/results.json had programs that were built from other sources")
        self.write_report("gpu", case("case 0", "[A-2]"), then="echo 'int three;' >src/code.cpp")
        self.run_on_simulator()
        self.run_on_gpu()
        self.edit()
        self.assert_refused("cuda/results.json was made on other sources")

    def test_a_run_that_cannot_be_placed_is_refused(self) -> None:
        """[DOC-15]"""
        self.run_on_gpu()
        self.run_on_simulator()
        self.assert_refused("programs of unknown origin")
        self.write_program("build/cuda/bin/sharded", "exit 1")
        self.run_on_gpu()
        self.assert_refused("does not name its GPU")
        bare = json.loads(Path(self.results("cuda")).read_text(encoding="utf-8"))
        self.write(self.results("cuda"), json.dumps({**bare, "setting": None}))
        self.assert_refused("does not say where it was made")
        alone = self.call(main, "--publish", self.results("sim"))
        self.assert_fails(alone, "needs the results of scripts/test --backend cuda", status=2)
        self.assertFalse(self.page.exists())

    def test_only_the_check_of_the_page_fails_when_it_is_stale(self) -> None:
        """[DOC-16]"""
        self.assert_fails(self.call(main, "--check-page"), "docs/conformance.md is missing")
        self.published_lines()
        self.write("docs/other.md", "Other prose.\n")
        self.assert_passes(self.call(main, "--check-page"), "is of these sources")
        self.edit()
        self.write("CMakeLists.txt", "")
        message = "is stale: since its runs, these have changed: src, CMakeLists.txt\n"
        self.assert_fails(self.call(main, "--check-page"), message)
        self.assert_passes(self.call(main), message)
        self.assert_passes(self.run_on_simulator())

    def test_a_page_of_mixed_runs_is_never_current(self) -> None:
        """[DOC-16]"""
        self.run_on_simulator()
        self.run_on_gpu()
        self.edit()
        self.run_on_simulator()
        runs = (self.results("sim"), self.results("cuda"))
        self.assert_passes(self.call(main, *runs, "--markdown", str(self.page)))
        self.assert_fails(self.call(main, "--check-page"), "these have changed: src\n")
