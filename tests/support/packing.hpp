#pragma once

// Makes the archives and the NumPy arrays that the command reads. It needs libarchive.

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace sharded::test {

/// Each is a path and its contents. A path that ends in / is a directory.
using archive_members = std::vector<std::pair<std::string, std::string>>;

/// `format` is "raw", "pax" or "zip", and `filter` is empty or a name such as "xz".
inline std::string packed(const std::string& format, const std::string& filter,
                          const archive_members& members) {
  const auto expect = [](bool holds) {
    if (!holds) {
      throw std::runtime_error("libarchive could not write the archive");
    }
  };
  std::string bytes;
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  archive* const out = writer.get();
  expect(archive_write_set_format_by_name(out, format.c_str()) == ARCHIVE_OK);
  expect(filter.empty() || archive_write_add_filter_by_name(out, filter.c_str()) == ARCHIVE_OK);
  archive_write_set_bytes_in_last_block(out, 1);
  const auto append = [](archive*, void* to, const void* block, std::size_t size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(block), size);
    return static_cast<la_ssize_t>(size);
  };
  expect(archive_write_open(out, &bytes, nullptr, append, nullptr) == ARCHIVE_OK);
  for (const auto& [path, contents] : members) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), path.c_str());
    archive_entry_set_filetype(entry.get(), path.ends_with('/') ? AE_IFDIR : AE_IFREG);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(contents.size()));
    expect(archive_write_header(out, entry.get()) == ARCHIVE_OK);
    expect(contents.empty() || archive_write_data(out, contents.data(), contents.size()) > 0);
  }
  expect(archive_write_close(out) == ARCHIVE_OK);
  return bytes;
}

inline std::string compressed(const std::string& filter, const std::string& contents) {
  return packed("raw", filter, {{"data", contents}});
}

/// An .npy file. `shape` is what stands between the tuple's parentheses.
template <class T>
std::string npy(const std::string& descr, const std::string& shape, const std::vector<T>& elements,
                const std::string& fortran_order = "False") {
  const std::string header = "{'descr': '" + descr + "', 'fortran_order': " + fortran_order +
                             ", 'shape': (" + shape + "), }\n";
  std::string bytes =
      std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header;
  for (const T& element : elements) {
    const auto* const first = reinterpret_cast<const char*>(&element);
    bytes.append(first, sizeof(T));
    if (descr.starts_with('>')) {
      std::reverse(bytes.end() - sizeof(T), bytes.end());
    }
  }
  return bytes;
}

}  // namespace sharded::test
