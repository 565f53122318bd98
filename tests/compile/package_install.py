"""`cmake --install`, the archive and the Debian package of the build under test."""

import json
import re
import shutil
from pathlib import Path

from consumers import Consumer, files_under, need_programs
from includes import public, reached_from, spelling
from manual import blocks_in
from toolchain import BUILD, ROOT, cached, cuda_build, enabled, mpi_build, mpiexec, run

VERSION = cached("CMAKE_PROJECT_VERSION")
LIBRARIES = cached("CMAKE_INSTALL_LIBDIR")
ALL_COMPONENTS = ("cuda", "cusparse", "mpi", "nccl")
COMPONENTS = [name for name in ALL_COMPONENTS if enabled(name.upper())]


class Installed(Consumer):
    def setUp(self) -> None:
        super().setUp()
        self.prefix = self.scratch / "with space" / "usr"
        self.prefix.parent.mkdir()

    def install(self) -> None:
        """Somewhere else first, so that every use is of a prefix that has moved."""
        self.assert_runs("cmake", "--install", BUILD, "--prefix", self.scratch / "first")
        (self.scratch / "first").rename(self.prefix)

    def pack(self, generator: str, pattern: str) -> Path:
        packages = self.scratch / "packages"
        config = BUILD / "CPackConfig.cmake"
        self.assert_runs("cpack", "--config", config, "-G", generator, "-B", packages)
        (package,) = packages.glob(pattern)
        return package

    def finding(self, *options: str) -> list[str | Path]:
        nccl = [f"-DNCCL_ROOT={cached('NCCL_ROOT')}"] if enabled("NCCL") else []
        return self.cmake("-GNinja", f"-DCMAKE_PREFIX_PATH={self.prefix}", *nccl, *options)

    def finding_in(self, *lines: str) -> list[str | Path]:
        """The command that configures a project of these lines."""
        start = ["cmake_minimum_required(VERSION 3.25)", "project(app LANGUAGES CXX)"]
        (self.project / "CMakeLists.txt").write_text("\n".join([*start, *lines]), encoding="utf-8")
        return self.finding()

    def assert_holds_what_is_public(self) -> None:
        headers = reached_from(*map(public, {"sharded", *COMPONENTS} - {"nccl"}))
        expected = {f"include/{spelling(header)}" for header in headers}
        expected |= {"bin/sharded", f"{LIBRARIES}/libsharded.a"}
        expected |= {f"{LIBRARIES}/libsharded_{name}.a" for name in COMPONENTS if name != "cuda"}
        found = files_under(self.prefix)
        self.assertEqual({f for f in found if not f.startswith(f"{LIBRARIES}/cmake/")}, expected)

    def assert_solves(self) -> None:
        """The command does, and so does a project of the first tutorial."""
        self.set_environment(SHARDED_BACKEND="cpu")
        command = [self.prefix / "bin/sharded", "solve", "gen:poisson7:30", "--json"]
        report = json.loads(self.assert_runs(*command))
        self.assertTrue(report["converged"] and report["levels"] > 1, report)
        shutil.copy(ROOT / "examples/heat.cpp", self.project)
        lines = ["find_package(sharded 1.0 REQUIRED)", "add_executable(heat heat.cpp)"]
        self.assert_runs(*self.finding_in(*lines, "target_link_libraries(heat sharded::sharded)"))
        self.assert_runs("ninja", "-C", self.build)
        self.assert_runs(self.build / "heat")

    def assert_is_usable(self) -> None:
        self.assert_holds_what_is_public()
        info = json.loads(self.assert_runs(self.prefix / "bin/sharded", "info", "--json"))
        self.assertEqual((info["mpi"], info["nccl"]), (enabled("MPI"), enabled("NCCL")))
        self.assertIn(VERSION, self.assert_runs(self.prefix / "bin/sharded", "--version"))

        self.assert_runs(*self.finding(f"-DCOMPONENTS={';'.join(COMPONENTS)}"))
        cache = (self.build / "CMakeCache.txt").read_text(encoding="utf-8")
        self.assertIn(f"sharded_DIR:PATH={self.prefix}/", cache)
        self.assert_runs("ninja", "-C", self.build)
        self.assert_no_cuda_language()
        self.assert_main_job("host")
        if enabled("CUSPARSE"):  # Only the engine itself says this.
            self.assert_refused("simulat", self.build / "host", "cusparse")
        if enabled("MPI"):
            self.assert_two_ranks()
        if enabled("NCCL"):
            printed = self.assert_runs(*mpiexec(self.build / "gpu_ranks"))
            self.assertIn("needs places on a GPU", printed)


