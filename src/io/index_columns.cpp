#include "io/index_columns.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>

namespace sharded::detail {
namespace {

/// Fewer whole numbers count the rows, or are all different, too often by chance.
constexpr std::size_t fewest_telling_rows = 3;
/// And fewer rise too often.
constexpr std::size_t fewest_rising_rows = 5;
/// Each time that a table is read back and saved, it may gain an index.
constexpr std::size_t most_leading_indices = 4;

std::string may_be_either(std::size_t position) {
  return concat(" has a number in column ", position + 1,
                ", which may be an index or a vector; delete that column if it is an index, or ",
                "give each vector a name, and none such as 'id', in a header line");
}

std::string numbers_the_rows(std::size_t position) {
  return concat(" starts rows that column ", position + 1, " seems to number, so it may be an ",
                "index or a vector; delete that column if it is an index, or write its numbers ",
                "with a point, or name the vectors b1, b2 and so on in a header line");
}

std::string is_out_of_order(std::size_t position) {
  return concat(" starts rows whose index, in column ", position + 1,
                ", is out of order; sort the rows by it, or delete it to keep their order");
}

/// Whether two names are like `b1` and `b2`, or `fx` and `fy`.
bool are_a_series(std::string_view first, std::string_view second) {
  const auto [a, b] = std::ranges::mismatch(first, second);
  return a != first.end() && b != second.end() && *b == *a + 1 &&
         std::equal(a + 1, first.end(), b + 1, second.end());
}

}  // namespace

index_columns::index_columns(const table_form& form, std::size_t width, std::span<const cell> names)
    : form_(form), numbers_in_row_(width - std::min(form.first, width)) {
  if (form.labelled && numbers_in_row_ != 0) {
    suspects_.push_back({form.first - 1, name_kind::empty});
  }
  for (std::size_t k = form.first; k < width && numbers_in_row_ > 1; ++k) {
    name_kind name = name_kind::none;
    if (!names.empty()) {
      const bool starts_series = k + 1 < width && are_a_series(names[k].text, names[k + 1].text);
      name = starts_series ? name_kind::series : name_kind::other;
      name = names_an_index(names[k].text) ? name_kind::index : name;
      name = names[k].is_empty() ? name_kind::empty : name;
    }
    if (k < form.first + most_leading_indices || name == name_kind::index ||
        name == name_kind::empty) {
      suspects_.push_back({k, name});
    }
  }
}

void index_columns::add(std::span<const cell> row) {
  for (column& suspect : suspects_) {
    suspect.add(row[suspect.position]);
  }
  ++rows_;
}

void index_columns::column::add(const cell& one) {
  if (has_text) {
    return;
  }
  double value = 0;
  const char* const end = std::to_address(one.text.end());
  const bool parsed = std::from_chars(std::to_address(one.text.begin()), end, value).ptr == end;
  has_text = one.is_empty() || (!parsed && !one.is_number());
  is_whole = is_whole && parsed && std::isfinite(value) && value == std::floor(value);
  is_digits = is_digits && one.is_digits();
  if (is_whole) {
    numbers.push_back(value);
  }
}

index_columns::contents index_columns::column::holds() const {
  if (has_text || !is_whole) {
    return has_text ? contents::text : contents::values;
  }
  const auto is_count = [](std::span<const double> all) {
    const auto skips = [](double a, double b) { return b != a + 1; };
    return (all.front() == 0 || all.front() == 1) &&
           std::ranges::adjacent_find(all, skips) == all.end();
  };
  if (is_count(numbers)) {
    return contents::counts;
  }
  std::vector<double> sorted = numbers;
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end()) {
    return contents::repeats;
  }
  return is_count(sorted) ? contents::shuffled : contents::distinct;
}

index_columns::verdict index_columns::classify(vector_count wanted) const {
  verdict result;
  for (const column& suspect : suspects_) {
    if (suspect.position < form_.first) {
      classify_labels(suspect, result);
    } else if (columns_left(result) == 1) {
      break;
    } else if (suspect.position == form_.first + result.skipped.size()) {
      classify_leading(suspect, wanted, result);
    } else if (suspect.name == name_kind::index || suspect.name == name_kind::empty) {
      classify_later(suspect, wanted, result);
    }
    if (!result.doubt.empty()) {
      break;
    }
  }
  std::ranges::reverse(result.skipped);
  return result;
}

void index_columns::classify_labels(const column& labels, verdict& result) {
  const contents held = labels.holds();
  if (held == contents::values || held == contents::repeats) {
    result.doubt = may_be_either(labels.position);
  } else if (held == contents::shuffled) {
    result.doubt = is_out_of_order(labels.position);
  }
}

void index_columns::classify_leading(const column& lead, vector_count wanted,
                                     verdict& result) const {
  const contents held = lead.holds();
  const bool tells = rows_ >= fewest_telling_rows;
  // NumPy writes an index as 1.0e+00, like the rest.
  if (lead.name == name_kind::index && (lead.is_digits || (tells && held >= contents::shuffled))) {
    if (held == contents::shuffled) {
      result.doubt = is_out_of_order(lead.position);
    } else if (held == contents::repeats) {
      result.doubt = may_be_either(lead.position);
    } else {
      result.skipped.push_back(lead.position - form_.first);
    }
    return;
  }
  if (!lead.is_digits || !tells || held == contents::repeats) {
    return;
  }
  const bool lacks_header =
      form_.header_is_short && !form_.labelled && lead.position == form_.first;
  const bool rises = rows_ >= fewest_rising_rows && lead.numbers.front() >= 0 &&
                     std::ranges::is_sorted(lead.numbers);
  if (held == contents::counts &&
      (lacks_header || (wanted == vector_count::one && columns_left(result) == 2))) {
    result.skipped.push_back(lead.position - form_.first);
  } else if (lacks_header && std::ranges::min(lead.numbers) >= 1) {
    result.doubt = may_be_either(lead.position);
  } else if (lead.name != name_kind::series && (held >= contents::shuffled || rises)) {
    result.doubt = numbers_the_rows(lead.position);
  }
}

void index_columns::classify_later(const column& later, vector_count wanted,
                                   verdict& result) const {
  if (rows_ < fewest_telling_rows) {
    return;
  }
  const std::size_t left = columns_left(result);
  const contents held = later.holds();
  // Between blanks, the words of a title pass for a header.
  const bool is_named = later.name == name_kind::index;
  const bool is_surely_named = is_named && (form_.between != separator::blanks || left == 2);
  if (held == contents::counts && (is_surely_named || (wanted == vector_count::one && left == 2))) {
    result.skipped.push_back(later.position - form_.first);
  } else if (held == contents::counts ||
             (later.is_digits && (is_surely_named || (is_named && held != contents::repeats)))) {
    result.doubt = may_be_either(later.position);
  }
}

}  // namespace sharded::detail
