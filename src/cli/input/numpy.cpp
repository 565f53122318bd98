#include "numpy.hpp"

#include <sharded/core/host_memory.hpp>
#include <sharded/io/output_file.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>

namespace sharded::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

std::uint64_t little_endian(std::string_view bytes) {
  std::array<char, sizeof(std::uint64_t)> padded{};
  std::ranges::copy(bytes, padded.begin());
  return std::bit_cast<std::uint64_t>(padded);
}

std::optional<std::size_t> whole_number(std::string_view digits) {
  std::size_t value = 0;
  const char* const end = std::to_address(digits.end());
  const auto [stop, status] = std::from_chars(std::to_address(digits.begin()), end, value);
  return status == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

/// The header is a Python dictionary. This returns its text without blanks and quotes.
std::string read_header(const byte_source& bytes, const std::string& name) {
  const auto take = [&](std::size_t count) {
    std::string text(count, '\0');
    if (read_fully(bytes, text) != count) {
      bad_file(name, "the NumPy file is truncated: it ends in its header");
    }
    return text;
  };
  if (take(npy_magic.size()) != npy_magic) {
    bad_file(name, "this is not a NumPy array");
  }
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3) {
    bad_file(name, "version {} of NumPy's format is unknown", version);
  }
  const std::size_t length = little_endian(take(version == 1 ? 2 : 4));
  if (length > bytes_per_read) {
    bad_file(name, "the NumPy header is damaged: it claims to be {} bytes long", length);
  }
  std::string header = take(length);
  std::erase_if(header, [](char c) { return c == ' ' || c == '\'' || c == '"'; });
  return header;
}

double from_half_precision(std::uint64_t bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 0x1FU);
  const auto fraction = static_cast<double>(bits & 0x3FFU);
  double size = std::ldexp(fraction + (exponent == 0 ? 0 : 1024), std::max(exponent, 1) - 25);
  if (exponent == 0x1F) {
    size = fraction == 0 ? std::numeric_limits<double>::infinity()
                         : std::numeric_limits<double>::quiet_NaN();
  }
  return (bits & 0x8000U) != 0 ? -size : size;
}

}  // namespace

npy_array::npy_array(const byte_source& bytes, std::string name) : name_(std::move(name)) {
  const std::string header = read_header(bytes, name_);
  const auto value_after = [&](std::string_view key, std::string_view ends) {
    const std::size_t found = header.find(key);
    if (found == std::string::npos) {
      bad_file(name_, "the NumPy header is damaged: it lacks {:?}", key);
    }
    const std::string_view rest = std::string_view(header).substr(found + key.size());
    return rest.substr(0, rest.find_first_of(ends));
  };
  parse_type(value_after("descr:", ",}"));
  const std::string_view order = value_after("fortran_order:", ",}");
  if (order != "True" && order != "False") {
    bad_file(name_, "the NumPy header is damaged: its fortran_order is {:?}", order);
  }
  is_column_major_ = order == "True";
  parse_shape(value_after("shape:(", ")"));
}

void npy_array::parse_type(std::string_view descr) {
  if (descr.starts_with('[')) {
    bad_file(name_, "the array has named fields; save the field that holds the numbers");
  }
  const char letter = descr.size() > 1 && descr.find_first_of("<>|=") == 0 ? descr[1] : '?';
  if (letter == 'O') {
    bad_file(name_,
             "the array holds pickled Python objects, which are never loaded; save a "
             "sparse matrix with scipy.sparse.save_npz, and numbers as an array of floats");
  }
  if (letter == 'c') {
    bad_file(name_, "complex values are not supported; save the real and imaginary parts apart");
  }
  const std::size_t count = letter == '?' ? 0 : whole_number(descr.substr(2)).value_or(0);
  const bool is_string = (letter == 'S' || letter == 'U') && count > 0 && count < bytes_per_read;
  const bool is_number = std::string_view("biuf").find(letter) != std::string_view::npos &&
                         std::has_single_bit(count) && count <= 8 && (letter != 'f' || count > 1);
  if (!is_string && !is_number) {
    bad_file(name_, "the array's type {:?} is not supported; save it after astype(float)", descr);
  }
  kind_ = static_cast<kind>(letter);
  item_bytes_ = count * (kind_ == kind::unicode ? 4 : 1);
  is_big_endian_ = descr[0] == '>';
}

