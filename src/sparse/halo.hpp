#pragma once

#include <sharded/detail/runtime/batch.hpp>

#include "array/buffer.hpp"
#include "comm/distribution.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace sharded::detail {

/// Some rows of a row-major array, to copy out of it or back into it. The array is in one range of
/// addresses, and its elements have four or eight bytes.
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

/// The rows of x that pass between this process and the others in a product.
class halo {
 public:
  /// `needed` are the remote columns of this process, ascending. Collective.
  halo(const place_group& group, const distribution& columns, std::span<const std::int64_t> needed,
       const origin& from);

  [[nodiscard]] std::size_t sent() const noexcept { return wanted_.size(); }
  [[nodiscard]] std::size_t received() const noexcept { return received_; }
  [[nodiscard]] std::size_t neighbors() const noexcept { return neighbors_.size(); }

  /// The stream of the exchange. All halos of a group share it, and no product runs on it.
  [[nodiscard]] const stream& on() const noexcept { return stream_; }

  /// Gets the memory for rows of that size, so that `exchange` allocates nothing.
  void reserve(std::size_t row_bytes, const region& arrivals, const origin& from);

  /// Sends the others their rows of x, and fills `arrivals` with the needed ones. `meanwhile`
  /// enqueues the work that overlaps the exchange. The messages pass even if it throws.
  void exchange(const raw_array& x, std::size_t width, const region& arrivals,
                const std::function<void()>& meanwhile, const origin& from);

 private:
  struct neighbor {
    std::size_t rank;
    std::size_t sent;
    std::size_t received;
  };

  [[nodiscard]] std::unique_ptr<call_group> messages(std::size_t row_bytes, const region& arrivals,
                                                     const origin& from) const;

  distribution columns_;
  std::size_t received_;
  std::vector<neighbor> neighbors_;
  stream stream_;
  row_list wanted_;  ///< By each neighbor in turn.
  temp_buffer outbox_;
};

/// Where some ascending indices lie in a distribution.
struct index_sources {
  index_range kept{};       ///< One run of them that this process owns, counted from its first.
  std::size_t kept_at = 0;  ///< The position of that run among them.
  std::vector<std::int64_t> listed{};  ///< All the others.
};

/// Gives this process some rows of an array that is spread over processes. Its calls are
/// collective.
class gather_plan {
 public:
  gather_plan(const place_group& group, const distribution& source, const index_sources& wanted,
              const origin& from);

  /// Gets the memory for rows of that size, within a `together`.
  void reserve(std::size_t row_bytes, const origin& from);
  /// `own` is this process's part. Only enqueues, unless the transport blocks.
  void run(const raw_array& own, const raw_array& to, std::size_t width, const origin& from);

 private:
  distribution source_;
  index_range kept_;
  std::size_t kept_at_;
  halo halo_;
  temp_buffer inbox_;
};

}  // namespace sharded::detail
