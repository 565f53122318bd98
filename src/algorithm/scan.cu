#include <sharded/algorithm/scan.hpp>
#include <sharded/detail/kernels/reduction.hpp>

#include "core/element_types.hpp"

namespace sharded::detail {
namespace {

// Every kernel here has one of these types in its own, and so has internal linkage.

struct scan_addition : add_numbers {};
struct subtract_numbers : operator_minus {};

}  // namespace

template <number T>
void scan_numbers(located<place_group> group, const raw_array& in, const raw_array& out,
                  const T* init, blocking mode) {
  const bool exclusive = init != nullptr;
  scan_elements(group, exclusive ? "exclusive_sum" : "inclusive_sum", in, out,
                exclusive ? scan_kind::exclusive : scan_kind::inclusive,
                make_scan_kernels(scan_addition{}, init), mode);
}

template <number T>
void difference_numbers(located<place_group> group, const raw_array& in, const raw_array& out,
                        blocking mode) {
  difference_elements(group, in, out, make_difference_kernels<T>(subtract_numbers{}), mode);
}

SHARDED_INSTANTIATE(WRAPPING, scan_numbers);
SHARDED_INSTANTIATE(WRAPPING, difference_numbers);

}  // namespace sharded::detail
