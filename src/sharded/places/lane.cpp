#include <sharded/places/lane.hpp>

#include <bit>
#include <utility>

namespace sharded::detail {

lane::lane(std::shared_ptr<backend> engine, std::unique_ptr<stream_handle> stream,
           std::optional<std::size_t> place, ownership owner)
    : backend_(std::move(engine)),
      stream_(std::move(stream)),
      end_(backend_->make_event(*stream_, event_timing::off)),
      place_(place),
      owner_(owner) {}

void lane::seal() {
  if (borrowed()) {
    static_cast<void>(end());
  }
}

event_handle& lane::end() {
  if (recorded_ != ticks_) {
    backend_->record(*end_, *stream_);
    recorded_ = ticks_;
  }
  return *end_;
}

void lane::poll() {
  if (finished_ < ticks_ && backend_->settled(borrowed() ? *end_ : end())) {
    finished_ = recorded_;
  }
}

void lane::follow(const std::shared_ptr<lane>& earlier, std::uint64_t tick) {
  if (earlier.get() == this || earlier->has_finished(tick)) {
    return;
  }
  auto known = followed_.find(earlier);
  if (known == followed_.end()) {
    if (std::has_single_bit(followed_.size())) {
      std::erase_if(followed_, [](const auto& entry) { return entry.first.expired(); });
    }
    known = followed_.emplace(earlier, 0).first;
  }
  if (known->second < tick) {
    // An older record that covers the tick is the tighter wait.
    backend_->wait(*stream_, earlier->recorded_ >= tick ? *earlier->end_ : earlier->end());
    known->second = earlier->recorded_;
  }
}

void lane::synchronize() {
  const std::uint64_t reached = ticks_;
  backend_->synchronize(*stream_);
  // Two threads may store out of order. The smaller tick is still true, and costs only a wait.
  finished_ = reached;
}

}  // namespace sharded::detail
