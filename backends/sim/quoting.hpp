#pragma once

#include <string>
#include <string_view>

namespace sharded::detail::simulated {

/// Any bytes as a JSON string, which is also safe on a terminal: control characters are escaped,
/// and each byte that is not part of valid UTF-8 becomes U+FFFD.
[[nodiscard]] std::string quote(std::string_view text);

}  // namespace sharded::detail::simulated
