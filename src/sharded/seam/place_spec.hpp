#pragma once

#include <sharded/seam/place.hpp>

#include <cstddef>

namespace sharded {

/// A GPU place to ask `place_group::by_places` for.
class place_spec {
 public:
  [[nodiscard]] static place_spec whole_device(int device) noexcept {
    return {place_kind::device, device, 0, 0};
  }
  [[nodiscard]] static place_spec locality_domain(int device, int domain) noexcept {
    return {place_kind::locality_domain, device, domain, 0};
  }
  /// At least `sm_count` SMs, disjoint from the group's other green contexts on that device.
  [[nodiscard]] static place_spec green_context(int device, std::size_t sm_count) noexcept {
    return {place_kind::green_context, device, 0, sm_count};
  }

  [[nodiscard]] place_kind kind() const noexcept { return kind_; }
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] int domain() const noexcept { return domain_; }
  [[nodiscard]] std::size_t sm_count() const noexcept { return sm_count_; }

 private:
  place_spec(place_kind kind, int device, int domain, std::size_t sm_count) noexcept
      : kind_(kind), device_(device), domain_(domain), sm_count_(sm_count) {}

  place_kind kind_;
  int device_;
  int domain_;
  std::size_t sm_count_;
};

}  // namespace sharded
