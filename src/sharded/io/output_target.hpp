#pragma once

#include <cstdint>
#include <filesystem>

namespace sharded::detail {

/// What a path to be written names, once its symbolic links are followed.
struct output_target {
  enum class kind : std::uint8_t { new_file, old_file, device, descriptor };

  kind what;
  std::filesystem::path path;
  int descriptor = -1;
  std::filesystem::perms permissions{};  ///< Of an old file.
};

/// Refuses a directory, and anything that exists and may not be written.
[[nodiscard]] output_target find_output_target(const std::filesystem::path& path);

/// Throws `write_failed` for an `errno` value.
[[noreturn]] void fail_to_write(const std::filesystem::path& path, int cause);

}  // namespace sharded::detail
