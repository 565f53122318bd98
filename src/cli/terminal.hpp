#pragma once

#include <cstddef>
#include <cstdio>
#include <string_view>

namespace sharded::cli {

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
