#include <sharded/array/fork_join.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/sequencer.hpp>

namespace sharded::detail {
namespace {

struct members {
  group_state* group = nullptr;
  std::vector<segment*> segments{};
  std::vector<const identity*> containers{};
  lane_list homes{};  ///< Each once.
};

members members_of(array_list arrays, std::string_view call) {
  members all;
  for (const raw_array* array : arrays) {
    all.group = array->owners() ? &array->local().group(call) : &array->group(call);
    for (const extent& shard : array->extents()) {
      all.segments.push_back(shard.memory.owner);
      all.containers.push_back(shard.memory.container);
      add_once(all.homes, shard.memory.owner->home_lane());
    }
  }
  return all;
}

void name_containers(const sequencer& order, const members& all) {
  for (const identity* container : all.containers) {
    order.names(container);
  }
}

/// Orders each home stream after the other streams that have used its segment.
void gather_uses(const sequencer& order, const members& all) {
  for (segment* part : all.segments) {
    order.uses(*part, access_mode::write).order(*order.on(part->home_lane()), access_mode::write);
  }
}

}  // namespace

void fork_from(array_list arrays, const any_stream& source) {
  const members all = members_of(arrays, "fork_from");
  const auto from = stream_access::lane_in(*all.group, source, "fork_from");
  const sequencer order(*all.group, "fork_from", {.used = {from}, .waiting = all.homes});
  name_containers(order, all);
  const std::uint64_t tick = order.on(from)->tick();
  for (const std::shared_ptr<lane>& home : all.homes) {
    order.on(home)->follow(order.on(from), tick);
  }
  gather_uses(order, all);
  for (segment* part : all.segments) {
    order.claim(*part);
  }
}

void join_into(array_list arrays, const any_stream& target) {
  const members all = members_of(arrays, "join_into");
  // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): no caller gives an empty list.
  const auto into = stream_access::lane_in(*all.group, target, "join_into");
  const sequencer order(*all.group, "join_into", {.used = all.homes, .waiting = {into}});
  name_containers(order, all);
  // All that is on the home streams, as the caller may have launched on them.
  for (const std::shared_ptr<lane>& home : all.homes) {
    order.on(into)->follow(order.on(home));
  }
  for (segment* part : all.segments) {
    order.uses(*part, access_mode::write).order(*order.on(into), access_mode::write);
  }
}

void sync(array_list arrays) {
  const members all = members_of(arrays, "sync");
  const eager_scope scope(*all.group, "sync");
  gather_uses(sequencer(*all.group, "sync", {.used = all.homes}), all);
  for (const std::shared_ptr<lane>& home : all.homes) {
    home->synchronize();
  }
}

}  // namespace sharded::detail
