"""scripts/run and scripts/test, on a PATH where the build tools and apt are stand-ins."""

import shutil
import subprocess
import sys

from sandbox import SCRIPTS, Sandbox

NOTE = 'echo "${0##*/} $*" >>"$CALLS"'
CMAKE = f"""
    [ "$1" = --version ] && echo "cmake version 3.25.1" && exit
    {NOTE}; cat >/dev/null; echo chatter
    [ "$1" = --build ] || exit 0
    mkdir -p "$2/bin"
    printf '#!/bin/sh\\npwd; printf "<%%s>" "$@"; cat; exit 3' >"$2/bin/sharded"
    chmod +x "$2/bin/sharded"
"""
CTEST = f"""
    {NOTE}; echo "seed $SHARDED_SEED on $SHARDED_TEST_PLACE_KIND" >>"$CALLS"
    while [ "$1" != --output-junit ]; do shift; done
    mkdir -p "${{2%/*}}"
    echo '<testsuite><testcase name="scripts/a" status="run"/></testsuite>' >"$2"
    [ "$3" != --fail ]
"""
# As a header probe, it finds everything but $ABSENT, in any directory.
COMPILER = 'read -r line; cat >/dev/null; case $line in *[\\</]"$ABSENT>"*) exit 1; esac'


class Setup(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(SCRIPTS, self.root / "project/scripts")
        shutil.copy(SCRIPTS.parent / "CMakePresets.json", self.root / "project")
        self.write_program("path/cmake", CMAKE)
        self.write_program("path/c++", COMPILER)
        self.write_program("path/ninja", "")
        self.write_program("path/ctest", CTEST)
        self.write_program("path/id", "echo 1000")
        self.write_program("path/sudo", f'{NOTE}; exec "$@"')
        self.write_program("path/apt-get", NOTE)
        for tool in ("bash", "cat", "chmod", "dirname", "env", "mkdir", "nproc", "readlink", "rm"):
            (self.root / "path" / tool).symlink_to(str(shutil.which(tool)))
        (self.root / "path/python3").symlink_to(sys.executable)
        for module in ("mpi4py", "nanobind", "numpy", "pytest", "scipy"):
            self.write(f"modules/{module}.py", "")

    def script(self, name: str, *arguments: str, absent: str = "") -> tuple[int, str]:
        """Runs a script. Its standard output goes to self.printed, its calls to self.calls."""
        calls = self.write("calls", "")
        done = subprocess.run(
            [self.root / "project/scripts" / name, *arguments],
            cwd=self.root,
            env={"PATH": str(self.root / "path"), "CALLS": str(calls), "ABSENT": absent}
            | {"PYTHONPATH": str(self.root / "modules")},
            input="the input",
            capture_output=True,
            text=True,
            check=False,
        )
        self.printed, self.calls = done.stdout, calls.read_text(encoding="utf-8")
        return done.returncode, done.stderr

    def add_gpu(self) -> None:
        self.write_program("path/nvidia-smi", "echo 'GPU 0: NVIDIA H100'")

    def add_nvcc(self, version: str) -> None:
        self.write_program("path/nvcc", f"echo 'Cuda compilation tools, release {version}, V1'")

    def test_the_command_gets_the_callers_arguments_input_and_directory(self) -> None:
        self.assertEqual(self.script("run", "spmv", "a b", "")[0], 3)
        self.assertEqual(self.printed, f"{self.root}\n<spmv><a b><>the input")
        self.assertIn("-DSHARDED_BUILD_TESTS=OFF", self.calls)

    def demonstration(self, settings: str = "") -> str:
        """What scripts/run prints with no arguments, under these exported variables."""
        self.write_program("path/cmake", '[ "$1" != --version ] || echo 3.25')
        self.write_program(
            "project/build/sim/bin/sharded", 'echo "<$*|${SHARDED_BACKEND-}|${SHARDED_SEED-}>"'
        )
        self.write_program("project/scripts/with", f'{settings} exec "${{0%/*}}/run"')
        self.assert_passes(self.script("with"))
        return self.printed

    def test_no_arguments_show_a_rebalance_and_a_solve(self) -> None:
        self.assertRegex(
            self.demonstration(),
            r"(?s)<spmv gen:two-region:1048576 --rebalance\|\|>.*<solve gen:poisson7:80\|\|>",
        )

    def test_the_demonstration_is_never_simulated(self) -> None:
        self.assertEqual(self.demonstration("SHARDED_BACKEND=sim SHARDED_SEED=4").count("||>"), 2)
        self.assertEqual(self.demonstration("SHARDED_BACKEND=cpu").count("|cpu|>"), 2)

    def test_the_demonstration_stops_at_a_failure(self) -> None:
        self.assertEqual(self.script("run")[0], 3)
        self.assertIn("<spmv>", self.printed)
        self.assertNotIn("<solve>", self.printed)

    def test_a_failed_build_is_shown_and_nothing_runs(self) -> None:
        self.script("run")
        self.write_program("path/cmake", '[ "$1" = --build ] && echo broken && exit 1; echo 3.25')
        self.assert_fails(self.script("run"), "broken")
        self.assertEqual(self.printed, "")

    def test_cuda_is_built_only_with_a_gpu_and_a_recent_nvcc(self) -> None:
        self.add_nvcc("13.0")
        self.script("run")
        self.assertIn("--preset sim", self.calls)
        self.add_gpu()
        self.script("run")
        self.assertRegex(self.calls, "--preset cuda .*ARCHITECTURES=native")
        self.add_nvcc("12.5")
        self.assertIn("There is a GPU, but no nvcc", self.script("run")[1])
        self.assertIn("--preset sim", self.calls)

    def test_the_command_needs_no_test_package(self) -> None:
        self.script("run", absent="rapidcheck.h")
        self.assertNotIn("apt-get", self.calls)
        self.script("test", absent="rapidcheck.h")
        self.assertRegex(
            self.calls, "sudo .* install -y --no-install-recommends librapidcheck-dev\n"
        )

    def test_mpi_is_installed_and_built_only_on_request(self) -> None:
        for name in ("run", "test"):
            self.script(name, absent="mpi.h")
            self.assertIn("cmake --build", self.calls)
            self.assertNotRegex(self.calls, "apt-get|MPI")
        self.script("test", "--mpi", absent="mpi.h")
        self.assertIn("--no-install-recommends openmpi-bin libopenmpi-dev\n", self.calls)
        self.assertIn("--preset sim -DSHARDED_ENABLE_MPI=ON", self.calls)

    def test_the_tests_include_the_python_package_and_the_command_does_not(self) -> None:
        self.script("test")
        self.assertIn(f"PYTHON=ON -DPython_EXECUTABLE={self.root}/path/python3\n", self.calls)
        self.script("run")
        self.assertNotIn("PYTHON", self.calls)

    def test_root_installs_without_sudo(self) -> None:
        self.write_program("path/id", "echo 0")
        self.script("run", absent="zlib.h")
        self.assertIn("zlib1g-dev", self.calls)
        self.assertNotIn("sudo", self.calls)

    def test_without_apt_the_packages_are_named(self) -> None:
        (self.root / "path/apt-get").unlink()
        (self.root / "path/ninja").unlink()
        self.assert_fails(self.script("run"), "ninja-build, for ninja")

    def test_the_conformance_run_needs_a_gpu(self) -> None:
        self.add_nvcc("13.0")
        self.assert_fails(self.script("test", "--backend", "cuda"), "needs a GPU")
        self.assertEqual(self.calls, "")
        self.add_gpu()
        self.script("test", "--backend", "cuda")
        self.assertIn("--preset cuda", self.calls)

    def test_the_options_reach_ctest(self) -> None:
        self.add_gpu()
        self.add_nvcc("13.0")
        options = ["--backend", "cuda", "--place-kind=devices", "--seed", "7", "--", "-R", "a b"]
        self.assert_passes(self.script("test", *options))
        self.assertRegex(self.calls, "ctest --preset cuda .* -R a b\nseed 7 on devices\n")
        self.assertTrue(self.printed.endswith("\n1 passed, 0 failed\n"), self.printed)

    def test_a_failed_run_fails_and_tells_its_seed(self) -> None:
        self.assert_fails(self.script("test", "--seed", "7", "--", "--fail"), "--seed 7")

    def test_bad_options_are_refused_before_anything_runs(self) -> None:
        for options in (
            "--fast",
            "--backend cuda --preset clang",
            "--place-kind green",
            "property",
        ):
            self.assert_fails(self.script("test", *options.split()), "scripts/test: ", status=2)
            self.assertEqual(self.calls, "")
        self.assert_fails(self.script("test", "--seed"), "--seed needs a value")
        self.assertEqual(self.calls, "")

    def test_help_names_the_options_and_runs_nothing(self) -> None:
        self.assert_passes(self.script("test", "--help"))
        self.assertRegex(self.printed, "--backend .*--place-kind .*--mpi.*--seed .*--preset ")
        self.assertEqual(self.calls, "")

    def test_a_backend_is_any_test_preset_and_runs_on_its_build(self) -> None:
        presets = '{"testPresets": [{"name": "new", "configurePreset": "sim"}]}'
        self.write("project/CMakePresets.json", presets)
        self.assert_passes(self.script("test", "--backend", "new"))
        self.assertRegex(self.calls, "--preset sim .*\n.*/build/sim .*\nctest --preset new ")

    def test_cmake_refuses_an_unknown_backend(self) -> None:
        (self.root / "path/cmake").unlink()
        (self.root / "path/cmake").symlink_to(str(shutil.which("cmake")))
        self.assert_fails(self.script("test", "--backend", "hip"), "No such preset")
        self.assertEqual(self.calls, "")

    def test_only_a_whole_run_with_mpi_must_cover_the_specification(self) -> None:
        self.write_program("path/mpirun", "")
        self.write("project/scripts/spec.py", "import sys; print(*sys.argv[4:])")
        for options, due in {
            "--mpi": "--complete sim",
            "": "",
            "--mpi --preset clang": "",
            "--mpi -- -L mpi": "",
        }.items():
            self.assert_passes(self.script("test", *options.split()))
            self.assertEqual(self.printed, f"{due}\n")
