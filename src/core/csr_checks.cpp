#include "core/csr_checks.hpp"

#include <sharded/core/host_csr.hpp>
#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <utility>

namespace sharded::detail {

void check_offsets(std::string_view call, std::span<const std::int64_t> offsets) {
  if (offsets.empty()) {
    refuse(call, "there are no offsets; a matrix needs one more than it has rows");
  }
  if (offsets.front() != 0) {
    refuse(call, "offsets[0] is ", offsets.front(), "; offsets must start at 0");
  }
  const auto drop = std::ranges::is_sorted_until(offsets);
  if (drop != offsets.end()) {
    refuse(call, "offsets[", drop - offsets.begin(), "] is ", *drop, ", less than the ",
           *(drop - 1), " before it; offsets must not decrease");
  }
}

namespace {

void check_counts(std::string_view call, std::size_t rows, std::span<const std::int64_t> offsets,
                  std::size_t colind_count, std::size_t value_count) {
  check_offsets(call, offsets);
  if (offsets.size() - 1 != rows) {
    refuse(call, "there are ", offsets.size(), " offsets for ", rows,
           " rows; give one more than there are rows");
  }
  if (std::cmp_not_equal(offsets.back(), colind_count) || value_count != colind_count) {
    refuse(call, "the last offset is ", offsets.back(), ", with ", colind_count,
           " column indices and ", value_count, " values; the three must be equal");
  }
}

template <class Index>
void check_columns(std::string_view call, std::size_t cols, std::span<const std::int64_t> offsets,
                   std::span<const Index> colinds) {
  const auto outside = std::ranges::find_if(
      colinds, [cols](Index col) { return col < 0 || std::cmp_greater_equal(col, cols); });
  if (outside != colinds.end()) {
    const std::int64_t position = outside - colinds.begin();
    refuse(call, "colinds[", position, "], in row ",
           std::ranges::upper_bound(offsets, position) - offsets.begin() - 1, ", is ", *outside,
           "; columns count from 0 and there are ", cols);
  }
}

}  // namespace

void check_csr_shape(std::string_view call, std::size_t rows, std::size_t cols,
                     std::span<const std::int64_t> offsets, std::size_t colind_count,
                     std::size_t value_count) {
  if (cols > max_sparse_index) {
    fail(error_code::too_large, call, cols, " columns are more than the limit of ",
         max_sparse_index);
  }
  check_counts(call, rows, offsets, colind_count, value_count);
}

void check_csr(std::string_view call, std::size_t rows, std::size_t cols,
               std::span<const std::int64_t> offsets, std::span<const std::int32_t> colinds,
               std::size_t value_count) {
  check_csr_shape(call, rows, cols, offsets, colinds.size(), value_count);
  check_columns(call, cols, offsets, colinds);
}

void check_csr(std::string_view call, std::size_t rows, std::size_t cols,
               std::span<const std::int64_t> offsets, std::span<const std::int64_t> colinds,
               std::size_t value_count) {
  check_counts(call, rows, offsets, colinds.size(), value_count);
  check_columns(call, cols, offsets, colinds);
}

}  // namespace sharded::detail
