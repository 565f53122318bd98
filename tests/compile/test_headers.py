"""The public headers need the standard library and nothing else."""

import re
import unittest
from pathlib import Path

from includes import (
    CUDA_HEADER,
    CUSPARSE_HEADER,
    MPI_HEADER,
    UMBRELLA,
    VENDOR_HEADERS,
    reached_from,
    spelling,
    unconditionally_reached,
)
from toolchain import PUBLIC, ROOT, check_syntax, cuda_build, cuda_flags, host_compile, mpi_flags


def include(header: str) -> str:
    return f"#include <{spelling(header)}>\n"


def chains_of(headers: list[str]) -> list[list[str]]:
    """Lists in which each header includes the one before it.

    Included in that order, each is read after nothing but what it includes itself. One compile thus
    shows of them all what a compile of each alone would.
    """
    below = {header: unconditionally_reached(header) for header in headers}
    chains: list[list[str]] = []
    for header in sorted(headers, key=lambda name: len(below[name])):
        fitting = [chain for chain in chains if chain[-1] in below[header]]
        if fitting:
            max(fitting, key=lambda chain: len(below[chain[-1]])).append(header)
        else:
            chains.append([header])
    return chains


class Headers(unittest.TestCase):
    def active_includes(self, code: str) -> set[str]:
        """What `code` and the project's headers include when a host compiler reads them."""
        done = host_compile(code, "-E", "-dI")
        self.assertEqual(done.returncode, 0, done.stderr)
        names, ours = set(), True
        for file, name in re.findall(r'^# \d+ "(.*)"|^#include [<"](.*)[>"]', done.stdout, re.M):
            if file:
                ours = file == "<stdin>" or any(map(Path(file).is_relative_to, PUBLIC))
            elif ours:
                names.add(name)
        return names

    def foreign_includes(self, code: str) -> list[str]:
        # Only the standard library's headers have neither a directory nor an extension.
        names = self.active_includes(code)
        return [name for name in names if not re.fullmatch(r"[a-z_]+|sharded/.*", name)]

    def assert_compiles(self, code: str, *flags: str) -> None:
        done = host_compile(code, "-fsyntax-only", *flags)
        self.assertEqual(done.returncode, 0, f"{code}{done.stderr}")

    def assert_each_compiles_alone(self, headers: list[str], *flags: str) -> None:
        self.assertTrue(headers)
        chains = chains_of(headers)
        self.assertEqual(sorted(header for chain in chains for header in chain), headers)
        for chain in chains:
            with self.subTest(chain[-1]):
                # A file with a fixed name and text, so that ccache knows it in the next build.
                file = ROOT / "build" / "headers" / chain[-1].replace("/", "_")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text("".join(map(include, chain)), encoding="utf-8")
                done = check_syntax(file, *flags)
                self.assertEqual(done.returncode, 0, done.stderr)

    def test_each_public_header_compiles_alone(self) -> None:
        """[BUILD-1]"""
        names = self.active_includes(include(UMBRELLA))
        headers = [file for file in reached_from(UMBRELLA) if spelling(file) in names]
        self.assert_each_compiles_alone(sorted(headers))

    def test_public_headers_include_the_standard_library_only(self) -> None:
        """[BUILD-1]"""
        self.assertEqual(self.foreign_includes(include(UMBRELLA)), [])
        self.assertEqual(self.foreign_includes("#include <unistd.h>"), ["unistd.h"])

    def test_the_vendor_headers_compile_alone_with_cuda(self) -> None:
        """[BUILD-2]"""
        cuda_build()
        for header in (CUDA_HEADER, CUSPARSE_HEADER):
            with self.subTest(header):
                self.assert_compiles(include(header), *cuda_flags())

    def test_each_mpi_header_compiles_alone_with_mpi(self) -> None:
        """[BUILD-2]"""
        files = unconditionally_reached(MPI_HEADER) - reached_from(UMBRELLA)
        self.assert_each_compiles_alone(sorted(files), *mpi_flags())

    def test_an_opt_in_header_stops_without_its_vendors(self) -> None:
        """[BUILD-3]"""
        for header, vendor in ((CUSPARSE_HEADER, "cuSPARSE"), (MPI_HEADER, "MPI")):
            # Some systems keep these in /usr/include, so no system directory is searched.
            done = host_compile(include(header), "-E", "-nostdinc")
            self.assertNotEqual(done.returncode, 0)
            self.assertRegex(done.stderr, rf"#error.*{vendor}")

    def test_the_umbrella_does_not_reach_the_vendor_headers(self) -> None:
        """[BUILD-3]"""
        reached = reached_from(UMBRELLA)
        self.assertEqual(reached & set(VENDOR_HEADERS), set())
        self.assertEqual([file for file in reached if re.search("/(cusparse|mpi)/", file)], [])