void npy_array::parse_shape(std::string_view tuple) {
  auto bytes = static_cast<double>(item_bytes_);
  while (!tuple.empty()) {
    const std::string_view item = tuple.substr(0, tuple.find(','));
    // Python 2 wrote 3L.
    const std::optional<std::size_t> extent = whole_number(item.substr(0, item.find('L')));
    if (!extent) {
      bad_file(name_, "the NumPy header is damaged: its shape has {:?}", item);
    }
    shape_.push_back(*extent);
    size_ *= *extent;
    bytes *= static_cast<double>(std::max<std::size_t>(*extent, 1));
    tuple.remove_prefix(std::min(item.size() + 1, tuple.size()));
  }
  if (const auto limit = static_cast<double>(host_memory_limit()); bytes > limit) {
    throw error(error_code::too_large,
                fmt::format("{:?}: the array is too large: it needs {:.1f} GiB of memory, and "
                            "{:.1f} GiB may be used",
                            name_, bytes * 0x1p-30, limit * 0x1p-30));
  }
}

void npy_array::read_elements(const byte_source& bytes) {
  const std::size_t declared = bytes_of_elements();
  std::vector<char> block(bytes_per_read);
  while (const std::size_t got = bytes(block)) {
    if (elements_.size() + got > declared) {
      bad_file(name_, "more follows the array's {} elements; save one array in a file", size_);
    }
    // Memory grows as bytes arrive, in steps so long that little is ever copied.
    if (const std::size_t size = elements_.size() + got; size > elements_.capacity()) {
      elements_.reserve(std::min(declared, 256 * size));
    }
    elements_.append(block.data(), got);
  }
  if (elements_.size() < declared) {
    bad_file(name_, "the NumPy file is truncated: it ends after {} of its {} elements",
             elements_.size() / item_bytes_, size_);
  }
}

std::uint64_t npy_array::bits(std::size_t k) const {
  if (kind_ == kind::bytes || kind_ == kind::unicode) {
    bad_file(name_, "the array holds text, not numbers; save it after astype(float)");
  }
  if (is_column_major_) {
    std::size_t stored = 0;
    for (std::size_t axis = shape_.size(); axis-- > 0; k /= shape_[axis]) {
      stored = (stored * shape_[axis]) + (k % shape_[axis]);
    }
    k = stored;
  }
  std::string item = elements_.substr(k * item_bytes_, item_bytes_);
  if (is_big_endian_) {
    std::ranges::reverse(item);
  }
  return little_endian(item);
}

std::int64_t npy_array::integer(std::size_t k) const {
  if (kind_ == kind::floating) {
    bad_file(name_, "the array holds floating-point numbers where integers are needed");
  }
  const std::uint64_t stored = bits(k);
  if (kind_ == kind::signed_integer) {
    const std::size_t unused = 64 - (8 * item_bytes_);
    return static_cast<std::int64_t>(stored << unused) >> unused;
  }
  if (!std::in_range<std::int64_t>(stored)) {
    bad_file(name_, "the integer {} is too large; save the array after astype(float)", stored);
  }
  return static_cast<std::int64_t>(stored);
}

double npy_array::real(std::size_t k) const {
  if (kind_ != kind::floating) {
    const std::int64_t whole = integer(k);
    const auto value = static_cast<double>(whole);
    if (value >= 0x1p63 || static_cast<std::int64_t>(value) != whole) {
      bad_file(name_,
               "a double does not hold the integer {} exactly; save the array after "
               "astype(float) to have it rounded",
               whole);
    }
    return value;
  }
  if (item_bytes_ == sizeof(double)) {
    return std::bit_cast<double>(bits(k));
  }
  return item_bytes_ == sizeof(float)
             ? static_cast<double>(std::bit_cast<float>(static_cast<std::uint32_t>(bits(k))))
             : from_half_precision(bits(k));
}

std::string npy_array::text() const {
  std::string letters = elements_.substr(0, 64);
  std::erase(letters, '\0');
  return letters;
}

void write_npy(const std::string& path, std::span<const double> values, std::size_t n_cols) {
  std::string header =
      fmt::format("{{'descr': '<f8', 'fortran_order': False, 'shape': ({},{}), }}",
                  values.size() / n_cols, n_cols == 1 ? "" : fmt::format(" {}", n_cols));
  // With the ten bytes before it and its newline, the header ends at byte 128.
  header.resize(117, ' ');
  output_file out(path);
  out.write(fmt::format("{}{:c}{:c}{:c}{:c}{}\n", npy_magic, 1, 0, header.size() + 1, 0, header));
  for (const double value : values) {
    // The sign of a NaN differs between processors.
    const auto bytes = std::bit_cast<std::array<char, sizeof(double)>>(
        std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value);
    out.write({bytes.data(), bytes.size()});
  }
  out.commit();
}

}  // namespace sharded::cli
