#pragma once

#include <sharded/sparse/sharded_csr.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sharded::test {

enum class columns : std::uint8_t {
  any,       ///< Unsorted, and some repeated.
  distinct,  ///< Unsorted. No row is longer than there are columns.
  ascending,
};

/// A matrix with these row lengths, random columns and full-mantissa values.
template <sparse_value T>
[[nodiscard]] host_csr<T> matrix_with_rows(const std::vector<std::size_t>& lengths,
                                           std::size_t cols, std::uint64_t seed,
                                           columns order = columns::any);

/// Row lengths that are empty, even, skewed or long, by turns.
[[nodiscard]] std::vector<std::size_t> draw_row_lengths();

/// A matrix with drawn row lengths. It may have no rows or no columns.
template <sparse_value T>
[[nodiscard]] host_csr<T> draw_matrix(columns order = columns::any);

/// The default or a drawn split, with a drawn backing and color.
[[nodiscard]] csr_options draw_csr_options(const place_group& group, std::size_t rows);

/// The CSR offsets of rows of these lengths.
[[nodiscard]] std::vector<std::int64_t> offsets_of(const std::vector<std::size_t>& lengths);

/// A matrix as an application holds it: three plain arrays on one place. Their upload is only
/// enqueued on the stream, so the host's arrays must outlive it.
template <sparse_value T, class Offset>
struct csr_on_device {
  csr_on_device(const place_group& group, const stream& on, const host_csr<T>& host,
                const std::vector<Offset>& host_offsets)
      : rows(host.rows),
        cols(host.cols),
        offsets(enqueue_upload(group, on, host_offsets)),
        colinds(enqueue_upload(group, on, host.colinds)),
        values(enqueue_upload(group, on, host.values)) {}

  [[nodiscard]] sharded_csr<T> import(const place_group& group, const stream& after,
                                      const csr_options& options = {}) const {
    return sharded_csr<T>::from_device(group, rows, cols, values.size(), offsets.shard(0).data,
                                       colinds.shard(0).data, values.shard(0).data, after, options);
  }

  template <class Item>
  static sharded_array<Item> enqueue_upload(const place_group& group, const stream& on,
                                            const std::vector<Item>& host) {
    auto array = sharded_array<Item>::allocate(group, {shard_spec{host.size(), on.place(), on}});
    array.copy_from_host(host, blocking::no);
    return array;
  }

  std::size_t rows;
  std::size_t cols;
  sharded_array<Offset> offsets;
  sharded_array<std::int32_t> colinds;
  sharded_array<T> values;
};

}  // namespace sharded::test