class Install(Installed):
    def test_a_moved_prefix_serves_a_project(self) -> None:
        """[BUILD-35] [BUILD-36] [BUILD-38] [BUILD-42]"""
        self.install()
        for file in self.prefix.rglob("*.cmake"):
            text = file.read_text(encoding="utf-8")
            for place in (ROOT, BUILD, self.scratch, "/usr/"):
                self.assertNotIn(str(place), text, file)
        self.assert_is_usable()

        self.assert_runs(*self.finding("-DCALLABLE=ON"))
        self.assert_runs("ninja", "-C", self.build, "callable")
        self.assert_main_job("callable")
        self.set_environment(SHARDED_BACKEND="cuda", CUDA_VISIBLE_DEVICES="")
        for program in ("host", "callable"):
            self.assert_refused("SHARDED_BACKEND=cuda", self.build / program)
        self.assert_solves()

    def test_only_the_same_major_version_is_found(self) -> None:
        """[BUILD-37]"""
        self.install()
        major, minor, _ = map(int, VERSION.split("."))
        for wanted in (f"{major}.0", f"{VERSION} EXACT"):
            self.assert_runs(*self.finding_in(f"find_package(sharded {wanted} REQUIRED)"))
        for wanted in (f"{major - 1}.0", f"{major}.{minor + 1}", f"{major + 1}.0"):
            command = self.finding_in(f"find_package(sharded {wanted} REQUIRED)")
            self.assert_refused(f'compatible with requested version "{wanted}"', *command)

    def test_a_component_that_is_not_there_is_named(self) -> None:
        """[BUILD-38]"""
        self.install()
        reasons = {name: f"-DSHARDED_ENABLE_{name.upper()}=ON" for name in ALL_COMPONENTS}
        reasons["ucx"] = "'ucx' is not a component"
        for name in sorted(reasons.keys() - COMPONENTS):
            self.assert_refused(reasons[name], *self.finding(f"-DCOMPONENTS={name}"))

    def test_the_cusparse_component_gives_the_engine(self) -> None:
        """[BUILD-38]"""
        cuda_build()
        self.install()
        self.assert_is_usable()

    def test_only_the_mpi_component_needs_mpi(self) -> None:
        """[BUILD-38]"""
        mpi_build()
        self.install()
        command = self.finding_in(
            "set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)",
            "find_package(sharded REQUIRED)",
            "find_package(sharded REQUIRED OPTIONAL_COMPONENTS mpi cusparse)",
            'message(STATUS "mpi=${sharded_mpi_FOUND} cusparse=${sharded_cusparse_FOUND}")',
        )
        printed = self.assert_runs(*command)
        self.assertIn(f"mpi=FALSE cusparse={str(enabled('CUSPARSE')).upper()}", printed)
        command = self.finding_in(
            "set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)",
            "find_package(sharded COMPONENTS mpi)",
            "if(NOT sharded_FOUND AND NOT TARGET sharded::mpi)",
            '  message(FATAL_ERROR "not found")',
            "endif()",
        )
        self.assert_refused("dependency MPI could not be found", *command)

    def test_another_major_version_of_cuda_is_refused(self) -> None:
        """[BUILD-43]"""
        cuda_build()
        self.install()
        (self.project / "FindCUDAToolkit.cmake").write_text(
            "set(CUDAToolkit_FOUND TRUE)\n"
            "set(CUDAToolkit_VERSION 99.1)\n"
            "set(CUDAToolkit_VERSION_MAJOR 99)\n",
            encoding="utf-8",
        )
        command = self.finding(f"-DCMAKE_MODULE_PATH={self.project}")
        self.assert_refused("cannot be linked with CUDA 99.1", *command)

    def test_the_manual_s_project_configures(self) -> None:
        """[BUILD-36]"""
        self.install()
        shutil.copy(self.project / "callable.cu", self.project / "main.cu")
        blocks = [block for block in blocks_in("cmake") if block.text.startswith("find_package")]
        self.assertEqual(
            {block.page for block in blocks}, {"README.md", "docs/install.md", "docs/porting.md"}
        )
        for block in blocks:
            self.assert_runs(*self.finding_in(block.text))

    def test_the_examples_need_only_the_installation(self) -> None:
        """[APP-6]"""
        self.install()
        lines = ["find_package(sharded 1.0 REQUIRED)"]
        for source in sorted((ROOT / "examples").glob("*.c*")):
            shutil.copy(source, self.project)
            lines += [
                f"add_executable({source.stem})",
                f"sharded_target_sources({source.stem} {source.name})",
                f"target_link_libraries({source.stem} PRIVATE sharded::sharded)",
            ]
        self.assertGreater(len(lines), 1)
        self.assert_runs(*self.finding_in(*lines))
        self.assert_runs("ninja", "-C", self.build)

    def test_the_guide_s_project_passes_its_test(self) -> None:
        """[BUILD-36] [SIM-44]"""
        self.install()
        self.project /= "checked"
        shutil.copy(ROOT / "examples/checked_pipeline.cu", self.project / "main.cu")
        self.assert_runs(*self.finding())
        self.assert_runs("ninja", "-C", self.build)
        self.assertIn(
            "0 tests failed out of 1", self.assert_runs("ctest", "--test-dir", self.build)
        )


