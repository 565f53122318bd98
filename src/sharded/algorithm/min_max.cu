#include <sharded/algorithm/min_max.hpp>
#include <sharded/algorithm/reduction.hpp>
#include <sharded/kernels/atomic.hpp>

namespace sharded::detail {
namespace {

/// Maps numbers to unsigned keys that grow with the distance from one end of their order. So one
/// kernel for each width finds the least and the greatest, signed or not.
template <number T>
struct distance_key {
  using key = T;

  T start;

  SHARDED_FN key operator()(T value) const { return static_cast<key>(value ^ start); }
  [[nodiscard]] SHARDED_FN T number_of(key distance) const { return (*this)(distance); }
};

template <number T>
  requires real_number<T>
struct distance_key<T> {
  using key = unsigned_of_size<sizeof(T)>;
  static constexpr key all = std::numeric_limits<key>::max();
  static constexpr key sign = (all / 2) + 1;
  static constexpr key infinity = std::bit_cast<key>(std::numeric_limits<T>::infinity());

  explicit distance_key(T start) noexcept : flip(start > 0 ? all : 0) {}

  key flip;

  SHARDED_FN key operator()(T value) const {
    const auto bits = copy_bits<key>(value);
    // In either direction, the last key is that of a NaN.
    return (bits & ~sign) > infinity ? all : bits ^ ((bits & sign) != 0 ? all : sign) ^ flip;
  }
  [[nodiscard]] SHARDED_FN T number_of(key distance) const {
    const key ordered = distance ^ flip;
    return copy_bits<T>(ordered ^ ((ordered & sign) != 0 ? sign : all));
  }
};

struct greater_key : commutative {
  template <class Key>
  SHARDED_FN Key operator()(Key a, Key b) const {
    return a < b ? b : a;
  }
};

template <number T>
struct store_number {
  T* target;
  distance_key<T> keys;
  SHARDED_FN void operator()(typename distance_key<T>::key distance) const {
    *target = keys.number_of(distance);
  }
};

}  // namespace

template <number T>
void farthest_number(const result_call& call, const raw_array& in, T start) {
  const distance_key<T> keys{start};
  run_reduction<typename distance_key<T>::key>(call, zip(reads(array_access::make<T>(in))), keys,
                                               keys(start), greater_key{},
                                               store_number<T>{call.target<T>(), keys});
}

template void farthest_number(const result_call&, const raw_array&, std::uint8_t);
template void farthest_number(const result_call&, const raw_array&, std::uint16_t);
template void farthest_number(const result_call&, const raw_array&, std::uint32_t);
template void farthest_number(const result_call&, const raw_array&, std::uint64_t);
template void farthest_number(const result_call&, const raw_array&, float);
template void farthest_number(const result_call&, const raw_array&, double);

}  // namespace sharded::detail
