#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sharded {

/// What runs a group's work.
enum class backend_kind : std::uint8_t { sim, cuda, cpu };

/// What a place is made of.
enum class place_kind : std::uint8_t {
  simulated,        ///< A place of the simulator.
  device,           ///< A whole GPU.
  locality_domain,  ///< The SMs of one domain of a GPU, and the memory next to them.
  green_context,    ///< Some SMs of a GPU, over that GPU's ordinary memory.
  cores,            ///< Some cores of the host, and the memory that they touch first.
};

/// Where times come from.
enum class time_source : std::uint8_t {
  measured,  ///< Events on a GPU, or the host's clock.
  modelled,  ///< The simulator's virtual clock.
};

/// A piece of hardware that holds memory and runs work: a GPU, part of a GPU, some CPU cores, or a
/// simulated device.
struct place {
  place_kind kind = place_kind::simulated;
  int device = 0;
  /// Set for a locality domain and a simulated place. For cores it is their NUMA node, if they have
  /// the same.
  std::optional<int> domain{};
  /// The place's own SMs, not its device's. For cores it is the threads, and 1 when simulated.
  std::size_t sm_count = 1;
  std::string device_name{};

  friend bool operator==(const place&, const place&) = default;
};

[[nodiscard]] constexpr std::string_view to_string(backend_kind kind) noexcept {
  switch (kind) {
    case backend_kind::cuda:
      return "cuda";
    case backend_kind::cpu:
      return "cpu";
    case backend_kind::sim:
      break;
  }
  return "sim";
}

[[nodiscard]] constexpr std::string_view to_string(time_source source) noexcept {
  return source == time_source::measured ? "measured" : "modelled";
}

[[nodiscard]] constexpr std::string_view to_string(place_kind kind) noexcept {
  switch (kind) {
    case place_kind::device:
      return "device";
    case place_kind::locality_domain:
      return "locality domain";
    case place_kind::green_context:
      return "green context";
    case place_kind::cores:
      return "cores";
    case place_kind::simulated:
      break;
  }
  return "simulated";
}

/// Whether a program's callables may use atomics on one address from several GPUs at once. The
/// library's own calls never do.
enum class peer_atomics : std::uint8_t {
  required,  ///< GPUs whose link has no native atomics, as most over PCIe, are refused as a group.
  unused,    ///< The program promises not to, so such GPUs can form a group.
};

/// The most places in one group.
inline constexpr std::size_t max_places = 1024;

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

/// What a group holds in one place's memory.
struct memory_usage {
  std::size_t bytes = 0;        ///< Allocated now. Contiguous ranges count in whole granules.
  std::size_t allocations = 0;  ///< All that were ever made, freed or not.

  friend bool operator==(const memory_usage&, const memory_usage&) = default;
};

}  // namespace sharded
