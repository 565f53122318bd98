#pragma once

#include <cstdint>
#include <source_location>

namespace sharded {

/// A parameter that converts from a `T`, and records the caller's file and line for hazard reports.
/// Pass the group or the stream itself.
template <class T>
class located {
 public:
  // NOLINTNEXTLINE(*-explicit-*)
  located(const T& value, std::source_location where = std::source_location::current()) noexcept
      : value_(&value), where_(where) {}

  [[nodiscard]] const T& operator*() const noexcept { return *value_; }
  [[nodiscard]] const T* operator->() const noexcept { return value_; }
  [[nodiscard]] std::source_location where() const noexcept { return where_; }

 private:
  const T* value_;
  std::source_location where_;
};

/// Whether a call waits for its own work.
enum class blocking : std::uint8_t {
  no,   ///< It only enqueues.
  yes,  ///< It returns when the work has finished.
};

}  // namespace sharded
