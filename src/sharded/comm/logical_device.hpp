#pragma once

#include <sharded/seam/place.hpp>

#include <cstddef>
#include <memory>
#include <utility>

// CUDA's own name for what a CUcontext points to. Declaring it needs no CUDA header.
struct CUctx_st;  // NOLINT(readability-identifier-naming)

namespace sharded {

class basic_places_communicator;

namespace detail {
class group_state;
struct device_access;
}  // namespace detail

/// The same type as `CUcontext`.
using native_context = CUctx_st*;

/// Where a rank runs: a context, and the device that it is part of.
class place_device {
 public:
  /// The context that a `place_scope` makes current. Null on the simulator.
  [[nodiscard]] native_context context() const;
  /// The device's ordinal, which converts to `cuda::device_ref`.
  [[nodiscard]] int underlying_device() const noexcept;

 private:
  friend class basic_places_communicator;
  friend struct detail::device_access;
  place_device(std::shared_ptr<detail::group_state> group, std::size_t place) noexcept
      : group_(std::move(group)), place_(place) {}

  std::shared_ptr<detail::group_state> group_;
  std::size_t place_;
};

/// The library's way into a logical device.
struct detail::device_access {
  [[nodiscard]] static const group_state* group(const place_device& of) noexcept {
    return of.group_.get();
  }
  /// Any other device knows no group.
  template <class Device>
  [[nodiscard]] static const group_state* group(const Device& /*of*/) noexcept {
    return nullptr;
  }
};

}  // namespace sharded
