#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/io/matrix_market.hpp>

#include "io/line_reader.hpp"
#include "io/parser.hpp"

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string_view>

namespace sharded::detail {

inline constexpr std::size_t entries_between_reports = std::size_t{1} << 16U;

/// How a read shares out its work. No choice changes its outcome.
struct read_plan {
  /// The most that may work, the caller among them. By default, one for each core.
  std::optional<std::size_t> threads{};
  /// The text of one task: with its entries, it fits in a core's cache.
  std::size_t block_bytes = std::size_t{1} << 18U;
};

/// The matrix in the lines that follow `header`.
template <sparse_value T>
[[nodiscard]] host_csr<T> read_entries(line_reader& lines, const market_header& header,
                                       const read_options& options, const read_plan& plan);

/// `read_matrix_market`, by a given plan.
template <sparse_value T>
[[nodiscard]] host_csr<T> read_matrix(std::istream& in, std::string_view name,
                                      const read_options& options, const read_plan& plan);

}  // namespace sharded::detail
