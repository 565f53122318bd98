// The linker could otherwise replace CUB's kernels with copies built with a caller's flags.
#define THRUST_CUB_WRAPPED_NAMESPACE sharded_precompiled

#include <sharded/algorithm/selection.hpp>

namespace sharded::detail {
namespace {

struct equal_numbers : operator_equal {};

}  // namespace

template <number T>
std::size_t unique_numbers(located<place_group> group, raw_array& array) {
  return unique_elements(group, array, make_unique_kernel<T>(equal_numbers{}));
}

template std::size_t unique_numbers<std::uint8_t>(located<place_group>, raw_array&);
template std::size_t unique_numbers<std::uint16_t>(located<place_group>, raw_array&);
template std::size_t unique_numbers<std::uint32_t>(located<place_group>, raw_array&);
template std::size_t unique_numbers<std::uint64_t>(located<place_group>, raw_array&);
template std::size_t unique_numbers<float>(located<place_group>, raw_array&);
template std::size_t unique_numbers<double>(located<place_group>, raw_array&);

}  // namespace sharded::detail
