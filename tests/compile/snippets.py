"""Joins blocks of the manual into one translation unit, since reading headers is the whole cost."""

import re
from collections.abc import Sequence

from manual import Block

# A block that mentions a vendor's library needs its header, and a build that has it.
_VENDORS = {
    "cuda": re.compile(r"\bcuda::|sharded/cuda\.hpp"),
    "cusparse": re.compile(r"cusparse"),
    "mpi": re.compile(r"\bMPI_|\bmpi_|\bdistributed_(csr|vector)|sharded/mpi\.hpp"),
}
_INCLUDE = re.compile(r"^#include\b.*", re.MULTILINE)
# A block that shows how to extend the project must stay in the project's own namespaces.
_EXTENDS = re.compile(r"^namespace (sharded|model)\b", re.MULTILINE)
_STAND_INS = {
    # Catch2 would take longer to read than all the blocks.
    '#include "tests/support/catch.hpp"': "#define TEST_CASE(...) void test_case()",
    # An earlier block is this file.
    '#include "spec/model/clamp.hpp"': "",
}
# The names that the manual uses throughout.
_COMMON = """
namespace fragments {
using namespace sharded;
extern place_group group;
extern sharded_csr<double> A;
extern sharded_array<double> b, x, y;
}
"""


def vendors_of(block: Block) -> set[str]:
    code = re.sub(r"//.*", "", f"{block.given}\n{block.text}")
    found = {vendor for vendor, mention in _VENDORS.items() if mention.search(code)}
    return found | {"cuda"} if block.language == "cuda" else found


def _at(block: Block, offset: int, text: str) -> str:
    """A compiler then reports its errors in `text` at the page."""
    return f'#line {block.line + offset} "{block.page}"\n{text}\n'


def _whole_file(number: int, block: Block) -> str:
    lines = enumerate(block.text.splitlines())
    includes = "".join(
        _at(block, i, _STAND_INS.get(line, line)) for i, line in lines if _INCLUDE.match(line)
    )
    body = _at(block, 0, _INCLUDE.sub("", block.text).replace("#pragma once", ""))
    if _EXTENDS.search(block.text):
        return f"{includes}{body}"
    return f"{includes}namespace file_{number} {{\n{body}}}\n"


def _fragment(number: int, block: Block) -> str:
    head = _at(block, -2, f"namespace fragments {{ void run_{number}({block.given}) {{")
    return f"{head}{_at(block, 0, block.text)}}} }}\n"


def translation_unit(blocks: Sequence[Block]) -> str:
    """A block with an `#include` is a whole file, and is given nothing. Any other is the body of a
    function, and may use the common names and the parameters of its `<!-- given: … -->`."""
    files = [block for block in blocks if _INCLUDE.search(block.text)]
    fragments = [block for block in blocks if block not in files]
    parts = [_whole_file(number, block) for number, block in enumerate(files)]
    if fragments:
        headers = ["sharded", *sorted({name for block in fragments for name in vendors_of(block)})]
        parts += [f"#include <sharded/{name}.hpp>\n" for name in headers] + [_COMMON]
        parts += [_fragment(number, block) for number, block in enumerate(fragments)]
    return "".join(parts)
