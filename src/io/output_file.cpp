#include <sharded/detail/core/checks.hpp>
#include <sharded/io/output_file.hpp>

#include "core/escape.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

namespace sharded {

namespace fs = std::filesystem;

namespace detail {

/// What a path to be written names, once its symbolic links are followed.
// NOLINTNEXTLINE(misc-use-internal-linkage): output_file::state, which is external, holds one.
struct output_target {
  enum class kind : std::uint8_t { new_file, old_file, device, descriptor };

  kind what;
  fs::path path;
  int descriptor = -1;
  fs::perms permissions{};  ///< Of an old file.
};

}  // namespace detail

namespace {

using detail::output_target;
using target_kind = output_target::kind;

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

/// Throws `write_failed` for an `errno` value.
[[noreturn]] void fail_to_write(const fs::path& path, int cause) {
  detail::fail(error_code::write_failed,
               detail::concat("cannot write '", detail::printable(path.native()), "'"),
               std::generic_category().message(cause));
}

/// Refuses a directory, and anything that exists and may not be written.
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

}  // namespace

class output_file::state {
 public:
  explicit state(const fs::path& path) : path_(path), target_(find_output_target(path)) {}
  state(const state&) = delete;
  state& operator=(const state&) = delete;

  ~state() {
    if (stream_ != nullptr) {
      gzclose(stream_);
    }
    if (descriptor_ >= 0) {
      close(descriptor_);
    }
    if (!temporary_.empty()) {
      unlink(temporary_.c_str());
      rmdir(temporary_.parent_path().c_str());
    }
  }

  [[nodiscard]] bool replaces() const {
    return target_.what == target_kind::new_file || target_.what == target_kind::old_file;
  }

  void start() {
    if (replaces()) {
      open_temporary();
    } else if (target_.what == target_kind::descriptor) {
      descriptor_ = fcntl(target_.descriptor, F_DUPFD_CLOEXEC, 0);
    } else {
      descriptor_ = open(target_.path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
    }
    expect(descriptor_ >= 0);
    // zlib closes the descriptor it is given, before the file can be synced and named.
    const int lent = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
    expect(lent >= 0);
    stream_ = gzdopen(lent, path_.extension() == ".gz" ? "w" : "wT");
    if (stream_ == nullptr) {
      close(lent);
      fail_to_write(path_, ENOMEM);
    }
    gzbuffer(stream_, 1U << 16U);
  }

  void write(std::string_view text) {
    expect(gzfwrite(text.data(), 1, text.size(), stream_) == text.size());
  }

  void commit() {
    expect(gzclose(std::exchange(stream_, nullptr)) == Z_OK);
    if (!replaces()) {
      return;
    }
    expect(fsync(descriptor_) == 0);
    expect(std::rename(temporary_.c_str(), target_.path.c_str()) == 0);
  }

 private:
  void expect(bool succeeded) const {
    if (!succeeded) {
      fail_to_write(path_, errno);
    }
  }

  /// In a directory of its own, so that it gets the permissions of any new file. `mkstemp` would
  /// make it private, and a library cannot read the umask without changing it for other threads.
  void open_temporary() {
    std::string directory = target_.path.parent_path() / ".sharded-XXXXXX";
    expect(mkdtemp(directory.data()) != nullptr);
    temporary_ = fs::path(directory) / target_.path.filename();
    descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    expect(descriptor_ >= 0);
    if (target_.what == target_kind::old_file) {
      // This fails only where the file system has no permissions to keep.
      fchmod(descriptor_, static_cast<mode_t>(target_.permissions));
    }
  }

  fs::path path_;
  output_target target_;
  fs::path temporary_;
  int descriptor_ = -1;
  gzFile stream_ = nullptr;
};

output_file::output_file(const fs::path& path) : state_(std::make_unique<state>(path)) {
  state_->start();
}

output_file::output_file(output_file&& other) noexcept = default;
output_file& output_file::operator=(output_file&& other) noexcept = default;
output_file::~output_file() = default;

void output_file::check(const fs::path& path) {
  // Opening a FIFO would wait for its reader, and closing it would send that reader away.
  if (state trial(path); trial.replaces()) {
    trial.start();
  }
}

void output_file::write(std::string_view text) {
  // A failure drops the state, so that a file with a gap in it cannot be committed.
  std::unique_ptr<state> file = release();
  file->write(text);
  state_ = std::move(file);
}

void output_file::commit() {
  release()->commit();
}

std::unique_ptr<output_file::state> output_file::release() {
  if (!state_) {
    detail::fail(error_code::write_failed, "output_file",
                 "the file has been committed, has failed or was moved from; open it again");
  }
  return std::move(state_);
}

}  // namespace sharded
