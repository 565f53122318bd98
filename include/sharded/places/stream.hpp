#pragma once

#include <sharded/detail/core/internals.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

namespace sharded {

namespace detail {
class group_state;
class stream_state;

/// A type like `cuda::stream_ref`, which names a CUDA stream and does not own it.
template <class Ref>
concept stream_reference = requires(const Ref& ref) {
  { ref.get() } -> std::same_as<native_stream>;
} && std::is_trivially_copyable_v<Ref> && std::is_convertible_v<native_stream, Ref>;
}  // namespace detail

/// A point in a stream's work, from `stream::record`. Copies name the same point.
class event {
 public:
  // There is no empty event, so moving one copies it.
  event(const event&) = default;
  event& operator=(const event&) = default;
  ~event() = default;

  /// Blocks until the work before this point has finished.
  void sync() const;

 private:
  friend class stream;
  struct state;
  explicit event(std::shared_ptr<const state> point) noexcept : state_(std::move(point)) {}

  std::shared_ptr<const state> state_;
};

/// An in-order queue of work on one place, on any backend. Copies name the same queue and keep
/// it alive. Get one from `place_group::stream`, `place_group::make_stream` or a shard.
class stream {
 public:
  // There is no empty stream, so moving one copies it.
  stream(const stream&) = default;
  stream& operator=(const stream&) = default;
  ~stream() = default;

  /// The index of its place in the group.
  [[nodiscard]] std::size_t place() const noexcept;
  /// The `cudaStream_t`. Throws `error_code::unsupported` on the simulator and the CPU.
  [[nodiscard]] native_stream native_handle() const;
  /// `native_handle`, as a `cudaStream_t` or a `cuda::stream_ref`. It does not convert further, to
  /// `bool` or `void*`.
  template <class Handle>
    requires std::same_as<Handle, native_stream> || detail::stream_reference<Handle>
  operator Handle() const {  // NOLINT(*-explicit-*)
    return native_handle();
  }

  /// The point after everything enqueued so far. Does not block.
  [[nodiscard]] event record() const;
  /// Later work on this stream runs after the event. Does not block.
  void wait(const event& earlier) const;
  /// Blocks until everything enqueued so far has finished.
  void sync() const;

  friend bool operator==(const stream& a, const stream& b) noexcept { return a.state_ == b.state_; }

 private:
  friend struct detail::internals;
  [[nodiscard]] detail::group_state& group() const noexcept { return *group_; }
  [[nodiscard]] const std::shared_ptr<detail::stream_state>& state() const noexcept {
    return state_;
  }
  stream(std::shared_ptr<detail::group_state> group,
         std::shared_ptr<detail::stream_state> stream_state) noexcept
      : group_(std::move(group)), state_(std::move(stream_state)) {}

  std::shared_ptr<detail::group_state> group_;
  std::shared_ptr<detail::stream_state> state_;
};

/// A parameter that takes a `stream`, a `cudaStream_t` or a `cuda::stream_ref`. A CUDA stream is
/// used only during the call, and must belong to the current device.
class any_stream {
 public:
  // NOLINTBEGIN(*-explicit-*)
  any_stream(const stream& ours) noexcept : value_(ours) {}
  any_stream(native_stream foreign) noexcept : value_(foreign) {}
  template <class Wrapper>
    requires requires(const Wrapper& wrapper) {
      { wrapper.get() } -> std::same_as<native_stream>;
    }
  any_stream(const Wrapper& foreign) noexcept : value_(foreign.get()) {}
  // NOLINTEND(*-explicit-*)

 private:
  friend struct detail::internals;
  [[nodiscard]] const std::variant<stream, native_stream>& state() const noexcept { return value_; }
  std::variant<stream, native_stream> value_;
};

/// Later work on `waiter` runs after everything now on `earlier`. Does not block. One of the two
/// may be a CUDA stream of the caller's.
void make_stream_wait_for(const any_stream& waiter, const any_stream& earlier);

namespace detail {

/// Null for a CUDA stream.
[[nodiscard]] inline const stream* own_stream(const any_stream& of) noexcept {
  return std::get_if<stream>(&internals::state(of));
}

/// Refuses a stream of another group. A CUDA stream gets a state of its own, at `place`.
[[nodiscard]] std::shared_ptr<stream_state> state_in(group_state& group, const any_stream& of,
                                                     std::string_view call,
                                                     std::optional<std::size_t> place = {});

}  // namespace detail
}  // namespace sharded
