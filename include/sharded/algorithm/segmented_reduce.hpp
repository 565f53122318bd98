#pragma once

#include <sharded/algorithm/reduce.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/detail/core/scalar_argument.hpp>
#include <sharded/detail/kernels/segments.hpp>

#include <concepts>
#include <functional>
#include <string_view>
#include <type_traits>

// Reductions of each segment of an array. Segment k is the elements from `offsets[k]` up to
// `offsets[k + 1]`, so there is one offset more than `out` has elements. The three arrays have any
// splits, and `out` overlaps neither of the others.
//
// If an offset is negative, past the end of `in` or less than the one before, nothing is written. A
// blocking call then throws. With `blocking::no`, `place_group::check` does.
namespace sharded {
namespace detail {

template <class T>
concept offset_integer = std::integral<T> && (sizeof(T) == 4 || sizeof(T) == 8);

/// The operands without their types.
struct segment_operands {
  const raw_array* in;
  const raw_array* offsets;
  offset_type type;
  const raw_array* out;

  template <class In, class Offset, class T>
  [[nodiscard]] static segment_operands of(const sharded_array<In>& in,
                                           const sharded_array<Offset>& offsets,
                                           const sharded_array<T>& out) noexcept {
    return {&internals::raw(in),
            &internals::raw(offsets),
            {sizeof(Offset), std::is_signed_v<Offset>},
            &internals::raw(out)};
  }
};

void reduce_segments(located<place_group> group, std::string_view call,
                     const segment_operands& operands, const segment_kernels& kernels,
                     blocking mode);

/// Precompiled for the `wrapping_t` types.
template <number T>
void sum_segments(located<place_group> group, const segment_operands& operands, blocking mode);

}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// Reduces each segment `[offsets[k], offsets[k + 1])` of `in`. `out[k]` is what `reduce_into`
/// gives for segment k, bit for bit: it is computed in the type of `out`, and is `init` for an
/// empty segment.
template <array_value In, detail::offset_integer Offset, writable_array Out, class Op>
  requires detail::reduction_operator<Op, element_t<Out>> &&
           detail::reducible_into<In, element_t<Out>>
void segmented_reduce(located<place_group> group, const sharded_array<In>& in,
                      const sharded_array<Offset>& offsets, Out&& out,
                      const detail::scalar_argument<element_t<Out>>& init, const Op& op,
                      blocking mode = blocking::yes) {
  using type = element_t<Out>;
  const type first = detail::checked_scalar<type>(init, "segmented_reduce", "init");
  const auto run = [&](const auto& join) {
    detail::reduce_segments(
        group, "segmented_reduce", detail::segment_operands::of(in, offsets, out),
        detail::make_segment_kernels<In>(first, detail::init_use::every_segment, join), mode);
  };
  if constexpr (number<type> && detail::standard_operator<Op, std::plus, type>) {
    run(detail::add_numbers{});
  } else {
    run(op);
  }
}

}  // namespace SHARDED_COMPILER_MODE

/// `out[k]` is what `sum` gives for segment k, bit for bit. Precompiled.
template <detail::offset_integer Offset, writable_array Out>
  requires number<element_t<Out>>
void segmented_sum(located<place_group> group, const sharded_array<element_t<Out>>& in,
                   const sharded_array<Offset>& offsets, Out&& out, blocking mode = blocking::yes) {
  detail::sum_segments<detail::wrapping_t<element_t<Out>>>(
      group, detail::segment_operands::of(in, offsets, out), mode);
}

}  // namespace sharded
