#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace sharded {

/// A file that appears whole or not at all. Text goes to a temporary file beside the target, and
/// `commit` renames it; until then, and after any failure, the target is as it was.
///
/// A symbolic link is followed, a replaced file keeps its permissions, and a name that ends in
/// `.gz` is compressed. Devices, FIFOs and open descriptors such as `/dev/stdout` cannot be
/// replaced, so they are written in place. Every failure is `error_code::write_failed`.
class output_file {
 public:
  /// Blocks on a FIFO until it has a reader.
  explicit output_file(const std::filesystem::path& path);
  output_file(output_file&& other) noexcept;
  output_file& operator=(output_file&& other) noexcept;
  /// Discards what was not committed.
  ~output_file();

  /// Throws if `path` could not be written, and changes nothing: a check to make before long work.
  static void check(const std::filesystem::path& path);

  void write(std::string_view text);

  /// Finishes the file. Nothing more may be written, whether this succeeds or not.
  void commit();

 private:
  class state;

  std::unique_ptr<state> release();

  std::unique_ptr<state> state_;
};

}  // namespace sharded
