#include "terminal.hpp"

#include <sharded/core/error.hpp>

#include "launcher.hpp"
#include "settings.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <initializer_list>
#include <optional>
#include <system_error>

namespace sharded::cli {
namespace {

/// Nothing for what is not a terminal, and 0 for one that has no width.
std::optional<std::size_t> terminal_width(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? std::optional<std::size_t>(size.ws_col)
                                                   : std::nullopt;
}

/// Of the terminal that shows the stream in the end. A launcher relays it through a pipe, or
/// through a terminal of no width, wherever its own stream goes.
std::optional<std::size_t> shown_width(std::FILE* stream) {
  const int own = fileno(stream);
  std::optional<std::size_t> width = terminal_width(own);
  if (how_launched() == launch::direct || width.value_or(0) > 0) {
    return width;
  }
  const std::string path = launcher_stream(own);
  struct stat file{};
  const bool relayed = width || (fstat(own, &file) == 0 && S_ISFIFO(file.st_mode));
  if (!relayed || stat(path.c_str(), &file) != 0 || !S_ISCHR(file.st_mode)) {
    return std::nullopt;
  }
  const int theirs = open(path.c_str(), O_WRONLY | O_NOCTTY | O_NONBLOCK);
  if (theirs < 0) {
    return std::nullopt;
  }
  width = terminal_width(theirs);
  close(theirs);
  return width.value_or(0) > 0 ? width : std::nullopt;
}

bool is_terminal(std::FILE* stream) {
  return shown_width(stream) && environment("TERM") != "dumb";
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

display display_of(std::FILE* stream) {
  display found{.unicode = locale_is_utf8(),
                .color = is_terminal(stream) && environment("NO_COLOR").empty()};
  if (const std::size_t width = shown_width(stream).value_or(0); width > 0) {
    found.width = width;
  }
  return found;
}

void print(std::FILE* stream, std::string_view text) {
  if (!write_all(stream, text)) {
    throw error(error_code::write_failed,
                "cannot write the report: " + std::generic_category().message(errno));
  }
}

progress_line::progress_line(std::size_t rank) : visible_(rank == 0 && is_terminal(stderr)) {}

void progress_line::show(std::string_view text) const noexcept {
  // The cursor goes back to the margin, so that whatever is printed next starts there.
  if (visible_ && write_all(stderr, "\r\x1B[K") && write_all(stderr, text)) {
    write_all(stderr, "\r");
  }
}

}  // namespace sharded::cli
