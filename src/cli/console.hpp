#pragma once

#include <sharded/core/error.hpp>

#include <fmt/core.h>

#include <cstddef>
#include <cstdio>
#include <string_view>
#include <utility>

// How the command speaks to its user: usage errors, diagnostics, reports and the progress line.
namespace sharded::cli {

/// Ends the command with status 2.
template <class... Values>
[[noreturn]] void bad_usage(fmt::format_string<Values...> format, Values&&... values) {
  throw error(error_code::invalid_argument, fmt::format(format, std::forward<Values>(values)...));
}

/// Writes one line to standard error: the command's name, `context` and the message.
void print_diagnostic(std::string_view message, std::string_view context = "");

/// What a stream can show.
struct display {
  std::size_t width = 80;
  bool unicode = false;
  bool color = false;
};

[[nodiscard]] display display_of(std::FILE* stream);

/// Writes and flushes. Throws `write_failed`.
void print(std::FILE* stream, std::string_view text);

/// One line on standard error that says what is going on, if that is a terminal.
class progress_line {
 public:
  /// Of several processes, only rank 0 shows it.
  progress_line();
  progress_line(const progress_line&) = delete;
  progress_line& operator=(const progress_line&) = delete;
  ~progress_line() { show(""); }

  /// Replaces the line; empty text erases it.
  void show(std::string_view text) const noexcept;

 private:
  bool visible_;
};

}  // namespace sharded::cli
