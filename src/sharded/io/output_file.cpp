#include <sharded/core/fail.hpp>
#include <sharded/io/output_file.hpp>
#include <sharded/io/output_target.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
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
    expect(std::rename(temporary_.c_str(), target_.path.c_str()) == 0);
  }

 private:
  void expect(bool succeeded) const {
    if (!succeeded) {
      detail::fail_to_write(path_, errno);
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
