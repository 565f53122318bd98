#pragma once

#include <sharded/array/growing_buffer.hpp>
#include <sharded/comm/distribution.hpp>
#include <sharded/sparse/row_list.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace sharded::detail {

/// The rows of x that pass between this process and the others in a product.
template <sparse_value T>
class halo {
 public:
  /// `needed` are the remote columns of this process, ascending. Collective.
  halo(const place_group& group, const distribution& columns, std::span<const std::int64_t> needed,
       const origin& from);

  [[nodiscard]] std::size_t sent() const noexcept { return wanted_.size(); }
  [[nodiscard]] std::size_t received() const noexcept { return received_; }
  [[nodiscard]] std::size_t neighbors() const noexcept { return neighbors_.size(); }

  /// Gets the memory for a width, so that `exchange` allocates nothing.
  void reserve(std::size_t width, const region& arrivals, const origin& from);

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

  [[nodiscard]] std::unique_ptr<call_group> messages(std::size_t width, const region& arrivals,
                                                     const origin& from) const;

  distribution columns_;
  std::size_t received_;
  std::vector<neighbor> neighbors_;
  /// Its own, so that a wait for the packing is no wait for a product.
  stream stream_;
  row_list<T> wanted_;  ///< By each neighbor in turn.
  growing_buffer outbox_;
};

extern template class halo<float>;
extern template class halo<double>;

}  // namespace sharded::detail
