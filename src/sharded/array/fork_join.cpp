#include <sharded/array/fork_join.hpp>
#include <sharded/places/group_state.hpp>

#include <algorithm>

namespace sharded::detail {
namespace {

struct members {
  group_state* group = nullptr;
  std::vector<segment*> segments{};
  std::vector<std::shared_ptr<lane>> homes{};  ///< Each once.
};

members members_of(array_list arrays, std::string_view call) {
  members all;
  for (const raw_array* array : arrays) {
    all.group = &array->group(call);
    for (const extent& shard : array->extents()) {
      all.segments.push_back(shard.memory.owner);
      const std::shared_ptr<lane>& home = stream_access::lane(shard.home());
      if (std::ranges::find(all.homes, home) == all.homes.end()) {
        all.homes.push_back(home);
      }
    }
  }
  return all;
}

/// Orders each home stream after the other streams that have used its segment.
void gather_uses(const members& all) {
  const auto lock = all.group->lock();
  for (const segment* part : all.segments) {
    part->order(part->home_lane(), access_mode::write);
  }
}

}  // namespace

void fork_from(array_list arrays, const any_stream& source) {
  const members all = members_of(arrays, "fork_from");
  const auto from = stream_access::lane_in(*all.group, source, "fork_from");
  const auto lock = all.group->lock();
  const std::uint64_t tick = from->tick();
  for (const std::shared_ptr<lane>& home : all.homes) {
    home->follow(from, tick);
  }
  gather_uses(all);
  for (segment* part : all.segments) {
    part->claim_for_home();
  }
}

void join_into(array_list arrays, const any_stream& target) {
  const members all = members_of(arrays, "join_into");
  const auto into = stream_access::lane_in(*all.group, target, "join_into");
  const auto lock = all.group->lock();
  // All that is on the home streams, as the caller may have launched on them.
  for (const std::shared_ptr<lane>& home : all.homes) {
    into->follow(home);
  }
  for (const segment* part : all.segments) {
    part->order(*into, access_mode::write);
  }
}

void sync(array_list arrays) {
  const members all = members_of(arrays, "sync");
  gather_uses(all);
  for (const std::shared_ptr<lane>& home : all.homes) {
    home->synchronize();
  }
}

}  // namespace sharded::detail
