#include <sharded/array/shard_layout.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/core/split.hpp>
#include <sharded/places/group_state.hpp>

namespace sharded {
namespace {

std::vector<shard_spec> one_a_place(const std::vector<std::size_t>& sizes, std::size_t places,
                                    std::string_view call) {
  if (sizes.size() != places) {
    detail::refuse(call, "there are ", sizes.size(), " sizes for ", places,
                   " places; give one a place, or a shard_spec a shard");
  }
  std::vector<shard_spec> specs;
  specs.reserve(places);
  for (const std::size_t size : sizes) {
    specs.push_back({.size = size, .place = specs.size()});
  }
  return specs;
}

}  // namespace

std::vector<shard_spec> detail::specs_of(const std::vector<placed_shard>& shards) {
  std::vector<shard_spec> specs;
  specs.reserve(shards.size());
  for (const placed_shard& shard : shards) {
    specs.push_back({.size = shard.size, .place = shard.home.place(), .stream = shard.home});
  }
  return specs;
}

std::vector<detail::placed_shard> detail::place_shards(const shard_layout& layout,
                                                       const place_group& group,
                                                       const array_options& options,
                                                       std::string_view call) {
  std::vector<shard_spec> specs;
  if (const auto* total = std::get_if<std::size_t>(&layout.value_)) {
    specs = one_a_place(even_sizes(*total, group.size()), group.size(), call);
  } else if (const auto* sizes = std::get_if<std::vector<std::size_t>>(&layout.value_)) {
    specs = one_a_place(*sizes, group.size(), call);
  } else {
    specs = std::get<std::vector<shard_spec>>(layout.value_);
  }
  if (specs.empty()) {
    refuse(call, "there are no shards; give at least one, which may be empty");
  }

  group_state& state = group_access::state(group);
  std::vector<placed_shard> shards;
  shards.reserve(specs.size());
  for (const shard_spec& spec : specs) {
    state.check_place(call, spec.place);
    const stream home = spec.stream ? *spec.stream : group.stream(spec.place, options.color);
    if (stream_access::lane_in(state, home, call)->place() != spec.place) {
      refuse(call, "shard ", shards.size(), " is on place ", spec.place,
             " but its stream is of place ", home.place(), "; they must agree");
    }
    shards.push_back({.size = spec.size, .home = home});
  }
  return shards;
}

}  // namespace sharded
