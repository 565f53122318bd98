#pragma once

#include <sharded/array/buffer.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/places/batch.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace sharded::detail {

/// Some rows of a contiguous row-major array, to copy out of it or back into it.
template <sparse_value T>
class row_list {
 public:
  row_list() = default;
  /// Blocks.
  row_list(const stream& home, std::vector<std::int32_t> rows, const origin& from);

  [[nodiscard]] std::size_t size() const noexcept { return rows_.size(); }
  [[nodiscard]] std::span<const std::int32_t> rows() const noexcept { return rows_; }

  /// Fills `packed` with the listed rows, of `width` elements each.
  void add_gather(batch& work, const raw_array& whole, std::size_t width, const stream& on,
                  const region& packed) const;
  /// The same into the first shards of an array, each on its own stream. None cuts a row.
  void add_gather(batch& work, const raw_array& whole, std::size_t width,
                  const raw_array& packed) const;
  /// The converse, for a list that ascends.
  void add_scatter(batch& work, const raw_array& whole, std::size_t width,
                   const raw_array& packed) const;

 private:
  void add_part(batch& work, const raw_array& whole, std::size_t width, const stream& on,
                const region& packed, std::size_t first) const;
  [[nodiscard]] region listed(std::size_t first, std::size_t count) const noexcept;

  std::vector<std::int32_t> rows_;
  buffer<std::int32_t> on_place_;
};

extern template class row_list<float>;
extern template class row_list<double>;

}  // namespace sharded::detail
