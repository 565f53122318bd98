#include <sharded/algorithm/count.hpp>

namespace sharded::detail {
namespace {

/// Gives every kernel here internal linkage.
struct add_counts : add_numbers {};

}  // namespace

template <number T>
void count_numbers(const result_call& call, const raw_array& in, T value) {
  count_matches<add_counts>(call, array_access::make<T>(in), equals_value<T>{value});
}

template void count_numbers(const result_call&, const raw_array&, std::uint8_t);
template void count_numbers(const result_call&, const raw_array&, std::uint16_t);
template void count_numbers(const result_call&, const raw_array&, std::uint32_t);
template void count_numbers(const result_call&, const raw_array&, std::uint64_t);
template void count_numbers(const result_call&, const raw_array&, float);
template void count_numbers(const result_call&, const raw_array&, double);

}  // namespace sharded::detail
