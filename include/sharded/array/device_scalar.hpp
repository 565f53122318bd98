#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/core/config.hpp>
#include <sharded/core/numbers.hpp>
#include <sharded/detail/core/internals.hpp>
#include <sharded/detail/core/scalar_argument.hpp>

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <source_location>
#include <span>

namespace sharded {

namespace detail {

/// Enqueues a write of these bytes, which it copies, to the array's one element.
void set_scalar(const raw_array& scalar, std::span<const std::byte> value, const origin& from);

/// A coefficient as a kernel takes it, so that one kernel serves numbers and scalars.
template <real_number T>
struct coefficient_view {
  const T* scalar;
  T number;

  [[nodiscard]] SHARDED_FN T get() const noexcept { return scalar != nullptr ? *scalar : number; }
  /// Whether the host knows it to be zero.
  [[nodiscard]] bool is_zero() const noexcept { return scalar == nullptr && number == 0; }
};

}  // namespace detail

/// One value in the memory of a group's first place, which every place can read. Keeping a solver's
/// coefficients here spares it a wait for the host at each step.
///
/// Stream ordering, destruction and use from several threads follow the rules of `sharded_array`.
template <array_value T>
class device_scalar {
  using site = std::source_location;

 public:
  using value_type = T;

  /// Allocates an uninitialized scalar. Does not block.
  explicit device_scalar(located<place_group> group)
      : array_(detail::as_array<T>(detail::raw_array::allocate(
            detail::place_shards({shard_spec{.size = 1}}, *group, {}, "device_scalar"),
            detail::element_type::of<T>(), backing::separate,
            {.label = "device_scalar", .where = group.where()}))) {}
  device_scalar(located<place_group> group, const T& value) : device_scalar(group) {
    set(value, group.where());
  }
  /// Refuses a number that `T` cannot hold, as `set` does.
  template <std::convertible_to<T> Given>
    requires detail::built_in_element<T> && (!std::same_as<Given, T>)
  device_scalar(located<place_group> group, const Given& value)
      : device_scalar(group, detail::checked_scalar<T>(value, "device_scalar", "the value")) {}

  /// Copies the value to the host, after all earlier calls. Blocks.
  [[nodiscard]] T get(site where = site::current()) const {
    std::array<std::byte, sizeof(T)> bytes{};
    detail::copy_to_host(detail::internals::raw(array_), bytes, blocking::yes,
                         {.label = "device_scalar::get", .where = where});
    return std::bit_cast<T>(bytes);
  }

  /// Takes a copy of the value, and only enqueues the write.
  void set(const detail::scalar_argument<T>& value, site where = site::current()) {
    const T element = detail::checked_scalar<T>(value, "device_scalar::set", "the value");
    detail::set_scalar(detail::internals::raw(array_), std::as_bytes(std::span(&element, 1)),
                       {.label = "device_scalar::set", .where = where});
  }

  /// The device pointer, for your own kernels. Order them with `fork_from` and `join_into`.
  [[nodiscard]] T* data() { return array_.shard(0).data; }
  [[nodiscard]] const T* data() const { return array_.shard(0).data; }

  /// Makes later calls on this scalar wait for the work now on `source`. Does not block.
  void fork_from(const any_stream& source) const { array_.fork_from(source); }
  /// Makes later work on `target` wait for the earlier calls on this scalar. Does not block.
  void join_into(const any_stream& target) const { array_.join_into(target); }
  /// Blocks until the earlier calls on this scalar have finished.
  void sync() const { array_.sync(); }

 private:
  friend struct detail::internals;
  [[nodiscard]] const detail::raw_array& raw() const noexcept {
    return detail::internals::raw(array_);
  }
  sharded_array<T> array_;
};

/// Ends a loop that is already enqueued or captured, with no help from the host. A fused call over
/// `zip(…).unless(flag)` does nothing if the flag is raised when its turn comes.
///
/// It is a `device_scalar<bool>`, so a callable raises it through `writes(flag)`.
class stop_flag : public device_scalar<bool> {
  using site = std::source_location;

 public:
  /// Makes a flag that is not raised. Does not block.
  explicit stop_flag(located<place_group> group) : device_scalar(group, false) {}

  /// Enqueues setting the flag.
  void raise(site where = site::current()) { set(true, where); }
  /// Enqueues clearing the flag.
  void lower(site where = site::current()) { set(false, where); }

  /// Reads the flag, after all earlier calls. Blocks.
  [[nodiscard]] bool is_raised(site where = site::current()) const { return get(where); }
};

namespace detail {

template <array_value T>
inline constexpr bool is_container<device_scalar<T>> = true;
template <>
inline constexpr bool is_container<stop_flag> = true;

}  // namespace detail

/// A parameter that takes a number, or a `device_scalar` that is read when the work runs.
template <real_number T>
class coefficient {
 public:
  // NOLINTBEGIN(*-explicit-*)
  coefficient(T value) noexcept : value_(value) {}
  /// Refuses a number that would be rounded to infinity or to zero.
  template <std::floating_point Wider>
    requires(sizeof(Wider) > sizeof(T))
  coefficient(Wider value)
      : value_(detail::given_number<T>(value).checked("coefficient", "alpha or beta")) {}
  coefficient(const device_scalar<T>& scalar) noexcept : scalar_(&scalar) {}
  // NOLINTEND(*-explicit-*)

 private:
  friend struct detail::internals;
  /// Null for a number.
  [[nodiscard]] const detail::raw_array* raw() const noexcept {
    return scalar_ != nullptr ? &detail::internals::raw(*scalar_) : nullptr;
  }
  [[nodiscard]] detail::coefficient_view<T> state() const {
    return {.scalar = scalar_ != nullptr ? scalar_->data() : nullptr, .number = value_};
  }

  T value_ = 0;
  const device_scalar<T>* scalar_ = nullptr;
};

}  // namespace sharded
