"""What only a build with CUDA shows."""

import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from toolchain import PUBLIC, cached, cuda_build, device_compile, nvcc, run

# Every path from a user's callable to a kernel, each with a functor of its own.
CALLS = {
    "launched": 'launch(group.stream(0), "mine", 8, launched());',
    "visited": "for_each(group, a, visited());",
    "mapped": "transform(group, a, mapped());",
}
INCLUDES = "#include <sharded/sharded.hpp>\nusing namespace sharded;\n"

BINARY = {
    "plus": "+",
    "minus": "-",
    "multiplies": "*",
    "divides": "/",
    "modulus": "%",
    "equal_to": "==",
    "not_equal_to": "!=",
    "less": "<",
    "greater": ">",
    "less_equal": "<=",
    "greater_equal": ">=",
    "logical_and": "&&",
    "logical_or": "||",
    "bit_and": "&",
    "bit_or": "|",
    "bit_xor": "^",
}
UNARY = {"negate": "-", "logical_not": "!", "bit_not": "~"}

# Each of the calls hides an operator behind a constexpr function.
HIDDEN = """
#include <sharded/algorithm/count.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/places/launch.hpp>
#include <algorithm>
using namespace sharded;
struct key {
  int value;
  MARK bool operator<(const key& other) const { return value < other.value; }
  MARK bool operator==(const key& other) const { return value == other.value; }
  MARK key operator+(const key& other) const { return {value + other.value}; }
};
struct wrapped {
  key inner;
  constexpr bool operator==(const wrapped& other) const { return inner == other.inner; }
};
void run(place_group& group, sharded_array<key>& a, sharded_array<wrapped>& c, key* p) {
  (void)reduce(group, a, {}, [] SHARDED_FN(key x, key y) { return std::max(x, y); });
  transform(group, a, [] SHARDED_FN(key x) { return std::plus<>()(x, x); });
  for_each(group, a, [] SHARDED_FN(key& x) { x = std::clamp(x, key{0}, key{9}); });
  launch(group.stream(0), "least", 1, [=] SHARDED_FN(std::size_t) { p[0] = std::min(p[1], p[2]); });
  (void)count(group, c, {});
}
"""
HIDDEN_CALLS = 5


def assemble(code: str) -> subprocess.CompletedProcess[str]:
    """Past the PTX, since it is the assembler that refuses some calls."""
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "code.cu")
        source.write_text(code, encoding="utf-8")
        flags = ["-std=c++20", "--extended-lambda", "--expt-relaxed-constexpr", "--cubin"]
        return run(nvcc(), *flags, "-isystem", *PUBLIC, source, "-o", source.with_suffix(".cubin"))


def compile_function_objects(mark: str) -> subprocess.CompletedProcess[str]:
    members = [f"{mark} int operator{sign}(key) const {{ return 1; }}" for sign in BINARY.values()]
    members += [f"{mark} int operator{sign}() const {{ return 1; }}" for sign in UNARY.values()]
    calls = [f"transform(group, a, a, out, std::{name}<>());" for name in BINARY]
    calls += [f"transform(group, a, out, std::{name}<>());" for name in UNARY]
    return device_compile(
        "#include <sharded/algorithm/for_each.hpp>\nusing namespace sharded;\n"
        f"struct key {{ int value; {' '.join(members)} }};\n"
        "void run(place_group& group, sharded_array<key>& a, sharded_array<int>& out)\n"
        f"{{ {' '.join(calls)} }}\n"
    )


def compile_calls(mark: str) -> subprocess.CompletedProcess[str]:
    functors = "".join(
        f"struct {name} {{ {mark} int operator()(int a, int b = 0) const {{ return a + b; }} }};\n"
        for name in CALLS
    )
    body = "\n".join(CALLS.values())
    text = (
        f"{INCLUDES}{functors}void run(place_group& group, sharded_array<int>& a) {{\n{body}\n}}\n"
    )
    return device_compile(text)


class Cuda(unittest.TestCase):
    def cusparse_symbols(self, library: str) -> list[str]:
        done = run(cached("CMAKE_NM"), cuda_build() / library)
        self.assertEqual(done.returncode, 0, done.stderr)
        return re.findall(r"\bcusparse[A-Z]\w*", done.stdout)

    def test_only_the_opt_in_library_calls_cusparse(self) -> None:
        """[BUILD-4]"""
        self.assertEqual(self.cusparse_symbols("libsharded.a"), [])
        self.assertIn("cusparseSpMV", self.cusparse_symbols("libsharded_cusparse.a"))

    def test_a_host_only_callable_does_not_compile(self) -> None:
        """[BUILD-5]"""
        control = compile_calls("SHARDED_FN")
        self.assertEqual(control.returncode, 0, control.stderr)
        refused = compile_calls("")
        self.assertNotEqual(refused.returncode, 0)
        for name in CALLS:
            self.assertRegex(refused.stderr, rf"error.*\b{name}::operator ?\(\)")

    def test_an_unmarked_operator_behind_a_standard_function_object_is_named(self) -> None:
        """[BUILD-5]"""
        control = compile_function_objects("SHARDED_FN")
        self.assertEqual(control.returncode, 0, control.stderr)
        refused = compile_function_objects("")
        self.assertNotEqual(refused.returncode, 0)
        for sign in BINARY.values():
            self.assertRegex(
                refused.stderr, rf'error.*"key::operator ?{re.escape(sign)}\( *(::)?key'
            )
        for sign in UNARY.values():
            self.assertRegex(refused.stderr, rf'error.*"key::operator ?{re.escape(sign)}\(\)')

    def test_an_unmarked_operator_behind_a_standard_function_does_not_compile(self) -> None:
        """[BUILD-5]"""
        control = assemble(HIDDEN.replace("MARK ", "SHARDED_FN "))
        self.assertEqual(control.returncode, 0, control.stderr)
        refused = assemble(HIDDEN.replace("MARK ", ""))
        self.assertNotEqual(refused.returncode, 0)
        errors = re.findall(r"error.*Unknown symbol.*not_marked_SHARDED_FN", refused.stderr)
        self.assertEqual(len(errors), HIDDEN_CALLS, refused.stderr)
