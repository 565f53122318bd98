#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/io/host_memory.hpp>
#include <sharded/io/line_reader.hpp>
#include <sharded/io/market_header.hpp>
#include <sharded/io/matrix_market.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <vector>

namespace sharded::detail {

inline constexpr std::size_t entries_between_reports = std::size_t{1} << 16U;

template <sparse_value T>
struct triplet {
  std::int32_t row;
  std::int32_t col;
  T value;
};

/// A list that grows with what a file really holds, in blocks that are never copied.
template <sparse_value T>
class triplets {
 public:
  void add(std::int32_t row, std::int32_t col, T value) {
    if (size_++ == room_) {
      std::vector<triplet<T>>& block = blocks_.emplace_back();
      reserve_on_huge_pages(block, std::clamp<std::size_t>(size_, 64, std::size_t{1} << 21U));
      room_ += block.capacity();
    }
    blocks_.back().emplace_back() = {.row = row, .col = col, .value = value};
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] auto all() const { return std::views::join(blocks_); }

 private:
  std::vector<std::vector<triplet<T>>> blocks_;
  std::size_t size_ = 0;
  std::size_t room_ = 0;
};

/// The rest of the file: zero-based entries in file order, each with any mirror image.
template <sparse_value T>
[[nodiscard]] triplets<T> read_triplets(line_reader& lines, const market_header& header,
                                        const read_options& options);

/// Rows with ascending columns. Entries of one position are summed in the order given.
template <sparse_value T>
[[nodiscard]] host_csr<T> assemble(matrix_shape shape, const triplets<T>& entries);

}  // namespace sharded::detail
