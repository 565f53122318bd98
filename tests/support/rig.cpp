#include "tests/support/rig.hpp"

#include "sim/sim_backend.hpp"

#include <exception>
#include <iostream>
#include <utility>

namespace sharded::test {

rig::rig(std::unique_ptr<detail::backend> backend) : backend_(std::move(backend)) {
  for (std::size_t place = 0; place < backend_->places().size(); ++place) {
    streams_.push_back(backend_->make_stream(place, "s" + std::to_string(place)));
  }
}

rig::rig(const sim::options& options) : rig(detail::make_sim_backend(options)) {}

rig::~rig() {
  try {
    sync();
  } catch (const std::exception& failure) {
    std::cerr << "at the end of a test: " << failure.what() << '\n';
  }
  for (const auto& [place, memory] : owned_) {
    backend_->free(*streams_[place], memory, here());
  }
}

std::span<word> rig::allocate(std::size_t place, std::size_t count, std::source_location where) {
  void* const memory = backend_->allocate(*streams_.at(place), count * sizeof(word), alignof(word),
                                          here("allocate", where));
  return {static_cast<word*>(memory), count};
}

std::span<word> rig::make(std::size_t place, const std::vector<word>& values) {
  const std::span<word> words = allocate(place, values.size());
  owned_.emplace_back(place, words.data());
  backend_->copy(
      *streams_[place],
      {detail::copy_kind::host_to_place, words.data(), values.data(), words.size_bytes()},
      here("upload"));
  backend_->synchronize(*streams_[place]);
  return words;
}

std::vector<word> rig::fetch(std::size_t place, std::span<const word> words) {
  std::vector<word> values(words.size());
  backend_->copy(
      *streams_.at(place),
      {detail::copy_kind::place_to_host, values.data(), words.data(), words.size_bytes()},
      here("fetch"));
  backend_->synchronize(*streams_[place]);
  return values;
}

void rig::submit(std::size_t place, std::string label, std::vector<memory_access> accesses,
                 detail::task_entries entries, std::source_location where) {
  backend_->submit(*streams_.at(place), {.label = std::move(label),
                                         .where = where,
                                         .accesses = std::move(accesses),
                                         .entries = std::move(entries)});
}

void rig::run(std::size_t place, std::function<void()> work, std::source_location where) {
  submit(place, "run", {},
         {.host = [work = std::move(work)](const detail::host_launch&) { work(); }}, where);
}

std::unique_ptr<detail::event_handle> rig::mark(std::size_t place) {
  auto event = backend_->make_event(*streams_.at(place), detail::event_timing::on);
  backend_->record(*event, *streams_[place]);
  return event;
}

void rig::wait(std::size_t waiter, std::size_t earlier) {
  backend_->wait(*streams_.at(waiter), *mark(earlier));
}

void rig::sync() {
  for (const auto& stream : streams_) {
    backend_->synchronize(*stream);
  }
}

}  // namespace sharded::test
