// The libFuzzer target for the readers of the library and of the command. A check that fails, and
// any exception but `sharded::error`, ends the program.

#include "io/reader.hpp"

#include <sharded/core/error.hpp>
#include <sharded/io/matrix_market.hpp>

#include "cli/input/files.hpp"
#include "tests/fuzz/transport.hpp"
#include "tests/support/packing.hpp"
#include "tests/support/scratch.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <istream>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace sharded::fuzz {
namespace {

void expect(bool holds, const char* claim) {
  if (!holds) {
    throw std::logic_error(std::string("it is false that ") + claim);
  }
}

/// A few bytes can declare gigabytes, which is valid.
void refuse_large(const declared_size& size) {
  constexpr std::size_t most = 5000;
  const auto [rows, cols] = size.shape;
  if (rows > most || size.entries > most || (rows == 1 && cols > most)) {
    throw error(error_code::too_large, "input, line 0: more than the fuzzer allows");
  }
}

template <class Value>
struct outcome {
  std::optional<Value> value{};
  std::string refusal{};
};

template <class Read>
auto outcome_of(std::streambuf& bytes, const Read& read) {
  std::istream in(&bytes);
  const read_options options{.on_size = refuse_large};
  outcome<decltype(read(in, options))> result;
  try {
    result.value = read(in, options);
  } catch (const error& failure) {
    result.refusal = failure.what();
    expect(failure.code() == error_code::bad_input || failure.code() == error_code::too_large,
           "a refusal blames the input");
    expect(result.refusal.find("input, line ") != std::string::npos, "a refusal names its line");
    expect(std::ranges::all_of(result.refusal, [](char c) { return c >= ' ' && c <= '~'; }),
           "a refusal is printable");
  }
  return result;
}

template <sparse_value T>
outcome<host_csr<T>> matrix_in(std::streambuf& bytes, const detail::read_plan& plan) {
  return outcome_of(bytes, [&plan](std::istream& in, const read_options& options) {
    return detail::read_matrix<T>(in, "input", options, plan);
  });
}

template <sparse_value T>
outcome<host_csr<T>> matrix_in(const std::string& bytes) {
  std::stringbuf whole(bytes);
  return matrix_in<T>(whole, {});
}

template <sparse_value T>
outcome<std::vector<T>> vector_in(const std::string& bytes) {
  std::stringbuf whole(bytes);
  return outcome_of(whole, [](std::istream& in, const read_options& options) {
    return read_vector<T>(in, "input", options);
  });
}

template <sparse_value T>
bool same(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(a, b, [](T x, T y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  });
}

template <sparse_value T>
bool same(const host_csr<T>& a, const host_csr<T>& b) {
  return a.rows == b.rows && a.cols == b.cols && a.offsets == b.offsets && a.colinds == b.colinds &&
         same(a.values, b.values);
}

template <class Value>
bool same(const std::optional<Value>& a, const std::optional<Value>& b) {
  return a && b ? same(*a, *b) : !a && !b;
}

template <class Value>
bool same(const outcome<Value>& a, const outcome<Value>& b) {
  return a.refusal == b.refusal && same(a.value, b.value);
}

template <sparse_value T>
void check_form(const host_csr<T>& matrix) {
  expect(matrix.offsets.size() == matrix.rows + 1 && matrix.offsets.front() == 0 &&
             std::ranges::is_sorted(matrix.offsets) &&
             std::cmp_equal(matrix.offsets.back(), matrix.nnz()) &&
             matrix.colinds.size() == matrix.nnz(),
         "the offsets divide the entries into rows");
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    std::int32_t before = -1;
    for (const std::int32_t col : std::span(matrix.colinds.begin() + matrix.offsets[row],
                                            matrix.colinds.begin() + matrix.offsets[row + 1])) {
      expect(col > before && std::cmp_less(col, matrix.cols), "columns ascend inside the matrix");
      before = col;
    }
  }
}

/// Of a matrix with one row or one column.
template <sparse_value T>
std::vector<T> as_vector(const host_csr<T>& matrix) {
  std::vector<T> dense(matrix.rows * matrix.cols);
  std::size_t k = 0;
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    for (; std::cmp_less(k, matrix.offsets[row + 1]); ++k) {
      dense.at(row + static_cast<std::size_t>(matrix.colinds[k])) = matrix.values[k];
    }
  }
  return dense;
}

template <sparse_value T>
void check_blocks(const std::string& bytes, const outcome<host_csr<T>>& whole) {
  // The first 512 bytes are always read at once, so blanks take their place.
  const std::string text = bytes.starts_with('%') ? std::string(512, ' ') + bytes : bytes;
  const auto read_by = [&](const detail::read_plan& plan) {
    trickle slowly(text, 1 + (std::ssize(bytes) % 31));
    return matrix_in<T>(slowly, plan);
  };
  const outcome<host_csr<T>> alone = read_by({.threads = 1});
  // Of two faults, the one that is named may depend on the sizes of the reads.
  expect(same(alone.value, whole.value), "short reads give the same matrix");
  expect(same(alone, read_by({.threads = 3, .block_bytes = 1})),
         "small blocks on several threads give what one block does");
}

