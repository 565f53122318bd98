#pragma once

#include <sharded/array/coefficient.hpp>
#include <sharded/array/replicated_array.hpp>
#include <sharded/array/sharded_array.hpp>
#include <sharded/core/host_csr.hpp>

#include <cstddef>
#include <optional>

namespace sharded {

namespace detail {

/// A dense operand without its type: an array, a replica, or else a pointer.
struct dense_operand {
  const raw_array* array = nullptr;
  const raw_replica* replica = nullptr;
  const void* pointer = nullptr;
  std::optional<std::size_t> leading_dimension{};
};

struct operand_access {
  template <class Operand>
  [[nodiscard]] static auto get(const Operand& operand) noexcept {
    return operand.value_;
  }
};

}  // namespace detail

// NOLINTBEGIN(*-explicit-*)

/// A parameter for what a sparse call reads: a `sharded_array` in any layout or a
/// `replicated_array`, which the library orders, or a pointer to memory that every place can reach,
/// which you order with `fork_from` and `join_into` on the matrix.
///
/// Several columns are row-major. Write `{B, ld}` if the rows start `ld` elements apart; the
/// elements between them are then left alone, and those after the last row need not exist.
template <sparse_value T>
class dense_input {
 public:
  dense_input(const sharded_array<T>& array, std::optional<std::size_t> ld = {}) noexcept
      : value_{.array = &detail::array_access::raw(array), .leading_dimension = ld} {}
  dense_input(const replicated_array<T>& replica, std::optional<std::size_t> ld = {}) noexcept
      : value_{.replica = &detail::replica_access::raw(replica), .leading_dimension = ld} {}
  dense_input(const T* pointer, std::optional<std::size_t> ld = {}) noexcept
      : value_{.pointer = pointer, .leading_dimension = ld} {}

 private:
  friend struct detail::operand_access;
  detail::dense_operand value_;
};

/// The same for what a sparse call writes, which cannot be a replica.
template <sparse_value T>
class dense_output {
 public:
  template <writable_array Array>
    requires std::same_as<element_t<Array>, T>
  // NOLINTNEXTLINE(*-std-forward, *-forwarding-reference-overload)
  dense_output(Array&& array, std::optional<std::size_t> ld = {}) noexcept
      : value_{.array = &detail::array_access::raw(array), .leading_dimension = ld} {}
  dense_output(T* pointer, std::optional<std::size_t> ld = {}) noexcept
      : value_{.pointer = pointer, .leading_dimension = ld} {}

 private:
  friend struct detail::operand_access;
  detail::dense_operand value_;
};

// NOLINTEND(*-explicit-*)

}  // namespace sharded
