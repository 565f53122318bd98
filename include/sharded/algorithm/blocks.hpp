#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/array/sharded_array.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/detail/core/internals.hpp>

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

// Blocks of vectors whose width is known only at run time: all their dots in one pass, and linear
// combinations of them. All are precompiled, and bitwise reproducible for any split and backend.
namespace sharded {
namespace detail {

/// An array that holds `width` vectors, row by row.
struct block_part {
  const raw_array* array;
  std::size_t width;
};

}  // namespace detail

// NOLINTBEGIN(*-explicit-*)

/// A parameter for some vectors of equal length, which it borrows:
///
///     x                   one array
///     {X, k}              a row-major array of k columns, as spmm takes
///     basis               a range of arrays, such as a std::vector or a part of one
///     {{X, k}, basis, x}  several of those, side by side
///
/// `T` is const if the call only reads them. No shard may begin inside a row.
template <class T>
  requires real_number<std::remove_const_t<T>>
class vector_block {
  using array = sharded_array<std::remove_const_t<T>>;

  template <class Array>
  static constexpr bool takes = std::derived_from<std::remove_cvref_t<Array>, array> &&
                                (std::is_const_v<T> || writable_array<Array>);

 public:
  template <class Array>
    requires takes<Array>
  // NOLINTNEXTLINE(*-forwarding-reference-overload)
  vector_block(Array&& values, std::size_t width = 1)
      : parts_{{&detail::internals::raw(values), width}} {}

  template <std::ranges::forward_range Range>
    requires takes<std::ranges::range_reference_t<Range>> &&
             std::is_lvalue_reference_v<std::ranges::range_reference_t<Range>>
  // NOLINTNEXTLINE(*-forwarding-reference-overload)
  vector_block(Range&& vectors) {
    for (const array& vector : vectors) {
      parts_.push_back({&detail::internals::raw(vector), 1});
    }
  }

  vector_block(std::initializer_list<vector_block> blocks) {
    for (const vector_block& block : blocks) {
      parts_.insert(parts_.end(), block.parts_.begin(), block.parts_.end());
    }
  }

 private:
  friend struct detail::internals;
  [[nodiscard]] std::span<const detail::block_part> raw() const noexcept { return parts_; }

  std::vector<detail::block_part> parts_;
};

// NOLINTEND(*-explicit-*)

/// The dot of each vector of x with each vector of y, row-major with a row for each vector of x.
/// Each is bitwise equal to what `dot` gives. Blocks.
[[nodiscard]] std::vector<float> block_dots(located<place_group> group,
                                            const vector_block<const float>& x,
                                            const vector_block<const float>& y);
[[nodiscard]] std::vector<double> block_dots(located<place_group> group,
                                             const vector_block<const double>& x,
                                             const vector_block<const double>& y);

namespace detail {

template <real_number T>
void block_dots_into_array(located<place_group> group, const vector_block<const T>& x,
                           const vector_block<const T>& y, sharded_array<T>& result);

}  // namespace detail

/// The same into an array with an element for each dot, which is not spread over processes. Only
/// enqueues.
template <writable_array Result, real_number T = element_t<Result>>
void block_dots_into(located<place_group> group,
                     const std::type_identity_t<vector_block<const T>>& x,
                     const std::type_identity_t<vector_block<const T>>& y, Result&& result) {
  detail::block_dots_into_array<T>(group, x, y, result);
}

/// `y = beta * y + x * coefficients`, which are row-major with a row for each vector of x and a
/// column for each vector of y. The terms are added in the order of x, with each step rounded. A
/// zero beta ignores what y held, as in `axpby`. x and y do not overlap.
template <real_number T>
void block_combine(located<place_group> group, const std::type_identity_t<vector_block<const T>>& x,
                   const sharded_array<T>& coefficients, std::type_identity_t<coefficient<T>> beta,
                   const std::type_identity_t<vector_block<T>>& y, blocking mode = blocking::yes);

/// The same with coefficients on the host. Blocks.
template <real_number T>
void block_combine(located<place_group> group, const std::type_identity_t<vector_block<const T>>& x,
                   const std::vector<T>& coefficients, std::type_identity_t<coefficient<T>> beta,
                   const std::type_identity_t<vector_block<T>>& y);

}  // namespace sharded
