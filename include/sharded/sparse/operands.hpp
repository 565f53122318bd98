#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/array/replicated_array.hpp>
#include <sharded/array/sharded_array.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/detail/core/internals.hpp>

#include <cstddef>
#include <optional>
#include <string_view>

namespace sharded {

namespace detail {
class engine;
}  // namespace detail

/// What multiplies each shard of a product: `native_engine()` or `cusparse_engine()`. A small
/// value. A matrix keeps a plan for each engine that has multiplied it.
class sparse_engine {
 public:
  [[nodiscard]] std::string_view name() const noexcept;

  friend bool operator==(const sparse_engine&, const sparse_engine&) = default;

 private:
  friend struct detail::internals;
  /// It lives as long as the process, and its address identifies its plans.
  [[nodiscard]] const detail::engine& state() const noexcept { return *engine_; }
  explicit sparse_engine(const detail::engine& engine) noexcept : engine_(&engine) {}

  const detail::engine* engine_;
};

/// The library's own kernels. They are bitwise reproducible across splits and backends.
[[nodiscard]] sparse_engine native_engine() noexcept;

namespace detail {

/// A dense operand without its type: an array, a replica, or else a pointer.
struct dense_operand {
  const raw_array* array = nullptr;
  const raw_replica* replica = nullptr;
  const void* pointer = nullptr;
  std::optional<std::size_t> leading_dimension{};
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
struct dense_input : detail::dense_operand {
  dense_input(const sharded_array<T>& values, std::optional<std::size_t> ld = {}) noexcept
      : dense_operand{.array = &detail::internals::raw(values), .leading_dimension = ld} {}
  dense_input(const replicated_array<T>& values, std::optional<std::size_t> ld = {}) noexcept
      : dense_operand{.replica = &detail::internals::raw(values), .leading_dimension = ld} {}
  dense_input(const T* values, std::optional<std::size_t> ld = {}) noexcept
      : dense_operand{.pointer = values, .leading_dimension = ld} {}
};

/// A parameter for what a sparse call writes: like `dense_input`, but not a `replicated_array`.
template <sparse_value T>
struct dense_output : detail::dense_operand {
  template <writable_array Array>
    requires std::same_as<element_t<Array>, T>
  // NOLINTNEXTLINE(*-std-forward, *-forwarding-reference-overload)
  dense_output(Array&& values, std::optional<std::size_t> ld = {}) noexcept
      : dense_operand{.array = &detail::internals::raw(values), .leading_dimension = ld} {}
  dense_output(T* values, std::optional<std::size_t> ld = {}) noexcept
      : dense_operand{.pointer = values, .leading_dimension = ld} {}
};

// NOLINTEND(*-explicit-*)

}  // namespace sharded
