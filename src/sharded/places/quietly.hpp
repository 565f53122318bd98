#pragma once

#include <concepts>
#include <exception>

namespace sharded::detail {

/// Runs clean-up where nothing may be thrown, and returns what it would have thrown.
template <std::invocable Action>
std::exception_ptr quietly(const Action& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace sharded::detail
