#include "sim/ordering.hpp"

#include <algorithm>
#include <functional>

namespace sharded::detail::simulated {

bool vector_clock::follows(const step& earlier) const noexcept {
  if (!earlier.stream || earlier.serial <= earlier.stream->host_seen) {
    return true;
  }
  const auto found = std::ranges::lower_bound(entries_, earlier.stream->id, {}, &entry::id);
  return found != entries_.end() && found->stream == earlier.stream &&
         found->serial >= earlier.serial;
}

bool vector_clock::seen_by_host() const noexcept {
  return std::ranges::all_of(entries_, &entry::seen_by_host);
}

void vector_clock::advance(const step& latest) {
  raise({latest.stream, latest.serial});
}

void vector_clock::join(const vector_clock& other) {
  std::erase_if(entries_, std::mem_fn(&entry::seen_by_host));
  for (const entry& known : other.entries_) {
    if (!known.seen_by_host()) {
      raise(known);
    }
  }
}

void vector_clock::show_to_host() noexcept {
  for (const entry& known : entries_) {
    known.stream->host_seen = std::max(known.stream->host_seen, known.serial);
  }
  entries_.clear();
}

void vector_clock::raise(const entry& known) {
  const auto found = std::ranges::lower_bound(entries_, known.id(), {}, &entry::id);
  if (found != entries_.end() && found->stream == known.stream) {
    found->serial = std::max(found->serial, known.serial);
  } else {
    entries_.insert(found, known);
  }
}

void polled_steps::add(const vector_clock& finished) {
  for (const vector_clock::entry& known : finished.entries_) {
    std::uint64_t& latest = latest_[known.stream];
    latest = std::max(latest, known.serial);
  }
  if (latest_.size() > 2 * size_after_forgetting_) {
    std::erase_if(latest_, [](const auto& entry) { return entry.first.expired(); });
    size_after_forgetting_ = latest_.size();
  }
}

void polled_steps::show_to_host() noexcept {
  for (const auto& [stream, serial] : latest_) {
    if (const std::shared_ptr<lane> alive = stream.lock()) {
      alive->host_seen = std::max(alive->host_seen, serial);
    }
  }
  latest_.clear();
  size_after_forgetting_ = 0;
}

}  // namespace sharded::detail::simulated
