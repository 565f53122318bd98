// The linker could otherwise replace CUB's kernels with copies built with a caller's flags.
#define THRUST_CUB_WRAPPED_NAMESPACE sharded_precompiled

#include <sharded/algorithm/selection.hpp>

#include "core/element_types.hpp"

namespace sharded::detail {
namespace {

struct equal_numbers : operator_equal {};

}  // namespace

template <number T>
std::size_t unique_numbers(located<place_group> group, raw_array& array) {
  return unique_elements(group, array, erase_unique<T>(equal_numbers{}));
}

SHARDED_INSTANTIATE(WRAPPING, unique_numbers);

}  // namespace sharded::detail
