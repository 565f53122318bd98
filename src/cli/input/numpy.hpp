#pragma once

// NumPy's .npy format, for arrays of real numbers.

#include "archive.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sharded::cli {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// An array as its file stores it. Elements are converted as they are asked for.
class npy_array {
 public:
  /// Reads the header alone, so that a caller can refuse the shape. Messages call the file `name`.
  npy_array(const byte_source& bytes, std::string name);

  /// Reads the rest, which must be the elements and nothing more.
  void read_elements(const byte_source& bytes);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::span<const std::size_t> shape() const { return shape_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes_of_elements() const { return size_ * item_bytes_; }

  /// Element `k` in row-major order. An integer that a double does not hold exactly is refused.
  [[nodiscard]] double real(std::size_t k) const;
  /// Element `k` of an array of integers.
  [[nodiscard]] std::int64_t integer(std::size_t k) const;
  /// The ASCII letters of an array of strings.
  [[nodiscard]] std::string text() const;

 private:
  enum class kind : char {
    boolean = 'b',
    signed_integer = 'i',
    unsigned_integer = 'u',
    floating = 'f',
    bytes = 'S',
    unicode = 'U',
  };

  void parse_type(std::string_view descr);
  void parse_shape(std::string_view tuple);
  [[nodiscard]] std::uint64_t bits(std::size_t k) const;

  std::string name_;
  kind kind_ = kind::floating;
  std::size_t item_bytes_ = 0;
  bool is_big_endian_ = false;
  bool is_column_major_ = false;
  std::vector<std::size_t> shape_;
  std::size_t size_ = 1;
  std::string elements_;
};

/// Writes a row-major block of `n_cols` columns through an `output_file`, or a vector if that is 1.
void write_npy(const std::string& path, std::span<const double> values, std::size_t n_cols);

}  // namespace sharded::cli
