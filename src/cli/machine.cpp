#include "machine.hpp"

#if defined(SHARDED_HAS_CUSPARSE)
#include <sharded/cusparse.hpp>
#endif

#include "console.hpp"
#include "world.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace sharded::cli {
namespace {

template <class Value, class Parse>
std::optional<Value> or_environment(std::optional<Value> flag, const char* variable, Parse parse) {
  const std::string_view text = environment(variable);
  return flag || text.empty() ? flag : parse(variable, text);
}

void refuse_flags_of_other_backend(const request& wanted, backend_kind backend) {
  const auto needs = [backend](backend_kind needed, std::string_view flag) {
    if (backend != needed) {
      bad_usage("{} works only with --backend {}, but the backend is {}", flag, to_string(needed),
                to_string(backend));
    }
  };
  if (wanted.places.kind) {
    needs(backend_kind::cuda, "--place-kind");
  }
  if (wanted.engine == engine_kind::cusparse) {
    needs(backend_kind::cuda, "--engine cusparse");
  }
  if (wanted.places.seed) {
    needs(backend_kind::sim, "--seed");
  }
  if (wanted.trace) {
    needs(backend_kind::sim, "--trace");
  }
}

place_group simulated_places(const request& wanted, std::optional<std::size_t> count) {
  sim::options options;
  options.domains = count.value_or(options.domains);
  options.seed =
      or_environment(wanted.places.seed, "SHARDED_SEED", parse_seed).value_or(options.seed);
  options.trace = wanted.trace ? sim::tracing::on : sim::tracing::off;
  return place_group::simulated(options);
}

place_group cpu_places(const request& wanted, std::optional<std::size_t> count) {
  cpu_options options{.places = count};
  // Processes that each took all the cores they may use would spend their time waiting.
  if (world::local_cores() != 0 &&
      std::ranges::all_of(std::array{"OMP_NUM_THREADS", "OMP_PROC_BIND", "OMP_PLACES"},
                          [](const char* name) { return environment(name).empty(); })) {
    options.threads = std::max<std::size_t>(world::local_cores() / world::local_size(), 1);
  }
  place_group group = place_group::cpu(options);
  if (count || group.size() > 1 || world::size() > 1 || !wanted.rebalance) {
    return group;
  }
  options.places = 2;  // One place would leave nothing to balance.
  return place_group::cpu(options);
}

place_group whole_devices(std::optional<std::size_t> count, std::optional<std::size_t> local_rank) {
  const std::size_t present = place_group::device_count();
  if (local_rank && count.value_or(1) <= present) {
    return place_group::by_devices(devices_of_process(*local_rank, count.value_or(1), present),
                                   peer_atomics::unused);
  }
  // None means all, and the library refuses more than there are.
  std::vector<int> devices(count.value_or(0));
  std::iota(devices.begin(), devices.end(), 0);
  return place_group::by_devices(devices, peer_atomics::unused);
}

place_group gpu_places(std::optional<place_kind> kind, std::optional<std::size_t> count,
                       std::optional<std::size_t> local_rank) {
  constexpr std::size_t default_count = 2;
  if (place_group::device_count() == 0) {
    throw error(error_code::no_device,
                "the cuda backend needs a GPU, its driver and a build with CUDA; without them, "
                "use --backend cpu, or --backend sim for the simulator");
  }
  if (kind == place_kind::device) {
    return whole_devices(count, local_rank);
  }
  const int own =
      devices_of_process(local_rank.value_or(0), 1, place_group::device_count()).front();
  if (kind == place_kind::green_context) {
    return place_group::by_green_contexts(count.value_or(default_count), own);
  }
  if (kind == place_kind::locality_domain) {
    place_group all = place_group::by_locality_domains(
        local_rank ? std::vector{own} : std::vector<int>(), peer_atomics::unused);
    if (count.value_or(all.size()) != all.size()) {
      bad_usage(
          "--place-kind domains makes one place per locality domain, which is {} here, but {} "
          "were asked for; use --place-kind green to choose the number of places",
          all.size(), *count);
    }
    return all;
  }
  place_group domains = place_group::by_locality_domains({own});
  if (count ? count == domains.size() : domains.size() > 1) {
    return domains;
  }
  return place_group::by_green_contexts(count.value_or(default_count), own);
}

}  // namespace

place_group make_places(const request& wanted, std::optional<std::size_t> local_rank) {
  std::optional<backend_kind> backend =
      or_environment(wanted.places.backend, "SHARDED_BACKEND", parse_backend);
  if (!backend) {
    const backend_kind on_host =
        wanted.places.seed || wanted.trace || !environment("SHARDED_SEED").empty()
            ? backend_kind::sim
            : backend_kind::cpu;
    backend = place_group::device_count() > 0 ? backend_kind::cuda : on_host;
  }
  refuse_flags_of_other_backend(wanted, *backend);
  const std::optional<std::size_t> count =
      or_environment(wanted.places.count, "SHARDED_PLACES", parse_place_count);
  if (backend == backend_kind::cpu) {
    return cpu_places(wanted, count);
  }
  return backend == backend_kind::sim ? simulated_places(wanted, count)
                                      : gpu_places(wanted.places.kind, count, local_rank);
}

sparse_engine make_engine(engine_kind kind) {
  if (kind == engine_kind::native) {
    return native_engine();
  }
#if defined(SHARDED_HAS_CUSPARSE)
  return cusparse_engine();
#else
  bad_usage(
      "--engine cusparse: this build has no cuSPARSE support; configure "
      "with -DSHARDED_ENABLE_CUSPARSE=ON");
#endif
}

std::vector<std::string_view> built_engines() {
#if defined(SHARDED_HAS_CUSPARSE)
  return {native_engine().name(), cusparse_engine().name()};
#else
  return {native_engine().name()};
#endif
}

}  // namespace sharded::cli
