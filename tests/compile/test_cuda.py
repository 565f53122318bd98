"""What only a build with CUDA shows."""

import re
import subprocess
import unittest

from toolchain import cached, cuda_build, device_compile, run

# Every path from a user's callable to a kernel, each with a functor of its own.
CALLS = {
    "launched": 'launch(group.stream(0), "mine", 8, launched());',
    "visited": "for_each(group, a, visited());",
    "mapped": "transform(group, a, mapped());",
}
INCLUDES = "#include <sharded/sharded.hpp>\nusing namespace sharded;\n"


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
