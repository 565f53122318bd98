"""Includes run one way through the layers."""

import unittest
from pathlib import PurePosixPath

from includes import LIBRARY, UMBRELLA, VENDOR_HEADERS, code_under, included_by, reached_from

# A row may include itself and the rows above it. A header beside the folders counts as the folder
# of its name, and "sharded" is the umbrella.
ROWS = (
    "core",
    "runtime places kernels backends",
    "comm",
    "array",
    "algorithm",
    "sparse",
    "amg",
    "solve",
    "io",
    "sharded",
    "cuda",
    "cusparse mpi",
    "nccl",
    "cli",
)
BACKEND_INTERFACE = (
    "backend",
    "task",
    "cpu_options",
    "place",
    "simulator",
    "relaxed_scope",
    "link_health",
)
ROW_OF = {layer: index for index, row in enumerate(ROWS) for layer in row.split()}


def layer_of(file: str) -> str:
    parts = PurePosixPath(file).with_suffix("").parts
    return next(
        (part for part in parts if part not in ("include", "src", "sharded", "detail")), "sharded"
    )


def may_include(file: str, header: str) -> bool:
    own, other = layer_of(file), layer_of(header)
    if own not in ROW_OF or other not in ROW_OF:
        return False
    if own == other == "backends":
        return header.split("/")[1] in (file.split("/")[1], "host")
    if own == "backends" and other != "core":
        return PurePosixPath(header).stem in BACKEND_INTERFACE
    if own == "io":
        return other in ("io", "core")
    return ROW_OF[other] <= ROW_OF[own]


def includes_under(*directories: str) -> list[tuple[str, str]]:
    return [(file, header) for file in code_under(*directories) for header in included_by(file)]


class Layers(unittest.TestCase):
    def test_the_library_includes_one_way(self) -> None:
        """[BUILD-6]"""
        includes = includes_under(*LIBRARY)
        self.assertEqual([pair for pair in includes if not may_include(*pair)], [])
        users = {
            file for file, header in includes if layer_of(header) == "backends" != layer_of(file)
        }
        self.assertEqual(len(users), 1, users)

    def test_the_rule_refuses_each_kind_of_wrong_include(self) -> None:
        """[BUILD-6]"""
        for file, header, allowed in (
            ("src/array/a.cpp", "include/sharded/detail/core/b.hpp", True),
            ("src/core/b.cpp", "include/sharded/array.hpp", False),
            ("src/io/a.cpp", "src/array/b.hpp", False),
            ("src/unlisted/a.cpp", "src/core/b.hpp", False),
            ("backends/sim/a.cpp", "src/runtime/group_state.hpp", False),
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
