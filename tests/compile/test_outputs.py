"""A callable that would lose what it assigns does not compile."""

import re
import unittest

from toolchain import host_compile

# OUT is the type of an output's parameter. Each call has a line, by which an error is traced to it.
CALLS = """\
#include <sharded/sharded.hpp>
using namespace sharded;
using one = std::array<int, 1>;
void use(const place_group& g, sharded_array<int>& a, device_scalar<int>& s, stop_flag& stop) {
  for_each(g, zip(reads(s), writes(a)), [](int, OUT) {});
  for_each(g, zip(updates(a), global_index).unless(stop), [](const OUT, std::size_t) {});
  evaluate(g, zip(writes(s)), [](OUT) {});
  transform_reduce_into(g, zip(updates(a)), 0, std::plus(), [](OUT) { return 1; }, s);
  transform_sums_into(g, zip(writes(a)), [](OUT) { return one{}; }, s);
  transform_sums_then(g, zip(reads(a)), [](int) { return one{}; }, zip(writes(s)), [](one, OUT) {});
  for_each(g, a, [](int) {});
  for_each(g, zip(writes(a)), [](auto&& out) { out = 1; });
}
"""


class Outputs(unittest.TestCase):
    def test_an_output_must_be_taken_by_reference(self) -> None:
        """[API-3]"""
        control = host_compile(re.sub("(const )?OUT", "int&", CALLS), "-fsyntax-only")
        self.assertEqual(control.returncode, 0, control.stderr)
        wrong = CALLS.replace("const OUT", "const int&").replace("OUT", "int")
        refused = host_compile(wrong, "-fsyntax-only")
        errors = [line for line in refused.stderr.splitlines() if "error:" in line]
        lines = [number for number, line in enumerate(CALLS.splitlines(), 1) if "OUT" in line]
        self.assertEqual(len(errors), len(lines), refused.stderr)
        for error in errors:
            self.assertIn("writes or updates as T&", error)
        blamed = {int(number) for number in re.findall(r"^<stdin>:(\d+):", refused.stderr, re.M)}
        self.assertEqual(sorted(blamed), lines)
