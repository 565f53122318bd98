// The one file that names the backends.
#include <sharded/core/fail.hpp>
#include <sharded/places/environment.hpp>
#include <sharded/places/factory.hpp>
#include <sharded/places/group_state.hpp>

#include "cuda/cuda_backend.hpp"
#include "sim/sim_backend.hpp"

#include <numeric>

namespace sharded {
namespace {

#if defined(SHARDED_HAS_CUDA)
constexpr bool built_with_cuda = true;
#else
constexpr bool built_with_cuda = false;
#endif

void require_gpu(std::string_view call) {
  if (place_group::device_count() == 0) {
    detail::fail(error_code::no_device, call,
                 built_with_cuda ? "this machine has no CUDA driver or no GPU"
                                 : "this build has no CUDA (SHARDED_ENABLE_CUDA is off)",
                 "; use the simulator");
  }
}

/// The given devices, or all of them.
std::vector<int> chosen_devices(std::string_view call, std::vector<int> devices) {
  require_gpu(call);
  if (devices.empty()) {
    devices.resize(place_group::device_count());
    std::iota(devices.begin(), devices.end(), 0);
  }
  return devices;
}

// Without CUDA, `require_gpu` has thrown before any of these returns its empty answer.

int current_device() {
  if constexpr (built_with_cuda) {
    return detail::cuda_current_device();
  }
  return 0;
}

std::vector<place_spec> domain_specs([[maybe_unused]] int device) {
  if constexpr (built_with_cuda) {
    return detail::cuda_domain_specs(device);
  }
  return {};
}

std::vector<place_spec> green_specs([[maybe_unused]] int device,
                                    [[maybe_unused]] std::size_t count) {
  if constexpr (built_with_cuda) {
    return detail::cuda_green_specs(device, count);
  }
  return {};
}

std::unique_ptr<detail::backend> cuda_backend([[maybe_unused]] std::span<const place_spec> specs) {
  if constexpr (built_with_cuda) {
    return detail::make_cuda_backend(specs);
  }
  return nullptr;
}

}  // namespace

place_group detail::make_group(std::unique_ptr<backend> engine) {
  return group_access::make(std::make_shared<group_state>(std::move(engine)));
}

std::size_t place_group::device_count() {
  if constexpr (built_with_cuda) {
    return detail::cuda_device_count();
  }
  return 0;
}

place_group place_group::automatic() {
  const detail::environment wanted = detail::read_environment();
  if (wanted.backend ? wanted.backend == backend_kind::sim : device_count() == 0) {
    sim::options options;
    options.domains = wanted.places.value_or(options.domains);
    options.seed = wanted.seed.value_or(options.seed);
    return simulated(options);
  }
  require_gpu("SHARDED_BACKEND=cuda");
  const std::vector<place_spec> domains = domain_specs(current_device());
  if (wanted.places.value_or(domains.size()) == domains.size()) {
    return by_places(domains);
  }
  return by_green_contexts(wanted.places.value_or(1));
}

place_group place_group::by_locality_domains(const std::vector<int>& devices) {
  std::vector<place_spec> specs;
  for (const int device : chosen_devices("by_locality_domains", devices)) {
    const std::vector<place_spec> domains = domain_specs(device);
    specs.insert(specs.end(), domains.begin(), domains.end());
  }
  return by_places(specs);
}

place_group place_group::by_green_contexts(std::size_t count) {
  require_gpu("by_green_contexts");
  return by_green_contexts(count, current_device());
}

place_group place_group::by_green_contexts(std::size_t count, int device) {
  require_gpu("by_green_contexts");
  return by_places(green_specs(device, count));
}

place_group place_group::by_devices(const std::vector<int>& devices) {
  std::vector<place_spec> specs;
  for (const int device : chosen_devices("by_devices", devices)) {
    specs.push_back(place_spec::whole_device(device));
  }
  return by_places(specs);
}

place_group place_group::by_places(const std::vector<place_spec>& places) {
  if (places.empty() || places.size() > max_places) {
    detail::refuse("by_places", "a group has 1 to ", max_places, " places, not ", places.size());
  }
  require_gpu("by_places");
  return detail::make_group(cuda_backend(places));
}

place_group place_group::simulated(std::size_t places) {
  return simulated(sim::options{.domains = places});
}

place_group place_group::simulated(const sim::options& options) {
  return detail::make_group(detail::make_sim_backend(options));
}

bool detail::native_stream_in_capture([[maybe_unused]] native_stream asked) {
  require_gpu("stream_in_capture");
  if constexpr (built_with_cuda) {
    return cuda_stream_in_capture(asked);
  }
  return false;
}

}  // namespace sharded
