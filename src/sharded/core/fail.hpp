#pragma once

#include <sharded/core/error.hpp>

#include <locale>
#include <sstream>
#include <string>
#include <string_view>

namespace sharded::detail {

/// The parts, streamed one after another whatever the global locale is.
template <class... Parts>
[[nodiscard]] std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// Throws `error` with the message "call: parts".
template <class... Parts>
[[noreturn]] void fail(error_code code, std::string_view call, const Parts&... parts) {
  throw error(code, concat(call, ": ", parts...));
}

/// Throws `error_code::invalid_argument`.
template <class... Parts>
[[noreturn]] void refuse(std::string_view call, const Parts&... parts) {
  fail(error_code::invalid_argument, call, parts...);
}

}  // namespace sharded::detail
