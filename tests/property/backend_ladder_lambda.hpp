#pragma once

#include <sharded/detail/kernels/entries.hpp>

#include "tests/support/rig.hpp"

namespace sharded::test {
inline namespace SHARDED_COMPILER_MODE {

/// One lambda, which backend_ladder.cu and backend_ladder_lambda.cpp both compile.
inline detail::task_entries add_index(std::span<word> words) {
  word* const data = words.data();
  return detail::make_index_entries(
      words.size(), [data] SHARDED_FN(std::size_t i) { data[i] += static_cast<word>(i); });
}

}  // namespace SHARDED_COMPILER_MODE

[[nodiscard]] detail::task_entries add_index_by_host_compiler(std::span<word> words);

}  // namespace sharded::test
