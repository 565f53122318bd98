#pragma once

#include <sharded/places/graph.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace sharded::test {

enum class captured_by : std::uint8_t {
  library,  ///< `capture`
  caller,   ///< `begin_capture`, `fork_from`, `join_into` and `end_capture`
};

/// A graph of the body's calls, made either way, whose launches are ordered with the group's calls.
class recorded {
 public:
  recorded(const place_group& group, captured_by who, const std::function<void()>& body);
  void launch() const;

 private:
  const place_group* group_;
  std::optional<stream> origin_;
  graph graph_;
};

/// The fault of the `capture_error` that the call throws, if it throws one with these words.
[[nodiscard]] std::optional<capture_error_kind> fault_of(const std::function<void()>& call,
                                                         std::string_view words = {});

[[nodiscard]] inline bool is_refused(const std::function<void()>& call,
                                     std::string_view words = {}) {
  return fault_of(call, words) == capture_error_kind::refused;
}

/// Runs the call on a new thread, and waits for it. Exceptions come back.
void on_another_thread(const std::function<void()>& call);

}  // namespace sharded::test
