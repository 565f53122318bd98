#pragma once

#include "request.hpp"
#include "status.hpp"

#include <cstddef>
#include <string>
#include <variant>

namespace sharded::cli {

/// The text that --help, --version or a line with no arguments is answered with.
struct reply {
  std::string text;
  exit_status status = done;

  void print() const;
};

/// Throws on bad usage. With several processes, --split cuts between them and not between places.
[[nodiscard]] std::variant<request, reply> parse_arguments(int argc, const char* const* argv,
                                                           std::size_t processes = 1);

}  // namespace sharded::cli
