#include <sharded/places/recording.hpp>

namespace sharded::detail {

recording::recording(capture_owner owner, std::uint64_t id, const std::shared_ptr<lane>& anchor)
    : owner_(owner), id_(id), anchor_(anchor->make_recorded()) {}

recording::~recording() {
  for (const std::shared_ptr<lane>& real : lanes_) {
    real->leave_recording();
  }
}

const std::shared_ptr<lane>& recording::view(const std::shared_ptr<lane>& real) {
  auto found = views_.find(real);
  if (found == views_.end()) {
    found = views_.emplace(real, real->make_recorded()).first;
    lanes_.push_back(real);
    real->enter_recording();
  }
  return found->second;
}

void recording::admit(const std::shared_ptr<lane>& real) {
  // A launch then follows whatever the caller has put on the stream so far.
  real->tick();
  real->seal();
  static_cast<void>(view(real));
}

void recording::join(const std::shared_ptr<lane>& real) {
  admit(real);
  view(real)->follow(anchor_);
}

void recording::gather() {
  for (const std::shared_ptr<lane>& real : lanes_) {
    if (real->capture().id == id_) {
      anchor_->follow(view(real));
    }
  }
}

history& recording::uses(segment& memory, access_mode mode) {
  auto found = segments_.find(&memory);
  if (found == segments_.end()) {
    const recorded_use use{
        .memory = &memory,
        .mode = mode,
        .owner = owner_ == capture_owner::library ? memory.owner().shared_from_this() : nullptr,
        .revision = memory.owner().revision()};
    found = segments_.emplace(&memory, tracked{.use = use, .nodes = {}}).first;
    first_used_.push_back(&found->second);
    if (owner_ == capture_owner::caller) {
      memory.owner().lend();
    }
  }
  if (mode != access_mode::read) {
    found->second.use.mode = mode;
  }
  return found->second.nodes;
}

void recording::watch(const identity& container) {
  if (!containers_.contains(container.key())) {
    containers_.emplace(container.key(), container.watch());
  }
}

graph_footprint recording::footprint() const {
  graph_footprint all{
      .uses = {}, .containers = {}, .lanes = {lanes_.begin(), lanes_.end()}, .kept = kept_};
  for (const tracked* used : first_used_) {
    all.uses.push_back(used->use);
  }
  for (const auto& [key, container] : containers_) {
    all.containers.emplace_back(container).excuse_views();
  }
  return all;
}

}  // namespace sharded::detail
