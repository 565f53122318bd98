#include <sharded/algorithm/scan.hpp>
#include <sharded/detail/kernels/reduction.hpp>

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

using group_arg = located<place_group>;
using array_arg = const raw_array&;
template void scan_numbers(group_arg, array_arg, array_arg, const std::uint8_t*, blocking);
template void scan_numbers(group_arg, array_arg, array_arg, const std::uint16_t*, blocking);
template void scan_numbers(group_arg, array_arg, array_arg, const std::uint32_t*, blocking);
template void scan_numbers(group_arg, array_arg, array_arg, const std::uint64_t*, blocking);
template void scan_numbers(group_arg, array_arg, array_arg, const float*, blocking);
template void scan_numbers(group_arg, array_arg, array_arg, const double*, blocking);
template void difference_numbers<std::uint8_t>(group_arg, array_arg, array_arg, blocking);
template void difference_numbers<std::uint16_t>(group_arg, array_arg, array_arg, blocking);
template void difference_numbers<std::uint32_t>(group_arg, array_arg, array_arg, blocking);
template void difference_numbers<std::uint64_t>(group_arg, array_arg, array_arg, blocking);
template void difference_numbers<float>(group_arg, array_arg, array_arg, blocking);
template void difference_numbers<double>(group_arg, array_arg, array_arg, blocking);

}  // namespace sharded::detail
