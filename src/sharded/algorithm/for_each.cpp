#include <sharded/algorithm/for_each.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/place_scope.hpp>
#include <sharded/places/quietly.hpp>
#include <sharded/places/sequencer.hpp>

namespace sharded::detail {
namespace {

void claim_shards(group_state& group, const raw_array& array) {
  call_lanes homes;
  for (const extent& shard : array.extents()) {
    add_once(homes.used, shard.memory.owner->home_lane());
  }
  const sequencer order(group, "for_each_shard", homes);
  for (const extent& shard : array.extents()) {
    order.claim(*shard.memory.owner);
  }
}

}  // namespace

void visit_shards(located<place_group> group, const raw_array& array,
                  const std::function<void(std::size_t)>& visit, blocking mode) {
  group_state& state = group_access::state(*group);
  array.check_group(state, "for_each_shard", "the array");
  const eager_scope eager(state, "for_each_shard", mode);
  claim_shards(state, array);
  const std::exception_ptr failure = quietly([&] {
    for (std::size_t i = 0; i < array.extents().size(); ++i) {
      if (array.at(i).size() != 0) {
        const place_scope scope(*group, array.at(i).home().place());
        visit(i);
      }
    }
  });
  // Also after a failure, as the earlier shards have work enqueued.
  claim_shards(state, array);
  if (failure) {
    std::rethrow_exception(failure);
  }
  if (mode == blocking::yes) {
    sync({&array});
  }
}

}  // namespace sharded::detail
