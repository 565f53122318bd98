#include <sharded/algorithm/scratch.hpp>
#include <sharded/array/buffer.hpp>
#include <sharded/places/group_state.hpp>

#include <bit>

namespace sharded::detail {

struct scratch::store {
  std::vector<std::vector<buffer<std::byte>>> by_place;
};

scratch::scratch(const place_group& group, const origin& from)
    : group_(&group),
      from_(from),
      store_(&group.lib_state<store>(0)),
      lock_(group_access::state(group).lock()),
      taken_(group.size()) {
  store_->by_place.resize(group.size());
}

region scratch::take(std::size_t place, std::size_t bytes) {
  std::vector<buffer<std::byte>>& kept = store_->by_place[place];
  if (taken_[place] == kept.size()) {
    kept.emplace_back();
  }
  buffer<std::byte>& next = kept[taken_[place]++];
  if (next.size() < bytes) {
    next = buffer<std::byte>(group_->stream(place), std::bit_ceil(bytes), from_);
  }
  return next.memory().part(0, bytes);
}

}  // namespace sharded::detail