template <sparse_value T>
void check_vector(const std::string& bytes, const outcome<host_csr<T>>& matrix) {
  const outcome<std::vector<T>> vector = vector_in<T>(bytes);
  if (matrix.value && (matrix.value->rows == 1 || matrix.value->cols == 1)) {
    expect(vector.value && same(*vector.value, as_vector(*matrix.value)),
           "both readers find the same in one row or column");
  }
  if (vector.value) {
    std::istringstream in(
        written_by([&](const auto& to) { write_matrix_market(to, *vector.value); }));
    expect(same(read_vector<T>(in, "written"), *vector.value), "a vector reads back");
  }
}

template <sparse_value T>
void check_written(const host_csr<T>& matrix) {
  std::istringstream in(written_by([&](const auto& to) { write_matrix_market(to, matrix); }));
  expect(same(read_matrix_market<T>(in, "written"), matrix), "a matrix reads back");
}

void check_table(const std::string& bytes) {
  std::stringbuf whole(bytes);
  const auto block = outcome_of(whole, [&](std::istream& in, read_options options) {
    options.expected_length = 1 + (bytes.size() % 4);
    return read_vectors<double>(in, "input", options);
  });
  for (const std::vector<double>& vector :
       block.value.value_or(std::vector<std::vector<double>>())) {
    expect(vector.size() == block.value->front().size(), "the vectors of a block have one length");
  }
}

/// A changed byte would only fail a zip's checksum. So the input holds the members in the open:
/// each starts with two @ signs, its name and a newline.
std::string zip_of(std::string_view bytes) {
  test::archive_members members;
  while (!bytes.empty()) {
    const std::string_view member = bytes.substr(2, bytes.find("@@", 2) - 2);
    const std::size_t name_end =
        std::min(member.find_first_of(std::string_view("\n\0/", 3)), member.size());
    if (name_end != 0 && name_end != member.size()) {
      members.emplace_back(member.substr(0, name_end), member.substr(name_end + 1));
    }
    bytes.remove_prefix(member.size() + 2);
  }
  return test::packed("zip", "", members);
}

void check_command(const std::string& bytes) {
  static const test::scratch_directory folder;
  folder.put("input", bytes.starts_with("@@") ? zip_of(bytes) : bytes);
  const auto refuse_any_large = [](const declared_size& size) {
    refuse_large(size);
    refuse_large(
        {.shape = {size.shape.cols, 1}, .entries = size.shape.rows * size.shape.cols / 100});
  };
  const read_options options{.on_size = refuse_any_large,
                             .on_progress = [](std::size_t, std::size_t) {},
                             .expected_length = 3};
  const auto blaming_the_input = [](const auto& read) {
    try {
      read();
    } catch (const error& failure) {
      expect(failure.code() == error_code::bad_input || failure.code() == error_code::too_large,
             "the command's refusal blames the input");
      expect(std::ranges::none_of(std::string_view(failure.what()),
                                  [](char c) { return c >= 0 && c < ' '; }),
             "the command's refusal has no control character");
    }
  };
  blaming_the_input([&] {
    const host_csr<double> matrix = cli::read_matrix_file(folder / "input", options);
    check_form(matrix);
    const outcome<host_csr<double>> plain = matrix_in<double>(bytes);
    expect(!plain.value || same(*plain.value, matrix), "the command reads what the library does");
  });
  blaming_the_input([&] {
    static_cast<void>(
        cli::read_vector_file(folder / "input", cli::vector_role::right_hand_sides, options));
  });
}

template <sparse_value T>
void check_reader(const std::string& bytes) {
  const outcome<host_csr<T>> matrix = matrix_in<T>(bytes);
  if (matrix.value) {
    check_form(*matrix.value);
    check_written(*matrix.value);
  }
  // Its length picks one of the costlier checks for an input.
  if (const std::size_t turn = bytes.size() % 5; turn == 0) {
    check_blocks(bytes, matrix);
  } else if (turn == 1 && !bytes.starts_with("\x1F\x8B")) {
    expect(same(matrix_in<T>(gzipped(bytes)), matrix), "gzip changes nothing");
  } else {
    check_vector(bytes, matrix);
  }
}

}  // namespace
}  // namespace sharded::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(data, data + size);
  sharded::fuzz::check_table(bytes);
  sharded::fuzz::check_command(bytes);
  // One type an input halves the time, and any mutation of its length tries the other.
  if (size % 2 == 0) {
    sharded::fuzz::check_reader<double>(bytes);
  } else {
    sharded::fuzz::check_reader<float>(bytes);
  }
  return 0;
}
