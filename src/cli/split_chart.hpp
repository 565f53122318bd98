#pragma once

#include "spmv.hpp"
#include "terminal.hpp"

#include <cstddef>
#include <string>

namespace sharded::cli {

/// 1,048,576
[[nodiscard]] std::string grouped(std::size_t count);

/// A split of `result` as a table with bars. Every split of one result is drawn to one scale.
[[nodiscard]] std::string split_chart(const split_record& split, const spmv_result& result,
                                      const display& screen);

}  // namespace sharded::cli
