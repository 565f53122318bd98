#include <sharded/algorithm/count.hpp>

namespace sharded::detail {
namespace {

/// Gives every kernel here internal linkage.
struct add_counts : add_numbers {};

template <number T>
struct equals_number {
  T value;
  bool exists;
  SHARDED_FN bool operator()(T element) const { return exists && element == value; }
};

}  // namespace

template <number T>
void count_numbers(const result_call& call, const raw_array& in, std::optional<T> value) {
  count_matches<add_counts>(call, array_access::make<T>(in),
                            equals_number<T>{value.value_or(0), value.has_value()});
}

template void count_numbers(const result_call&, const raw_array&, std::optional<std::uint8_t>);
template void count_numbers(const result_call&, const raw_array&, std::optional<std::uint16_t>);
template void count_numbers(const result_call&, const raw_array&, std::optional<std::uint32_t>);
template void count_numbers(const result_call&, const raw_array&, std::optional<std::uint64_t>);
template void count_numbers(const result_call&, const raw_array&, std::optional<float>);
template void count_numbers(const result_call&, const raw_array&, std::optional<double>);

}  // namespace sharded::detail
