#include "console.hpp"

#include "world.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <initializer_list>
#include <iostream>
#include <system_error>

namespace sharded::cli {
namespace {

/// An MPI launcher gives its processes a terminal even when their output ends in a file.
bool is_terminal(std::FILE* stream) {
  return isatty(fileno(stream)) != 0 && environment("TERM") != "dumb" &&
         how_launched() == launch::direct;
}

bool locale_is_utf8() {
  for (const char* variable : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    if (const std::string_view name = environment(variable); !name.empty()) {
      const std::string_view encoding = name.substr(name.find('.') + 1);
      return encoding.starts_with("UTF") || encoding.starts_with("utf");
    }
  }
  return false;
}

bool write_all(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
         std::fflush(stream) == 0;
}

}  // namespace

void print_diagnostic(std::string_view message, std::string_view context) {
  std::cerr << "sharded: " << context << message << '\n';
}

display display_of(std::FILE* stream) {
  display found{.unicode = locale_is_utf8(),
                .color = is_terminal(stream) && environment("NO_COLOR").empty()};
  if (winsize size{}; ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    found.width = size.ws_col;
  }
  return found;
}

void print(std::FILE* stream, std::string_view text) {
  if (!write_all(stream, text)) {
    throw error(error_code::write_failed,
                "cannot write the report: " + std::generic_category().message(errno));
  }
}

progress_line::progress_line() : visible_(world::is_root() && is_terminal(stderr)) {}

void progress_line::show(std::string_view text) const noexcept {
  // The cursor goes back to the margin, so that whatever is printed next starts there.
  if (visible_ && write_all(stderr, "\r\x1B[K") && write_all(stderr, text)) {
    write_all(stderr, "\r");
  }
}

}  // namespace sharded::cli
