#include <sharded/core/fail.hpp>
#include <sharded/io/output_file.hpp>
#include <sharded/io/output_target.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>

namespace sharded {

namespace fs = std::filesystem;
using target_kind = detail::output_target::kind;

class output_file::state {
 public:
  explicit state(const fs::path& path) : path_(path), target_(detail::find_output_target(path)) {}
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
      detail::fail_to_write(path_, ENOMEM);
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
    if (temporary_.empty()) {
      const std::string self = detail::concat("/proc/self/fd/", descriptor_);
      name_temporary([&self](const char* name) {
        return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
      });
    }
    expect(std::rename(temporary_.c_str(), target_.path.c_str()) == 0);
    temporary_.clear();
  }

 private:
  void expect(bool succeeded) const {
    if (!succeeded) {
      detail::fail_to_write(path_, errno);
    }
  }

  /// A file without a name vanishes even if the process is killed. Not every file system has them.
  void open_temporary() {
    constexpr mode_t before_umask = 0666;
    if (access("/proc/self/fd", X_OK) == 0) {
      descriptor_ =
          open(target_.path.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, before_umask);
    }
    if (descriptor_ < 0) {
      descriptor_ = name_temporary([](const char* name) {
        return open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, before_umask);
      });
    }
    if (target_.what == target_kind::old_file) {
      // This fails only where the file system has no permissions to keep.
      fchmod(descriptor_, static_cast<mode_t>(target_.permissions));
    }
  }

  /// Calls `create` with names beside the target until one is free, and returns its result.
  int name_temporary(const std::function<int(const char*)>& create) {
    for (int attempt = 0;; ++attempt) {
      fs::path name =
          target_.path.parent_path() / detail::concat(".sharded-", getpid(), "-", attempt, ".tmp");
      if (const int result = create(name.c_str()); result >= 0) {
        temporary_ = std::move(name);
        return result;
      }
      expect(errno == EEXIST);
    }
  }

  fs::path path_;
  detail::output_target target_;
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
