#include "files.hpp"

#include <sharded/core/host_memory.hpp>

#include "archive.hpp"
#include "numpy.hpp"
#include "scipy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <istream>
#include <optional>
#include <streambuf>
#include <utility>

namespace sharded::cli {
namespace {

using vector_list = std::vector<std::vector<double>>;

class source_buffer : public std::streambuf {
 public:
  explicit source_buffer(byte_source source) : source_(std::move(source)) {}

  /// Before anything has been read.
  [[nodiscard]] bool starts_with(std::string_view magic) {
    sgetc();
    return std::string_view(gptr(), egptr()).starts_with(magic);
  }

  [[nodiscard]] byte_source as_source() {
    return [this](std::span<char> buffer) {
      return static_cast<std::size_t>(sgetn(buffer.data(), std::ssize(buffer)));
    };
  }

 private:
  int_type underflow() override {
    const std::size_t size = read_fully(source_, block_);
    setg(block_.data(), block_.data(), block_.data() + size);
    return size == 0 ? traits_type::eof() : traits_type::to_int_type(block_[0]);
  }

  byte_source source_;
  std::vector<char> block_ = std::vector<char>(bytes_per_read);
};

/// What to make of each kind of contents.
template <class Result>
struct readers {
  std::string_view wanted;       ///< For messages.
  std::string_view name_suffix;  ///< Of the member to take from a SuiteSparse archive, or "/".
  std::function<Result(std::istream&, const std::string&)> text;
  std::function<Result(const npy_array&)> dense;
  std::function<Result(const npz_arrays&)> sparse;
  bool holds_the_matrix = false;  ///< Then only the member with that suffix is something else.
};

declared_size size_of_dense(const npy_array& array) {
  return {.shape = shape_of_dense(array), .entries = array.size()};
}

template <class Result>
Result read_contents(input_file& file, byte_source bytes, const std::string& name,
                     const readers<Result>& read, const read_options& options) {
  source_buffer buffer(std::move(bytes));
  if (buffer.starts_with(npy_magic)) {
    npy_array array(buffer.as_source(), name);
    options.on_size(size_of_dense(array));
    file.expect_values(static_cast<double>(array.size()));
    array.read_elements(buffer.as_source());
    return read.dense(array);
  }
  std::istream in(&buffer);
  return read.text(in, name);
}

/// What an archiver or an operating system adds, and what people write about their data.
bool is_beside_the_data(const std::filesystem::path& member) {
  const std::string file = member.filename();
  return file.starts_with('.') || member.native().starts_with("__MACOSX/") ||
         file.starts_with("README") || file.starts_with("readme") || file.starts_with("LICEN") ||
         file.ends_with(".md");
}

/// NAME/NAME.mtx is the matrix of a SuiteSparse archive, and NAME/NAME_b.mtx its right-hand side.
bool is_named_for_its_folder(const std::filesystem::path& member, std::string_view suffix) {
  const std::string name = member.parent_path().filename().native() + std::string(suffix);
  return member.filename() == name + ".mtx" || member.filename() == name + ".rb";
}

/// The members of an archive that may be the one wanted. Which it is shows only at the end, and a
/// pipe cannot be read twice, so the likeliest is kept in memory.
class member_choice {
 public:
  void add(input_file& file, const std::string& member) {
    if (member.ends_with(".npy")) {
      const byte_source bytes = file.contents();
      npy_array array(bytes, file.name() + ": " + member);
      // The matrix that is made of them takes as much again.
      array_bytes_ += array.bytes_of_elements();
      if (array_bytes_ > host_memory_limit() / 2) {
        throw error(
            error_code::too_large,
            fmt::format("{:?} is too large: its arrays take over half of the memory", file.name()));
      }
      array.read_elements(bytes);
      arrays_.insert_or_assign(member.substr(0, member.size() - 4), std::move(array));
      names_.push_back(member);
      return;
    }
    const bool is_market = member.find(".mtx") != std::string::npos;
    if (is_market ? market_files_++ == 0 : names_.empty()) {
      kept_name_ = file.name() + ": " + member;
      kept_ = read_rest(file.contents(), kept_name_);
    }
    names_.push_back(member);
  }

  template <class Result>
  [[nodiscard]] Result read_one(input_file& file, const readers<Result>& read,
                                const read_options& options) const {
    if (names_.size() == 1 && arrays_.size() == 1) {
      options.on_size(size_of_dense(arrays_.begin()->second));
      return read.dense(arrays_.begin()->second);
    }
    if (arrays_.contains("format") || arrays_.contains("indptr")) {
      return read.sparse(arrays_);
    }
    if (const auto matrix = std::ranges::find_if(
            names_, [](const std::string& name) { return is_named_for_its_folder(name, ""); });
        matrix != names_.end() && read.name_suffix == "_b") {
      bad_file(file.name(),
               "the archive has the matrix {:?} and no NAME_b.mtx beside it; leave out --rhs, or "
               "name another file",
               *matrix);
    }
    // One Matrix Market file among others is the matrix, so it cannot be taken for a vector.
    if (names_.size() == 1 || (market_files_ == 1 && read.name_suffix.empty())) {
      const byte_source bytes = [rest = std::string_view(kept_)](std::span<char> buffer) mutable {
        const std::size_t count = rest.copy(buffer.data(), buffer.size());
        rest.remove_prefix(count);
        return count;
      };
      return read_contents(file, bytes, kept_name_, read, options);
    }
    if (names_.empty()) {
      bad_file(file.name(), "the archive holds no file of data");
    }
    const std::span<const std::string> shown =
        std::span(names_).first(std::min<std::size_t>(names_.size(), 6));
    bad_file(file.name(),
             "any of the archive's {} files may be the {}: {:?}{}; take one out, or pipe it in "
             "with tar -xOf or unzip -p, and give - as its name",
             names_.size(), read.wanted, fmt::join(shown, ", "),
             shown.size() < names_.size() ? " and more" : "");
  }

