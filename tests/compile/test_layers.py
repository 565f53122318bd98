"""Includes run one way through the layers."""

from __future__ import annotations

import unittest

from includes import CUDA_HEADER, UMBRELLA, VENDOR_HEADERS, code_under, included_by, reached_from

# A row may include itself and the rows above it.
ROWS = (
    ("core",),
    ("seam",),
    ("backends/sim", "backends/cuda"),
    ("kernels",),
    ("places",),
    ("array",),
    ("comm", "engine"),
    ("algorithm",),
    ("sparse", "solve"),
    ("io",),
    ("sharded.hpp",),
    ("cuda.hpp",),
    ("cusparse.hpp", "cusparse", "mpi.hpp", "mpi"),
)
ROW_OF = {layer: index for index, row in enumerate(ROWS) for layer in row}
FACTORY = "src/sharded/places/factory.cpp"


def layer_of(file: str) -> str:
    parts = file.split("/")
    return parts[2] if file.startswith("src/sharded/") else "/".join(parts[:2])


def may_include(file: str, header: str) -> bool:
    own, other = layer_of(file), layer_of(header)
    if own not in ROW_OF or other not in ROW_OF:
        return False
    if other.startswith("backends/"):
        return own == other or file == FACTORY
    if own == "io":
        return other in ("io", "core")
    if header == CUDA_HEADER and "/cuda/" in file and file.endswith(".cpp"):
        return ROW_OF[own] >= ROW_OF["places"]
    return ROW_OF[other] <= ROW_OF[own]


def includes_under(*directories: str) -> list[tuple[str, str]]:
    return [(file, header) for file in code_under(*directories) for header in included_by(file)]


class Layers(unittest.TestCase):
    def test_the_library_includes_one_way(self) -> None:
        """[BUILD-6]"""
        includes = includes_under("src/sharded", "backends")
        self.assertTrue(includes)
        self.assertEqual([pair for pair in includes if not may_include(*pair)], [])

    def test_the_rule_refuses_each_kind_of_wrong_include(self) -> None:
        """[BUILD-6]"""
        for file, header, allowed in (
            ("src/sharded/array/a.hpp", "src/sharded/core/b.hpp", True),
            ("src/sharded/core/b.hpp", "src/sharded/array/a.hpp", False),
            ("src/sharded/io/a.cpp", "src/sharded/seam/b.hpp", False),
            ("src/sharded/unlisted/a.cpp", "src/sharded/core/b.hpp", False),
            ("src/sharded/mpi/a.cpp", "src/sharded/solve/b.hpp", True),
            ("src/sharded/solve/a.cpp", "src/sharded/mpi/b.hpp", False),
            (FACTORY, "backends/sim/a.hpp", True),
            ("src/sharded/places/a.cpp", "backends/sim/a.hpp", False),
            ("backends/cuda/a.cpp", "backends/sim/a.hpp", False),
        ):
            self.assertEqual(may_include(file, header), allowed, (file, header))

    def test_the_command_includes_public_headers_only(self) -> None:
        """[BUILD-7]"""
        public = reached_from(UMBRELLA, *VENDOR_HEADERS)
        used = [pair for pair in includes_under("src/cli") if not pair[1].startswith("src/cli/")]
        self.assertTrue(used)
        self.assertEqual([(file, header) for file, header in used if header not in public], [])

    def test_the_model_shares_nothing_with_the_library(self) -> None:
        """[BUILD-8]"""
        self.assertTrue(code_under("spec/model"))
        foreign = [pair for pair in includes_under("spec/model") if not pair[1].startswith("spec/")]
        self.assertEqual(foreign, [])
