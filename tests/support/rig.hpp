#pragma once

#include "runtime/backend.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <source_location>
#include <span>
#include <string>
#include <vector>

namespace sharded::test {

using detail::access_mode;
using detail::memory_access;
using word = std::uint32_t;

[[nodiscard]] inline detail::origin here(
    std::string_view label = "test", std::source_location where = std::source_location::current()) {
  return {.label = label, .where = where};
}

[[nodiscard]] inline memory_access touching(access_mode mode, std::span<const word> words) {
  return {.mode = mode, .first = words.data(), .bytes = words.size_bytes()};
}

/// Entries that only the simulator can run.
[[nodiscard]] inline detail::task_entries does_nothing() {
  return {.host = [](const detail::host_launch&) {}};
}

/// A bare backend with one stream a place, named "s0", "s1" and so on, for tests of the backend
/// interface. Streams are given by their place.
class rig {
 public:
  explicit rig(std::unique_ptr<detail::backend> backend);
  /// A simulator.
  explicit rig(const sim::options& options = {});
  rig(const rig&) = delete;
  rig& operator=(const rig&) = delete;
  ~rig();

  [[nodiscard]] detail::backend* operator->() const { return backend_.get(); }
  [[nodiscard]] detail::stream_handle& operator[](std::size_t place) { return *streams_.at(place); }

  /// Memory that the caller frees.
  [[nodiscard]] std::span<word> allocate(
      std::size_t place, std::size_t count,
      std::source_location where = std::source_location::current());
  /// Memory that holds `values`, that every stream may use at once, and that the rig frees.
  [[nodiscard]] std::span<word> make(std::size_t place, const std::vector<word>& values);
  /// Copies on the place's stream, and waits for that stream alone.
  [[nodiscard]] std::vector<word> fetch(std::size_t place, std::span<const word> words);

  void submit(std::size_t place, std::string label, std::vector<memory_access> accesses,
              detail::task_entries entries = does_nothing(),
              std::source_location where = std::source_location::current());
  /// A simulated task that declares nothing.
  void run(std::size_t place, std::function<void()> work,
           std::source_location where = std::source_location::current());

  /// An event at the present end of the place's stream.
  [[nodiscard]] std::unique_ptr<detail::event_handle> mark(std::size_t place);
  void wait(std::size_t waiter, std::size_t earlier);
  void sync();

 private:
  std::unique_ptr<detail::backend> backend_;
  std::vector<std::unique_ptr<detail::stream_handle>> streams_;
  std::vector<std::pair<std::size_t, void*>> owned_;
};

}  // namespace sharded::test
