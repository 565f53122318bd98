#include "archive.hpp"

#include <sharded/core/host_memory.hpp>

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <new>
#include <system_error>

namespace sharded::cli {
namespace {

constexpr std::string_view download_again = "copy or download the file again";

void discard_rest(const byte_source& source) {
  for (std::vector<char> block(bytes_per_read); source(block) != 0;) {
  }
}

}  // namespace

std::size_t read_fully(const byte_source& source, std::span<char> buffer) {
  std::size_t size = 0;
  for (std::size_t got = 1; got != 0 && size < buffer.size(); size += got) {
    got = source(buffer.subspan(size));
  }
  return size;
}

std::string read_rest(const byte_source& source, std::string_view name) {
  const std::size_t most = host_memory_limit() / 3;  // A string that grows is held three times.
  std::string bytes;
  std::vector<char> block(bytes_per_read);
  while (const std::size_t got = source(block)) {
    if (bytes.size() + got > most) {
      throw error(error_code::too_large,
                  fmt::format("{:?} is too large: it takes over a third of the memory", name));
    }
    bytes.append(block.data(), got);
  }
  return bytes;
}

archive_reader::archive_reader(std::string name, byte_source packed, job what)
    : name_(std::move(name)),
      packed_(std::move(packed)),
      reader_(archive_read_new(), archive_read_free) {
  archive* const reader = reader_.get();
  if (reader == nullptr) {
    throw std::bad_alloc();
  }
  if (what == job::decompress) {
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_zstd(reader);
  } else {
    archive_read_support_format_tar(reader);
    archive_read_support_format_zip_streamable(reader);
  }
  archive_read_support_format_empty(reader);
  archive_read_support_format_raw(reader);
  const auto next_block = [](archive*, void* context, const void** block) -> la_ssize_t {
    archive_reader& self = *static_cast<archive_reader*>(context);
    *block = self.block_.data();
    try {
      return static_cast<la_ssize_t>(self.packed_(self.block_));
    } catch (...) {
      self.source_failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  if (archive_read_open(reader, this, nullptr, next_block, nullptr) != ARCHIVE_OK) {
    fail();
  }
}

std::optional<archive_reader::member> archive_reader::next() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(reader_.get(), &entry);
  // A warning is about a name that this locale cannot spell, which does no harm.
  if (source_failure_ || (status < ARCHIVE_OK && status != ARCHIVE_WARN)) {
    fail();
  }
  if (status == ARCHIVE_EOF) {
    return std::nullopt;
  }
  const char* const path = archive_entry_pathname(entry);
  return member{.path = path != nullptr ? path : "",
                .is_file = archive_entry_filetype(entry) == AE_IFREG};
}

std::size_t archive_reader::read(std::span<char> buffer) {
  const la_ssize_t got = archive_read_data(reader_.get(), buffer.data(), buffer.size());
  if (got < 0 || source_failure_) {
    fail();
  }
  return static_cast<std::size_t>(got);
}

bool archive_reader::is_archive() const {
  const int format = archive_format(reader_.get());
  return format != ARCHIVE_FORMAT_RAW && format != ARCHIVE_FORMAT_EMPTY;
}

void archive_reader::fail() const {
  if (source_failure_) {
    std::rethrow_exception(source_failure_);
  }
  if (archive_read_has_encrypted_entries(reader_.get()) > 0) {
    bad_file(name_, "the archive is encrypted; unpack it with its password first");
  }
  const char* const cause = archive_error_string(reader_.get());
  bad_file(name_, "the archive or its compressed data is truncated or damaged ({:?}); {}",
           cause != nullptr ? cause : "", download_again);
}

input_file::input_file(const std::string& path) : name_(path == "-" ? "standard input" : path) {
  decompressed_ = decompressed(stored_bytes(path));
  members_ = std::make_unique<archive_reader>(name_, decompressed_, archive_reader::job::list);
}

/// libarchive does not verify the checksum of gzip, so the file passes through zlib first, which
/// hands on any other unchanged.
byte_source input_file::stored_bytes(const std::string& path) {
  const std::filesystem::path on_disk = path == "-" ? "/dev/stdin" : path;
  std::error_code no_size;
  if (std::filesystem::is_directory(on_disk, no_size)) {
    bad_file(name_, "this is a directory; name a file inside it");
  }
  const auto size = static_cast<double>(std::filesystem::file_size(on_disk, no_size));
  file_bytes_ = no_size ? 0 : size;
  gzFile opened = path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe");
  if (opened == nullptr) {
    bad_file(name_, "cannot open it: {}", std::generic_category().message(errno));
  }
  gzbuffer(opened, bytes_per_read / 2);
  return [this, file = std::shared_ptr<gzFile_s>(opened, gzclose),
          plain_bytes = 0.0](std::span<char> buffer) mutable {
    const int got = gzread(file.get(), buffer.data(), static_cast<unsigned>(buffer.size()));
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) {
      bad_file(name_, "reading failed: {}", std::generic_category().message(errno));
    }
    if (status != Z_OK) {
      bad_file(name_, "the gzip data is {}; {}", status == Z_BUF_ERROR ? "truncated" : "damaged",
               download_again);
    }
    plain_bytes += gzdirect(file.get()) != 0 ? got : 0;
    file_bytes_ = std::max(file_bytes_, plain_bytes);
    return static_cast<std::size_t>(got);
  };
}

byte_source input_file::decompressed(byte_source packed) {
  auto reader =
      std::make_shared<archive_reader>(name_, std::move(packed), archive_reader::job::decompress);
  const auto given = std::make_shared<double>(0);
  return [this, reader, given, is_empty = !reader->next()](std::span<char> buffer) {
    const std::size_t got = is_empty ? 0 : reader->read(buffer);
    check_size(*given += static_cast<double>(got));
    return got;
  };
}

void input_file::expect_values(double count) {
  constexpr double bytes_per_value = 64;
  value_bytes_ += count * bytes_per_value;
}

void input_file::check_size(double expanded) const {
  constexpr double mebibyte = 0x1p20;
  const double limit = (128 * mebibyte) + (100 * file_bytes_) + value_bytes_;
  if (expanded > limit) {
    throw error(error_code::too_large,
                fmt::format("{:?} expands to more than {:.0f} MiB, which is past the limit for a "
                            "file of its size and contents; if it is sound, unpack it first",
                            name_, limit / mebibyte));
  }
}

std::size_t input_file::read_member(std::span<char> buffer) {
  const std::size_t got = members_->read(buffer);
  check_size(member_bytes_ += static_cast<double>(got));
  return got;
}

std::optional<std::string> input_file::next_member() {
  // libarchive would skip the rest with no limit, and with no look at its checksum.
  const auto finish_member = [this] {
    discard_rest([this](std::span<char> buffer) { return read_member(buffer); });
  };
  if (std::exchange(in_member_, false)) {
    finish_member();
  }
  while (std::optional<archive_reader::member> member = members_->next()) {
    if (member->is_file) {
      in_member_ = true;
      return std::move(member->path);
    }
    finish_member();
  }
  discard_rest(decompressed_);
  return std::nullopt;
}

byte_source input_file::contents() {
  if (!in_member_) {
    return [](std::span<char>) { return std::size_t{0}; };
  }
  const byte_source stored = [this](std::span<char> buffer) { return read_member(buffer); };
  return is_archive() ? decompressed(stored) : stored;
}

}  // namespace sharded::cli
