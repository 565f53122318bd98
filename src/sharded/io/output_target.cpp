#include <sharded/core/escape.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/io/output_target.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <system_error>

namespace sharded::detail {
namespace {

namespace fs = std::filesystem;

/// N, for /dev/fd/N under any name. Following that link would replace the file that a shell has
/// redirected the descriptor to, and opening it would write over what is already there.
std::optional<int> descriptor_named(const fs::path& path) {
  std::error_code ignored;
  const std::string name = path.filename();
  const char* const end = std::to_address(name.end());
  int number = 0;
  const auto [stop, status] = std::from_chars(name.data(), end, number);
  if (status != std::errc{} || stop != end ||
      !fs::equivalent(path.parent_path(), "/proc/self/fd", ignored)) {
    return std::nullopt;
  }
  return number;
}

}  // namespace

void fail_to_write(const fs::path& path, int cause) {
  fail(error_code::write_failed, concat("cannot write '", printable(path.native()), "'"),
       std::generic_category().message(cause));
}

output_target find_output_target(const fs::path& path) {
  using enum output_target::kind;
  std::error_code failure;
  const fs::file_status status = fs::status(path, failure);
  if (path.empty() || (failure && failure != std::errc::no_such_file_or_directory)) {
    fail_to_write(path, failure.value());
  }
  if (fs::is_directory(status) || !path.has_filename()) {
    fail_to_write(path, EISDIR);
  }
  // A loop of links has failed above.
  fs::path end = fs::absolute(path, failure);
  for (; fs::is_symlink(end, failure); end = end.parent_path() / fs::read_symlink(end, failure)) {
    if (const std::optional<int> number = descriptor_named(end)) {
      if ((fcntl(*number, F_GETFL) & O_ACCMODE) == O_RDONLY) {
        fail_to_write(path, EBADF);
      }
      return {.what = descriptor, .path = end, .descriptor = *number};
    }
  }
  if (!fs::exists(status)) {
    return {.what = new_file, .path = end};
  }
  if (access(path.c_str(), W_OK) != 0) {
    fail_to_write(path, errno);
  }
  if (!fs::is_regular_file(status)) {
    return {.what = device, .path = path};
  }
  return {.what = old_file, .path = end, .permissions = status.permissions() & fs::perms::all};
}

}  // namespace sharded::detail