 private:
  std::vector<std::string> names_;
  npz_arrays arrays_;
  std::size_t array_bytes_ = 0;
  std::size_t market_files_ = 0;
  std::string kept_name_;
  std::string kept_;
};

template <class Result>
void refuse_if_matrix(const input_file& file, const readers<Result>& read) {
  if (read.holds_the_matrix) {
    bad_file(file.name(),
             "this is the matrix's own file, and it has no NAME_b.mtx in a folder NAME; leave out "
             "--rhs, or name another file");
  }
}

template <class Result>
Result read_input(input_file& file, const readers<Result>& read, const read_options& options) {
  member_choice choice;
  std::optional<std::string> member = file.next_member();
  for (; file.is_archive(); member = file.next_member()) {
    if (!member) {
      refuse_if_matrix(file, read);
      return choice.read_one(file, read, options);
    }
    if (is_named_for_its_folder(*member, read.name_suffix)) {
      break;
    }
    if (*member == "[Content_Types].xml" || member->starts_with("xl/") || *member == "mimetype") {
      bad_file(file.name(), "this is a spreadsheet or another office document; save it as CSV");
    }
    if (!is_beside_the_data(*member)) {
      choice.add(file, *member);
    }
  }
  choice = {};
  if (!file.is_archive()) {
    refuse_if_matrix(file, read);
  }
  const std::string name = file.name() + (file.is_archive() ? ": " + member.value_or("") : "");
  Result result = read_contents(file, file.contents(), name, read, options);
  while (member) {
    member = file.next_member();
  }
  return result;
}

/// `options`, and each entry that is read also lets the file expand further.
read_options with_room_for_entries(read_options options, input_file& file) {
  options.on_progress = [&file, report = options.on_progress, before = std::size_t{0}](
                            std::size_t done, std::size_t all) mutable {
    report(done, all);
    file.expect_values(static_cast<double>(done - std::exchange(before, done)));
  };
  return options;
}

/// Vectors of zeros for a block of this shape.
struct dense_block {
  dense_block(matrix_shape shape, const std::string& name, const read_options& options)
      : by_rows(vectors_are_rows(shape, options)) {
    const auto [count, length] =
        by_rows ? std::pair(shape.rows, shape.cols) : std::pair(shape.cols, shape.rows);
    if (count == 0) {
      bad_file(name, "the array is {} x {}, and so holds no vector", shape.rows, shape.cols);
    }
    if (static_cast<double>(count) *
            static_cast<double>((length * sizeof(double)) + sizeof(std::vector<double>)) >
        static_cast<double>(host_memory_limit())) {
      throw error(error_code::too_large,
                  fmt::format("{:?}: {} vectors of {} values are too large for the memory", name,
                              count, length));
    }
    vectors.assign(count, std::vector<double>(length));
  }

  [[nodiscard]] double& at(std::size_t row, std::size_t col) {
    return by_rows ? vectors[row][col] : vectors[col][row];
  }

  bool by_rows;
  vector_list vectors;
};

}  // namespace

host_csr<double> read_matrix_file(const std::string& path, const read_options& options) {
  input_file file(path);
  const read_options sized = with_room_for_entries(options, file);
  const readers<host_csr<double>> read{
      .wanted = "matrix",
      .name_suffix = "",
      .text = [&](std::istream& in,
                  const std::string& name) { return read_matrix_market<double>(in, name, sized); },
      .dense = from_dense,
      .sparse = [&](const npz_arrays& arrays) { return from_scipy(arrays, file.name(), sized); }};
  return read_input(file, read, sized);
}

vector_list read_vector_file(const std::string& path, vector_role role,
                             const read_options& options) {
  input_file file(path);
  // A table declares no size, so it is given room for a block.
  constexpr double usual_columns = 16;
  file.expect_values(usual_columns * static_cast<double>(options.expected_length.value_or(0)));
  const read_options sized = with_room_for_entries(options, file);
  const auto text = [&](std::istream& in, const std::string& name) {
    if (role != vector_role::single) {
      return read_vectors<double>(in, name, sized);
    }
    vector_list only;
    only.push_back(read_vector<double>(in, name, sized));
    return only;
  };
  const auto dense = [&](const npy_array& array) {
    const matrix_shape shape = shape_of_dense(array);
    dense_block block(shape, array.name(), options);
    for (std::size_t k = 0; k < array.size(); ++k) {
      block.at(k / shape.cols, k % shape.cols) = array.real(k);
    }
    return std::move(block.vectors);
  };
  const auto sparse = [&](const npz_arrays& arrays) {
    const host_csr<double> matrix = from_scipy(arrays, file.name(), sized);
    dense_block block({matrix.rows, matrix.cols}, file.name(), options);
    for (std::size_t row = 0, k = 0; row < matrix.rows; ++row) {
      for (; std::cmp_less(k, matrix.offsets[row + 1]); ++k) {
        block.at(row, static_cast<std::size_t>(matrix.colinds[k])) = matrix.values[k];
      }
    }
    return std::move(block.vectors);
  };
  const bool holds_the_matrix = role == vector_role::beside_the_matrix;
  const std::string_view suffix =
      holds_the_matrix || role == vector_role::right_hand_sides ? "_b" : "/";
  auto vectors = read_input<vector_list>(
      file, {"vector", suffix, text, dense, sparse, holds_the_matrix}, sized);
  if (role == vector_role::single && vectors.size() > 1) {
    bad_file(file.name(), "it holds {} vectors, and one is needed", vectors.size());
  }
  return vectors;
}

}  // namespace sharded::cli
