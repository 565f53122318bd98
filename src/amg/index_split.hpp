#pragma once

#include <sharded/array/sharded_array.hpp>

#include "sparse/local_matrix.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace sharded::detail::multigrid {

/// A `local_matrix` with no values.
struct local_pattern {
  csr_pattern indices;
  index_map rows;
  index_map columns;
};

[[nodiscard]] inline local_pattern pattern_of(const local_matrix& matrix) {
  return {matrix.entries.indices(), matrix.rows, matrix.columns};
}

/// For a kernel that uses only the indices.
[[nodiscard]] inline csr_state without_values(const setup_call& call, const csr_pattern& pattern) {
  return {pattern, element_type::of<std::byte>(), call.from};
}

[[nodiscard]] inline local_matrix without_values(const setup_call& call,
                                                 const local_pattern& pattern) {
  return {without_values(call, pattern.indices), pattern.rows, pattern.columns};
}

/// How the rows, nodes or aggregates of a level are shared among the places.
class index_split {
 public:
  /// A shard for each place.
  explicit index_split(std::vector<placed_shard> shards) noexcept : shards_(std::move(shards)) {}
  explicit index_split(const csr_state& matrix) : shards_(matrix.row_layout(1, "amg")) {}

  /// Of blocks of that many indices, each on the place of its first.
  [[nodiscard]] index_split in_blocks(std::size_t block) const;
  /// Of another number of indices, evenly over the first places.
  [[nodiscard]] index_split resized(std::size_t count, std::size_t places) const;

  [[nodiscard]] std::span<const placed_shard> shards() const noexcept { return shards_; }
  [[nodiscard]] std::size_t size() const noexcept;
  /// For a matrix with `width` rows for each index.
  [[nodiscard]] std::vector<std::size_t> boundaries(std::size_t width = 1) const;

  /// `width` elements for each index, in one range of addresses, so that a kernel on any place can
  /// gather from them.
  template <class T>
  [[nodiscard]] sharded_array<T> allocate(const setup_call& call, std::size_t width = 1) const {
    return as_array<T>(allocate_raw(element_type::of<T>(), width, call.from));
  }

 private:
  [[nodiscard]] raw_array allocate_raw(element_type type, std::size_t width,
                                       const origin& from) const;

  std::vector<placed_shard> shards_;
};

/// Gives the ghosts their owners' elements, of which each index has `width`. Collective.
template <class T>
void update_ghosts(const setup_call& call, const index_map& map, const sharded_array<T>& array,
                   std::size_t width = 1) {
  map.gather(call, map, internals::raw(array), internals::raw(array), width);
}

/// The same array for the indices of another map. In one process it is shared. Collective.
template <class T>
[[nodiscard]] sharded_array<T> carry_over(const setup_call& call, const sharded_array<T>& array,
                                          const index_map& from, const index_map& to,
                                          const index_split& like, std::size_t width = 1) {
  if (to.owners() == nullptr) {
    return as_array<T>(internals::raw(array));
  }
  sharded_array<T> carried =
      (like.size() == to.size() ? like : like.resized(to.size(), 1)).allocate<T>(call, width);
  to.gather(call, from, internals::raw(array), internals::raw(carried), width);
  return carried;
}

/// A pattern with a row for each index, whose lengths `count` writes. The caller fills in the
/// columns. Blocks.
[[nodiscard]] csr_pattern pattern_from_counts(
    const setup_call& call, const index_split& rows, std::size_t cols, std::size_t color,
    const std::function<void(const sharded_array<std::int64_t>&)>& count);

}  // namespace sharded::detail::multigrid
