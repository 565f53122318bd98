#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/mpi/mpi_communicator.hpp>

#include <source_location>
#include <utility>

namespace sharded {

template <sparse_value T>
class distributed_csr;

/// The way to make a `sharded_array` of which each process holds consecutive elements, in rank
/// order and contiguously. It adds nothing else, so it can be passed and kept as one.
template <array_value T>
class distributed_vector : public sharded_array<T> {
 public:
  /// Has no processes, like a vector that was moved from. Calls on its data are refused.
  distributed_vector() = default;

  /// Uninitialized memory. `layout` is that of this process's own elements. Collective, and what it
  /// refuses is a `collective_error`.
  [[nodiscard]] static distributed_vector allocate(located<place_group> group,
                                                   const mpi_communicator& comm,
                                                   const shard_layout& layout,
                                                   const array_options& options = {}) {
    return distributed_vector(detail::array_access::make<T>(detail::allocate_distributed(
        *group, detail::mpi_access::link(comm), layout, options, detail::element_type::of<T>(),
        {.label = "allocate", .where = group.where()})));
  }

  /// Uninitialized memory, split as `model` is. Not collective.
  template <array_value U>
  [[nodiscard]] static distributed_vector allocate_like(
      const sharded_array<U>& model, std::source_location where = std::source_location::current()) {
    return distributed_vector(sharded_array<T>::allocate_like(model, where));
  }

 private:
  template <sparse_value U>
  friend class distributed_csr;

  explicit distributed_vector(sharded_array<T>&& array) noexcept
      : sharded_array<T>(std::move(array)) {}
};

template <array_value T>
inline constexpr bool detail::is_container<distributed_vector<T>> = true;

}  // namespace sharded
