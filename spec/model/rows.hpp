#pragma once

#include "spec/model/reductions.hpp"
#include "spec/model/spmv.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

// What solvers ask of a matrix, one entry at a time.
namespace model {

/// Calls `visit(row, column, k)` for each entry k, in stored order.
template <class Matrix, class Visit>
void for_each_entry(const Matrix& a, const Visit& visit) {
  for (std::size_t row = 0; row < a.rows; ++row) {
    for (auto k = static_cast<std::size_t>(a.offsets[row]);
         k < static_cast<std::size_t>(a.offsets[row + 1]); ++k) {
      visit(row, static_cast<std::size_t>(a.colinds[k]), k);
    }
  }
}

template <class Matrix>
Matrix transpose(const Matrix& a) {
  std::vector<std::vector<std::int32_t>> rows(a.cols);
  std::vector<decltype(a.values)> values(a.cols);
  for_each_entry(a, [&](std::size_t row, std::size_t column, std::size_t k) {
    rows[column].push_back(static_cast<std::int32_t>(row));
    values[column].push_back(a.values[k]);
  });
  Matrix result{.rows = a.cols, .cols = a.rows, .offsets = {0}};
  for (std::size_t column = 0; column < a.cols; ++column) {
    result.colinds.insert(result.colinds.end(), rows[column].begin(), rows[column].end());
    result.values.insert(result.values.end(), values[column].begin(), values[column].end());
    result.offsets.push_back(static_cast<std::int64_t>(result.values.size()));
  }
  return result;
}

template <class Matrix>
auto diagonal(const Matrix& a) {
  decltype(a.values) result(a.rows);
  for_each_entry(a, [&](std::size_t row, std::size_t column, std::size_t k) {
    if (row == column) {
      result[row] += a.values[k];
    }
  });
  return result;
}

/// `fold(f(entry) for each entry)` for each row, once every entry that repeats a column has been
/// added to the column's first and made zero.
template <class Matrix, class Function, class Fold>
auto fold_rows(const Matrix& a, const Function& f, const Fold& fold) {
  auto merged = a.values;
  std::vector<std::map<std::size_t, std::size_t>> firsts(a.rows);
  for_each_entry(a, [&](std::size_t row, std::size_t column, std::size_t k) {
    if (const auto [first, is_new] = firsts[row].emplace(column, k); !is_new) {
      merged[first->second] += merged[k];
      merged[k] = 0;
    }
  });
  std::vector<decltype(a.values)> terms(a.rows);
  for_each_entry(
      a, [&](std::size_t row, std::size_t, std::size_t k) { terms[row].push_back(f(merged[k])); });
  decltype(a.values) result(a.rows);
  std::ranges::transform(terms, result.begin(), fold);
  return result;
}

template <class Matrix>
auto one_norms(const Matrix& a) {
  return fold_rows(a, [](auto v) { return std::abs(v); }, [](const auto& t) { return row_sum(t); });
}

template <class Matrix>
auto two_norms(const Matrix& a) {
  using real = typename decltype(a.values)::value_type;
  const auto sum_of_squares = [](std::vector<real> row, real scale) {
    for (real& value : row) {
      value = times(value * scale, value * scale);
    }
    return row_sum(row);
  };
  return fold_rows(a, std::identity(), [&](const std::vector<real>& row) {
    const real plain = sum_of_squares(row, 1);
    const real large = std::isinf(plain) ? 1 / squares<real>::up : 1;
    const real scale = plain < squares<real>::least ? squares<real>::up : large;
    return std::sqrt(sum_of_squares(row, scale)) / scale;
  });
}

template <class Matrix>
auto infinity_norms(const Matrix& a) {
  return fold_rows(
      a, [](auto v) { return std::abs(v); },
      [](const auto& t) { return t.empty() ? 0 : std::ranges::max(t); });
}

/// Each entry times its row's factor, and then times its column's.
template <class Matrix, class T>
Matrix scaled(Matrix a, const std::vector<T>& by_row, const std::vector<T>& by_column) {
  for_each_entry(a, [&](std::size_t row, std::size_t column, std::size_t k) {
    a.values[k] = times(times(a.values[k], by_row[row]), by_column[column]);
  });
  return a;
}

}  // namespace model
