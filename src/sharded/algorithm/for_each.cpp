#include <sharded/algorithm/for_each.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/place_scope.hpp>
#include <sharded/places/quietly.hpp>
#include <sharded/places/sequencer.hpp>

#include <optional>

namespace sharded::detail {
namespace {

/// Unless the call is being captured, it also opens `visiting`.
void claim_shards(group_state& group, const raw_array& array,
                  std::optional<eager_scope>& visiting) {
  call_lanes homes;
  for (const extent& shard : array.extents()) {
    add_once(homes.used, shard.memory.owner->home_lane());
  }
  const sequencer order(group, "for_each_shard", homes);
  if (order.capture() == nullptr && !visiting) {
    // The visitor's own kernels would land in a capture that another thread began.
    visiting.emplace(group, "for_each_shard", eager_scope::checked());
  }
  for (const extent& shard : array.extents()) {
    order.names(shard.memory.container);
    order.claim(*shard.memory.owner);
  }
}

}  // namespace

void visit_shards(located<place_group> group, const raw_array& array,
                  const std::function<void(std::size_t)>& visit, blocking mode) {
  group_state& state = group_access::state(*group);
  array.check_group(state, "for_each_shard", "the array");
  const eager_scope eager(state, "for_each_shard", mode);
  std::optional<eager_scope> visiting;
  claim_shards(state, array, visiting);
  const std::exception_ptr failure = quietly([&] {
    for (std::size_t i = 0; i < array.extents().size(); ++i) {
      if (array.at(i).size() != 0) {
        const place_scope scope(*group, array.at(i).home().place());
        visit(i);
      }
    }
  });
  // Also after a failure, as the earlier shards have work enqueued.
  claim_shards(state, array, visiting);
  if (failure) {
    std::rethrow_exception(failure);
  }
  if (mode == blocking::yes) {
    sync({&array});
  }
}

}  // namespace sharded::detail
