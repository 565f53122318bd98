#include <sharded/io/fields.hpp>
#include <sharded/io/host_memory.hpp>
#include <sharded/io/quote.hpp>
#include <sharded/io/triplets.hpp>

#include <algorithm>
#include <cmath>
#include <compare>
#include <vector>

namespace sharded::detail {
namespace {

/// An entry off the diagonal of a symmetric file, folded into the lower triangle.
struct sighting {
  std::int32_t row;
  std::int32_t col;
  std::size_t line;
  bool upper;

  friend auto operator<=>(const sighting&, const sighting&) = default;
};

template <sparse_value T>
class entry_reader {
 public:
  entry_reader(line_reader& lines, const market_header& header)
      : lines_(&lines), header_(header), banner_(header.banner), array_row_(top_of_column(0)) {}

  triplets<T> read_all(const read_options& options) && {
    require_room(header_.entries);
    if (options.on_size_line) {
      options.on_size_line(header_.size_line);
    }
    if (options.on_size) {
      options.on_size(header_.shape, header_.entries);
    }
    for (std::size_t done = 0; done < header_.entries; ++done) {
      if (done % entries_between_reports == 0 && done != 0) {
        require_room(entries_.size() + (header_.entries - done));
        if (options.on_progress) {
          options.on_progress(done, header_.entries);
        }
      }
      fields line = next_fields(*lines_);
      if (line.empty()) {
        lines_->reject("the file is truncated: it ends after ", done, " of the ", header_.entries,
                       " entries that line ", header_.size_line, " declares");
      }
      if (banner_.format == market_format::array) {
        add_array_entry(line);
      } else {
        add_coordinate_entry(line);
      }
    }
    if (const fields line = next_fields(*lines_); !line.empty()) {
      lines_->reject(quote(line.rest()), " follows the ", header_.entries, " entries that line ",
                     header_.size_line, " declares; correct the size line, or remove the extra");
    }
    reject_mirrored_pairs();
    return std::move(entries_);
  }

 private:
  void require_room(std::size_t entries) const {
    const auto [rows, cols] = header_.shape;
    const auto count = static_cast<double>(entries);
    require_memory(lines_->where(header_.size_line),
                   concat("a ", rows, " x ", cols, " matrix of ", header_.entries, " entries"),
                   csr_bytes<T>(static_cast<double>(rows), count) + (count * sizeof(triplet<T>)));
  }

  std::int32_t index(fields& line, std::string_view what, std::size_t extent) const {
    const std::size_t index = line.count(what);
    if (index == 0) {
      lines_->reject("the ", what, " is 0: the file looks zero-based, and Matrix Market counts ",
                     "from 1; add 1 to every index");
    }
    if (index > extent) {
      lines_->reject("the ", what, " ", index, " is out of range: line ", header_.size_line,
                     " declares a ", header_.shape.rows, " x ", header_.shape.cols, " matrix");
    }
    return static_cast<std::int32_t>(index - 1);
  }

  T value(fields& line) const {
    const std::string_view text = line.rest();
    const T number = line.real<T>();
    if (banner_.field == market_field::integer && number - std::floor(number) != 0) {
      lines_->reject("the value ", quote(text), " is not an integer; make the banner say real");
    }
    return number;
  }

  void add_coordinate_entry(fields& line) {
    const std::int32_t row = index(line, "row index", header_.shape.rows);
    const std::int32_t col = banner_.object == market_object::matrix
                                 ? index(line, "column index", header_.shape.cols)
                                 : 0;
    if (banner_.field == market_field::pattern) {
      add(row, col, 1);
      line.finish("indices, as the banner says pattern");
    } else {
      add(row, col, value(line));
      line.finish("indices and one real value");
    }
  }

  /// Arrays go down the columns, and skip what symmetry gives.
  [[nodiscard]] std::int32_t top_of_column(std::int32_t col) const {
    if (banner_.symmetry == market_symmetry::general) {
      return 0;
    }
    return banner_.symmetry == market_symmetry::skew ? col + 1 : col;
  }

  void add_array_entry(fields& line) {
    add(array_row_, array_col_, value(line));
    line.finish("one real value, as the banner says array");
    if (static_cast<std::size_t>(++array_row_) == header_.shape.rows) {
      array_row_ = top_of_column(++array_col_);
    }
  }

  void add(std::int32_t row, std::int32_t col, T number) {
    const bool skew = banner_.symmetry == market_symmetry::skew;
    if (banner_.symmetry != market_symmetry::general && row != col) {
      watch_triangles(row, col);
      // NOLINTNEXTLINE(readability-suspicious-call-argument): the mirror image swaps them.
      entries_.add(col, row, skew ? -number : number);
    } else if (skew && number != 0) {
      lines_->reject("a skew-symmetric matrix has only zeros on its diagonal; remove this entry");
    }
    entries_.add(row, col, number);
  }

  void sight(std::int32_t row, std::int32_t col, std::size_t line) {
    sightings_.push_back(
        {.row = std::max(row, col), .col = std::min(row, col), .line = line, .upper = row < col});
  }

  /// Nearly every file keeps to one triangle, so sightings are kept only once one has not.
  void watch_triangles(std::int32_t row, std::int32_t col) {
    (row < col ? seen_upper_ : seen_lower_) = true;
    if (!seen_upper_ || !seen_lower_) {
      return;
    }
    if (sightings_.empty()) {
      for (const triplet<T>& earlier : entries_.all()) {
        if (row < col ? earlier.row > earlier.col : earlier.row < earlier.col) {
          sight(earlier.row, earlier.col, 0);
        }
      }
    }
    sight(row, col, lines_->line());
  }

  void reject_mirrored_pairs() {
    std::ranges::sort(sightings_);
    const auto pair = std::ranges::adjacent_find(sightings_, [](const auto& a, const auto& b) {
      return a.row == b.row && a.col == b.col && a.upper != b.upper;
    });
    if (pair != sightings_.end()) {
      fail(error_code::bad_input, lines_->where(pair[1].line), "both (", pair->row + 1, ", ",
           pair->col + 1, ") and (", pair->col + 1, ", ", pair->row + 1,
           ") are listed, which symmetry would count twice; if the file holds both triangles, ",
           "make the banner say general");
    }
  }

  line_reader* lines_;
  market_header header_;
  market_banner banner_;
  std::int32_t array_row_;
  std::int32_t array_col_ = 0;
  bool seen_upper_ = false;
  bool seen_lower_ = false;
  triplets<T> entries_;
  std::vector<sighting> sightings_;
};

}  // namespace

template <sparse_value T>
triplets<T> read_triplets(line_reader& lines, const market_header& header,
                          const read_options& options) {
  return entry_reader<T>(lines, header).read_all(options);
}

template triplets<float> read_triplets(line_reader&, const market_header&, const read_options&);
template triplets<double> read_triplets(line_reader&, const market_header&, const read_options&);

}  // namespace sharded::detail
