#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/core/scalar_argument.hpp>

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <source_location>
#include <span>

namespace sharded {

namespace detail {

struct scalar_access;

/// Enqueues a write of these bytes, which it copies, to the array's one element.
void set_scalar(const raw_array& scalar, std::span<const std::byte> value, const origin& from);

}  // namespace detail

/// One value in the memory of a group's first place, which every place can read. Keeping a solver's
/// coefficients here spares it a wait for the host at each step.
///
/// It is ordered, destroyed and shared between threads as a `sharded_array` is.
template <array_value T>
class device_scalar {
  using site = std::source_location;

 public:
  using value_type = T;

  /// Uninitialized. Does not block.
  explicit device_scalar(located<place_group> group)
      : array_(detail::array_access::allocate<T>(group, {shard_spec{.size = 1}}, "device_scalar")) {
  }
  device_scalar(located<place_group> group, const T& value) : device_scalar(group) {
    set(value, group.where());
  }
  /// Refuses a number that `T` cannot hold, as `set` does.
  template <std::convertible_to<T> Given>
    requires detail::built_in_element<T> && (!std::same_as<Given, T>)
  device_scalar(located<place_group> group, const Given& value)
      : device_scalar(group, detail::checked_scalar<T>(value, "device_scalar", "the value")) {}

  /// The value after all earlier calls. Blocks.
  [[nodiscard]] T get(site where = site::current()) const {
    std::array<std::byte, sizeof(T)> bytes{};
    detail::copy_to_host(detail::array_access::raw(array_), bytes, blocking::yes,
                         {.label = "device_scalar::get", .where = where});
    return std::bit_cast<T>(bytes);
  }

  /// Takes a copy of the value, and only enqueues the write.
  void set(const detail::scalar_argument<T>& value, site where = site::current()) {
    const T element = detail::checked_scalar<T>(value, "device_scalar::set", "the value");
    detail::set_scalar(detail::array_access::raw(array_), std::as_bytes(std::span(&element, 1)),
                       {.label = "device_scalar::set", .where = where});
  }

  /// For your own kernels, ordered with `fork_from` and `join_into`.
  [[nodiscard]] T* data() { return array_.shard(0).data; }
  [[nodiscard]] const T* data() const { return array_.shard(0).data; }

  /// As for `sharded_array`.
  void fork_from(const any_stream& source) const { array_.fork_from(source); }
  void join_into(const any_stream& target) const { array_.join_into(target); }
  void sync() const { array_.sync(); }

 private:
  friend struct detail::scalar_access;
  sharded_array<T> array_;
};

namespace detail {

template <array_value T>
inline constexpr bool is_container<device_scalar<T>> = true;

/// The library's way into a scalar, which is an array of one element.
struct scalar_access {
  template <array_value T>
  [[nodiscard]] static const raw_array& raw(const device_scalar<T>& scalar) noexcept {
    return array_access::raw(scalar.array_);
  }
};

}  // namespace detail
}  // namespace sharded
