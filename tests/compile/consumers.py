"""Builds and runs tests/consumers/, a project of someone else's, outside the checkout."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from toolchain import ROOT, cached, enabled, mpiexec, run


def need_programs(*names: str) -> None:
    for name in names:
        if not shutil.which(name):
            raise unittest.SkipTest(f"needs {name}")


def same_as_build(*variables: str) -> list[str]:
    return [f"-D{name}={cached(name)}" for name in variables if cached(name)]


def files_under(directory: Path) -> set[str]:
    files = (path for path in directory.rglob("*") if not path.is_dir())
    return {path.relative_to(directory).as_posix() for path in files}


class Consumer(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.scratch = Path(directory.name).resolve()
        self.project = self.scratch / "project"
        self.build = self.scratch / "build"
        shutil.copytree(ROOT / "tests" / "consumers", self.project)
        # The base directory lets ccache share objects among tests, which all have one layout.
        self.set_environment(CCACHE_BASEDIR=str(self.scratch), SHARDED_BACKEND="sim")
        self.set_environment(SHARDED_PLACES="2")

    def set_environment(self, **variables: str) -> None:
        patch = mock.patch.dict(os.environ, variables)
        patch.start()
        self.addCleanup(patch.stop)

    def assert_runs(self, *command: str | Path) -> str:
        done = run(*command)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def assert_refused(self, message: str, *command: str | Path) -> None:
        done = run(*command)
        self.assertNotEqual(done.returncode, 0, done.stdout)
        self.assertIn(message, " ".join(done.stderr.split()))

    def cmake(self, *options: str) -> list[str | Path]:
        """The command that configures the project with the tools of the build under test."""
        tools = same_as_build("CMAKE_CXX_COMPILER", "CMAKE_CXX_COMPILER_LAUNCHER")
        tools += same_as_build("CMAKE_CXX_FLAGS")
        if enabled("CUDA"):
            tools += same_as_build("CMAKE_CUDA_COMPILER", "CMAKE_CUDA_FLAGS")
            tools += same_as_build("CMAKE_CUDA_ARCHITECTURES")
        return ["cmake", "-S", self.project, "-B", self.build, *tools, *options]

    def publish(self, directory: str) -> str:
        """The URL of a repository with the working tree, and with `directory` in it."""
        repository = self.scratch / "repository"
        (repository / directory).mkdir(parents=True)
        (repository / directory / "keep").touch()
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email="]
        self.assert_runs(*git, "init", "--initial-branch=main")
        self.assert_runs(*git, f"--work-tree={ROOT}", "add", "--all")
        self.assert_runs(*git, "add", directory)
        self.assert_runs(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=All of it")
        return repository.as_uri()

    def assert_main_job(self, program: str) -> None:
        compiler = "nvcc" if program == "callable" and enabled("CUDA") else "host"
        self.assertRegex(
            self.assert_runs(self.build / program),
            rf"^compiler: {compiler}\nbackend: sim\ndevice: simulator\nplaces: 2\n"
            r"splits timed: [2-5]\nproduct: correct\n$",
        )

    def assert_no_cuda_language(self) -> None:
        languages = self.build.glob("CMakeFiles/*/CMake*Compiler.cmake")
        self.assertEqual([file.name for file in languages], ["CMakeCXXCompiler.cmake"])

    def assert_two_ranks(self) -> None:
        printed = self.assert_runs(*mpiexec(self.build / "ranks"))
        self.assertEqual(sorted(printed.splitlines()), ["rank 0", "rank 1"])
