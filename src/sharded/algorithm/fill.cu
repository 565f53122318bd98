#include <sharded/algorithm/fill.hpp>
#include <sharded/kernels/rounded.hpp>

namespace sharded::detail {
namespace {

// These functors have internal linkage, and so have their kernels. The linker therefore cannot
// replace one with a copy that was built with a caller's flags.

template <class T>
struct fill_with {
  T value;
  SHARDED_FN void operator()(T& out) const { out = value; }
};

template <class T>
struct count_from {
  T first;
  T step;

  SHARDED_FN void operator()(T& out, std::size_t index) const {
    if constexpr (real_number<T>) {
      out = add_rounded(first, multiply_rounded(step, static_cast<T>(index)));
    } else {
      out = static_cast<T>(first + (step * index));
    }
  }
};

}  // namespace

template <number T>
void fill_numbers(located<place_group> group, const raw_array& out, T value, blocking mode) {
  run_elementwise(group, "fill", zip(writes(array_access::make<T>(out))), fill_with<T>{value},
                  mode);
}

template <number T>
void sequence_numbers(located<place_group> group, std::string_view call, const raw_array& out,
                      T first, T step, blocking mode) {
  run_elementwise(group, call, zip(writes(array_access::make<T>(out)), global_index),
                  count_from<T>{first, step}, mode);
}

using group_arg = located<place_group>;
using name = std::string_view;
template void fill_numbers(group_arg, const raw_array&, std::uint8_t, blocking);
template void fill_numbers(group_arg, const raw_array&, std::uint16_t, blocking);
template void fill_numbers(group_arg, const raw_array&, std::uint32_t, blocking);
template void fill_numbers(group_arg, const raw_array&, std::uint64_t, blocking);
template void sequence_numbers(group_arg, name, const raw_array&, std::uint8_t, std::uint8_t,
                               blocking);
template void sequence_numbers(group_arg, name, const raw_array&, std::uint16_t, std::uint16_t,
                               blocking);
template void sequence_numbers(group_arg, name, const raw_array&, std::uint32_t, std::uint32_t,
                               blocking);
template void sequence_numbers(group_arg, name, const raw_array&, std::uint64_t, std::uint64_t,
                               blocking);
template void sequence_numbers(group_arg, name, const raw_array&, float, float, blocking);
template void sequence_numbers(group_arg, name, const raw_array&, double, double, blocking);

}  // namespace sharded::detail
