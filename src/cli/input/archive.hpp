#pragma once

// From a path to the bytes inside it, through zlib and libarchive. Nothing is written to disk.

#include <sharded/core/error.hpp>

#include <fmt/core.h>

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct archive;

namespace sharded::cli {

/// Fills the start of a buffer and returns how many bytes it gave, which is zero only at the end.
using byte_source = std::function<std::size_t(std::span<char>)>;

inline constexpr std::size_t bytes_per_read = std::size_t{1} << 16U;

template <class... Values>
[[noreturn]] void bad_file(std::string_view name, fmt::format_string<Values...> cause,
                           Values&&... values) {
  throw error(error_code::bad_input,
              fmt::format("{:?}: {}", name, fmt::format(cause, std::forward<Values>(values)...)));
}

/// Fills `buffer`, or as much of it as there are bytes for, and returns their number.
[[nodiscard]] std::size_t read_fully(const byte_source& source, std::span<char> buffer);

/// All that is left. Throws `too_large` if that does not fit in memory.
[[nodiscard]] std::string read_rest(const byte_source& source, std::string_view name);

/// A libarchive reader of the bytes of another source.
class archive_reader {
 public:
  /// Undoes any compression, or else lists the members of a tar or zip archive. Bytes that have no
  /// such form are given unchanged, as one member.
  enum class job : bool { decompress, list };

  archive_reader(std::string name, byte_source packed, job what);

  struct member {
    std::string path;
    bool is_file = true;
  };

  /// Moves to the next member, if there is one.
  [[nodiscard]] std::optional<member> next();
  /// Reads the current member as a `byte_source` does.
  [[nodiscard]] std::size_t read(std::span<char> buffer);
  /// Known after the first `next`.
  [[nodiscard]] bool is_archive() const;

 private:
  [[noreturn]] void fail() const;

  std::string name_;
  byte_source packed_;
  std::vector<char> block_ = std::vector<char>(bytes_per_read);
  std::exception_ptr source_failure_;  ///< It cannot pass through libarchive's frames.
  std::unique_ptr<archive, int (*)(archive*)> reader_;
};

/// A file, or standard input for "-", that is refused once it expands past its limit.
class input_file {
 public:
  explicit input_file(const std::string& path);
  input_file(const input_file&) = delete;
  input_file& operator=(const input_file&) = delete;
  ~input_file() = default;

  /// For messages.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Raises the limit by the most that so many values take as text.
  void expect_values(double count);

  /// Moves to the next regular file of an archive and returns its path. Any other file is its own
  /// only member. At the end, every checksum has been verified.
  [[nodiscard]] std::optional<std::string> next_member();
  /// Known after the first `next_member`.
  [[nodiscard]] bool is_archive() const { return members_->is_archive(); }
  /// The current member, decompressed. It is valid until `next_member`.
  [[nodiscard]] byte_source contents();

 private:
  [[nodiscard]] byte_source stored_bytes(const std::string& path);
  [[nodiscard]] byte_source decompressed(byte_source packed);
  [[nodiscard]] std::size_t read_member(std::span<char> buffer);
  void check_size(double expanded) const;

  std::string name_;
  double file_bytes_ = 0;  ///< Of a pipe, those that have been read and were not gzip.
  double value_bytes_ = 0;
  double member_bytes_ = 0;
  byte_source decompressed_;
  std::unique_ptr<archive_reader> members_;
  bool in_member_ = false;
};

}  // namespace sharded::cli
