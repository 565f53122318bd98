#pragma once

// Any bytes as text that is safe in a message and on a terminal.

#include <string>
#include <string_view>

namespace sharded::detail {

/// `text` with control characters, and bytes that are not UTF-8, spelled as `\xNN`.
[[nodiscard]] std::string printable(std::string_view text);

/// The start of a piece of input in quotes, with every byte outside ASCII spelled out too: a
/// no-break space or a typographic minus would otherwise look like what it should have been.
[[nodiscard]] std::string quote(std::string_view token);

/// `text` as a JSON string, in which a byte that is not UTF-8 becomes U+FFFD.
[[nodiscard]] std::string json_string(std::string_view text);

}  // namespace sharded::detail
