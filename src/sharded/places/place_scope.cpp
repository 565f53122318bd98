#include <sharded/places/group_state.hpp>
#include <sharded/places/place_scope.hpp>

namespace sharded {

place_scope::place_scope(const place_group& group, std::size_t place)
    : group_(detail::group_access::state(group).shared_from_this()) {
  group_->check_place("place_scope", place);
  active_ = group_->engine().activate(place);
}

place_scope::~place_scope() = default;

}  // namespace sharded
