#pragma once

#include "io/cells.hpp"
#include "io/table.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace sharded::detail {

/// Tells a table's index columns from its vectors. A column is skipped only if both its header and
/// its cells are those of an index. Where just one of them is, the table is in doubt.
class index_columns {
 public:
  struct table_form {
    std::size_t first = 0;  ///< The first column of numbers. Any labels are in the one before.
    bool labelled = false;
    bool header_is_short = false;  ///< By one cell, as R writes it, or as a title may be.
    separator between = separator::blanks;
  };

  struct verdict {
    std::vector<std::size_t> skipped;  ///< Counted from `first`, in descending order.
    std::string doubt;                 ///< To follow a quotation of the first row.
  };

  index_columns() = default;
  /// `names` has a cell for each of the `width` columns, or none if there is no header.
  index_columns(const table_form& form, std::size_t width, std::span<const cell> names);

  void add(std::span<const cell> row);
  [[nodiscard]] verdict classify(vector_count wanted) const;

 private:
  enum class name_kind : std::uint8_t {
    none,
    empty,
    index,
    series,  ///< Such as b1 before b2.
    other,
  };
  enum class contents : std::uint8_t {
    text,
    values,
    repeats,   ///< Like the next three, whole numbers.
    distinct,  ///< With gaps, or from another start than 0 or 1.
    shuffled,  ///< A count in another order.
    counts,    ///< Up from 0 or 1.
  };

  struct column {
    std::size_t position;
    name_kind name;
    bool has_text = false;
    bool is_whole = true;
    bool is_digits = true;
    std::vector<double> numbers{};  ///< While they are whole.

    void add(const cell& one);
    [[nodiscard]] contents holds() const;
  };

  static void classify_labels(const column& labels, verdict& result);
  /// For a column that has only labels and skipped ones before it.
  void classify_leading(const column& lead, vector_count wanted, verdict& result) const;
  void classify_later(const column& later, vector_count wanted, verdict& result) const;
  [[nodiscard]] std::size_t columns_left(const verdict& result) const {
    return numbers_in_row_ - result.skipped.size();
  }

  table_form form_;
  std::size_t numbers_in_row_ = 0;
  std::size_t rows_ = 0;
  std::vector<column> suspects_;
};

}  // namespace sharded::detail
