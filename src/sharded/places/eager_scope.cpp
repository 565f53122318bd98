#include <sharded/places/eager_scope.hpp>
#include <sharded/places/group_state.hpp>

namespace sharded::detail {

eager_scope::eager_scope(group_state& group, std::string_view call, std::string_view remedy) {
  enter(group, call, remedy);
}

eager_scope::eager_scope(group_state& group, std::string_view call, blocking mode) {
  if (mode == blocking::yes) {
    enter(group, call, "pass blocking::no");
  }
}

eager_scope::eager_scope(group_state& group, std::string_view call, checked /*tag*/)
    : group_(&group) {
  group.captures().enter_eager_call(call);
}

void eager_scope::enter(group_state& group, std::string_view call, std::string_view remedy) {
  const auto lock = group.lock();
  group.captures().give_way();
  if (!group.captures().in_eager_call() || group.captures().current() != nullptr) {
    group.refuse_if_capturing(call, remedy);
    if (group.engine().probe_legacy_stream()) {
      fail_capture(capture_error_kind::refused, call,
                   "a blocking CUDA stream of this device is capturing a graph, and this call "
                   "cannot be captured; ",
                   remedy);
    }
  }
  group.captures().enter_eager_call(call);
  group_ = &group;
}

eager_scope::~eager_scope() {
  if (group_ != nullptr) {
    const auto lock = group_->lock();
    group_->captures().leave_eager_call();
  }
}

}  // namespace sharded::detail