class Packages(Installed):
    def test_the_archive_serves_a_project(self) -> None:
        """[BUILD-35] [BUILD-39]"""
        archive = self.pack("TGZ", f"sharded-{VERSION}-*.tar.gz")
        self.prefix.mkdir()
        self.assert_runs("tar", "-xf", archive, "-C", self.prefix, "--strip-components=1")
        self.assert_is_usable()

    def test_the_debian_package_serves_a_project(self) -> None:
        """[BUILD-35] [BUILD-40]"""
        need_programs("dpkg-shlibdeps", "file")
        self.set_environment(DEBFULLNAME="Whoever packs it", DEBEMAIL="")
        package = self.pack("DEB", f"sharded_{VERSION}_*.deb")
        self.assert_runs("dpkg-deb", "--extract", package, self.prefix.parent)
        self.assertEqual(list(self.prefix.parent.iterdir()), [self.prefix])
        self.assert_is_usable()

        def field(name: str) -> str:
            return self.assert_runs("dpkg-deb", "--field", package, name).strip()

        self.assertEqual(field("Maintainer"), "Whoever packs it")
        depends = {entry.split()[0] for entry in field("Depends").split(",")}
        self.assertLessEqual({"libc6", "libstdc++6", "zlib1g", "zlib1g-dev"}, depends)
        # Whatever the project's link commands name outside the prefix, and a package holds.
        commands = self.assert_runs("ninja", "-C", self.build, "-t", "commands")
        linked = re.findall(r" (/\S+\.(?:so|a))\b", commands)
        owners = run("dpkg-query", "--search", *linked).stdout.splitlines()
        self.assertTrue(owners)
        self.assertLessEqual({line.split(":")[0] for line in owners} - {"libc6-dev"}, depends)
        self.assertEqual(any("mpi" in name for name in depends), enabled("MPI"))
        self.assertNotRegex(field("Depends"), "fmt|cli11|json|catch")
        self.assert_runs("dpkg-checkbuilddeps", "-I", "-d", field("Depends"), "/dev/null")
        self.assert_solves()
