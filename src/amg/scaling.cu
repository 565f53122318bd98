#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/min_max.hpp>
#include <sharded/algorithm/reduce.hpp>

#include "amg/row_kernels.hpp"
#include "amg/scaling.hpp"

#include <cmath>
#include <utility>

namespace sharded::detail::multigrid {
namespace {

template <sparse_value T>
struct copy_row : by_entries {
  SHARDED_FN void operator()(std::size_t i, entry_lane lane, const matrix_rows& given,
                             const own_rows<double>& matrix) const {
    const sparse_row source = given[i];
    const auto row = matrix[i];
    for (std::uint32_t k = lane.first; k < row.length; k += lane.stride) {
      row.values[k] = k < source.length ? static_cast<double>(source.value<T>(k)) : 0;
    }
  }
};

/// Checks a row that was copied, and finds the scale that makes its diagonal 1 in magnitude. The
/// terms count the rows that have other columns, that are not finite, and whose diagonal is zero or
/// negative.
struct check_row {
  SHARDED_FN row_terms operator()(std::size_t i, const matrix_rows& given,
                                  const matrix_view& matrix, double* unit) const {
    const sparse_row source = given[i];
    const auto row = matrix[i];
    bool differs = source.length != row.length;
    bool is_finite = true;
    double largest = 0;
    double diagonal = 0;
    const std::size_t length = differs ? 0 : row.length;
    for (std::size_t k = 0; k < length; ++k) {
      differs |= source.columns[k] != row.columns[k];
      const double value = row.values[k];
      is_finite = is_finite && std::isfinite(value);
      largest = std::fmax(largest, std::fabs(value));
      diagonal = row.column(k) == i ? value : diagonal;
    }
    unit[i] = largest == 0 ? 0 : 1 / std::sqrt(diagonal != 0 ? std::fabs(diagonal) : largest);
    return {differs ? 1.0 : 0.0, is_finite ? 0.0 : 1.0, diagonal == 0 && largest != 0 ? 1.0 : 0.0,
            diagonal < 0 ? 1.0 : 0.0};
  }
};

/// A term is 1 if the row rules out that block size: 6, 4, 3 or 2.
struct compare_with_row_before {
  SHARDED_FN row_terms operator()(std::size_t i, const matrix_rows& matrix,
                                  const index_view& rows) const {
    const sparse_row row = matrix[i];
    const sparse_row before = matrix[i != 0 ? i - 1 : 0];
    bool differs = row.length != before.length;
    for (std::uint32_t k = 0; !differs && k < row.length; ++k) {
      differs = row.columns[k] != before.columns[k];
    }
    const std::int64_t global = rows.global(i);
    const auto rules_out = [&](std::int64_t size) {
      return differs && global % size != 0 ? 1.0 : 0.0;
    };
    return {rules_out(6), rules_out(4), rules_out(3), rules_out(2)};
  }
};

/// 1 or -1, and the other one for the mirrored entry.
[[nodiscard]] SHARDED_FN inline double skew_sign(std::uint64_t i, std::uint64_t j) {
  std::uint64_t bits = ((i < j ? (i << 32U) + j : (j << 32U) + i)) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 32U)) * 0xD6E8FEB86659FD93U;
  return ((bits >> 63U) != 0) == (i < j) ? 1 : -1;
}

/// The terms are the squares off the diagonal if both sides are scaled, those if the row is divided
/// by its diagonal instead, and a sum in which the entries of a symmetric matrix cancel.
struct measure_balance {
  SHARDED_FN row_terms operator()(std::size_t i, const matrix_view& matrix, const double* unit,
                                  const index_view& rows) const {
    constexpr double cap = 1e100;
    const auto row = matrix[i];
    const double own = diagonal_of(row, i) < 0 ? -unit[i] : unit[i];
    row_terms terms{};
    for (std::size_t k = 0; k < row.length; ++k) {
      if (const std::size_t j = row.column(k); j != i) {
        const double half = row.values[k] * own;
        const double both = std::fmax(-cap, std::fmin(half * unit[j], cap));
        const double divided = std::fmin(std::fabs(half * own), cap);
        terms[0] += both * both;
        terms[1] += divided * divided;
        terms[2] += both * skew_sign(static_cast<std::uint64_t>(rows.global(i)),
                                     static_cast<std::uint64_t>(rows.global(j)));
      }
    }
    return terms;
  }
};

/// Makes the diagonal positive, or 1.
struct apply_row_factor {
  bool divides;

  SHARDED_FN void operator()(std::size_t i, const own_rows<double>& matrix, double* unit,
                             double* factors) const {
    const auto row = matrix[i];
    const double half = divides ? unit[i] : 1;
    const double signed_half = diagonal_of(row, i) < 0 ? -half : half;
    for (std::size_t k = 0; k < row.length; ++k) {
      row.values[k] = row.values[k] * signed_half * half;
    }
    factors[i] = signed_half * half;
    unit[i] = divides && unit[i] != 0 ? 1 : unit[i];
  }
};

struct multiply_by {
  SHARDED_FN void operator()(std::size_t i, double* values, const double* factors) const {
    values[i] *= factors[i];
  }
};

struct find_l1_scale {
  SHARDED_FN void operator()(std::size_t i, const matrix_view& matrix, const double* unit,
                             double* scales) const {
    const auto row = matrix[i];
    double sum = 0;
    for (std::size_t k = 0; k < row.length; ++k) {
      sum += std::fabs(row.values[k]) * unit[i] * unit[row.column(k)];
    }
    scales[i] = unit[i] / std::sqrt(std::fmax(sum, 1.0));
  }
};

struct scale_row : by_entries {
  scaled_side side;

  SHARDED_FN void operator()(std::size_t i, entry_lane lane, const own_rows<double>& matrix,
                             const double* scales) const {
    const auto row = matrix[i];
    const double own = side != scaled_side::columns ? scales[i] : 1;
    for (std::size_t k = lane.first; k < row.length; k += lane.stride) {
      row.values[k] = row.values[k] * own * (side != scaled_side::rows ? scales[row.column(k)] : 1);
    }
  }
};

/// `unit` would make the diagonal 1. Returns the scales.
sharded_array<double> scale_by_l1_norms(const setup_call& call, const csr_state& matrix,
                                        const index_map& map, const sharded_array<double>& unit) {
  const index_split rows(matrix);
  sharded_array<double> scales = rows.allocate<double>(call);
  for_each_in(call, rows, find_l1_scale{}, rows_of(matrix), all_of(unit), own_part(scales));
  update_ghosts(call, map, scales);
  scale_matrix(call, matrix, scaled_side::both, scales);
  return scales;
}

[[nodiscard]] SHARDED_FN inline double unscaled(double value, double scale) {
  return scale != 0 ? value / scale : 0;
}

/// With no given modes, each unknown of a node has one of its own.
struct write_fine_modes {
  std::size_t count;

  SHARDED_FN void operator()(std::size_t i, double* modes, const double* scales) const {
    for (std::size_t m = 0; m < count; ++m) {
      modes[(i * count) + m] = unscaled(i % count == m ? 1 : 0, scales[i]);
    }
  }
  SHARDED_FN void operator()(std::size_t i, double* modes, const double* scales,
                             const double* given) const {
    for (std::size_t at = i * count; at < (i + 1) * count; ++at) {
      modes[at] = unscaled(given[at], scales[i]);
    }
  }
};

/// The first two terms say how far the row is from mapping each vector to zero, up to 1.
struct compare_modes {
  SHARDED_FN row_terms operator()(std::size_t i, const matrix_view& matrix, const double* one,
                                  const double* other) const {
    const auto row = matrix[i];
    std::array<double, 2> sums{};
    for (std::size_t k = 0; k < row.length; ++k) {
      sums[0] += row.values[k] * one[row.column(k)];
      sums[1] += row.values[k] * other[row.column(k)];
    }
    return {std::fmin(std::fabs(unscaled(sums[0], one[i])), 1.0),
            std::fmin(std::fabs(unscaled(sums[1], other[i])), 1.0)};
  }
};

struct relax_mode {
  SHARDED_FN void operator()(std::size_t i, const matrix_view& matrix, const double* old,
                             double* relaxed) const {
    const auto row = matrix[i];
    double sum = 0;
    for (std::size_t k = 0; k < row.length; ++k) {
      sum += row.values[k] * old[row.column(k)];
    }
    relaxed[i] = old[i] - sum;
  }
};

/// If the unknowns are in very different units, their constant is no longer near the null space.
/// That of the matrix with a unit diagonal is nearer, and some smoothing makes it good.
void replace_poor_constant(const setup_call& call, level& fine, const sharded_array<double>& unit,
                           const sharded_array<double>& scales) {
  constexpr int sweeps = 16;
  const index_split rows(fine.matrix);
  sharded_array<double> other = rows.allocate<double>(call);
  for_each_in(call, rows, write_fine_modes{1}, own_part(other), all_of(scales), all_of(unit));
  const row_terms misses = sum_over(call, fine.rows, rows, compare_modes{}, rows_of(fine.matrix),
                                    all_of(fine.modes), all_of(other));
  if (misses[1] < misses[0] / 2) {
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      std::swap(fine.modes, other);
      for_each_in(call, rows, relax_mode{}, rows_of(fine.matrix), all_of(fine.modes),
                  own_part(other));
      update_ghosts(call, fine.rows, other);
    }
    fine.modes = std::move(other);
  }
}

/// The term is 1 for a scale that is tiny beside the largest.
struct count_tiny_scales {
  double largest;

  SHARDED_FN row_terms operator()(std::size_t i, const double* scales) const {
    return {scales[i] != 0 && scales[i] < 1e-20 * largest ? 1.0 : 0.0};
  }
};

/// The term is 1 for a negative diagonal.
struct find_coarse_unit {
  double rounding;

  SHARDED_FN row_terms operator()(std::size_t i, const matrix_view& matrix, const double* noise,
                                  double* unit) const {
    const double diagonal = diagonal_of(matrix[i], i);
    const double limit = rounding * noise[i];
    unit[i] = diagonal > limit ? 1 / std::sqrt(diagonal) : 0;
    return {diagonal >= -limit ? 0.0 : 1.0};
  }
};

struct scale_modes_and_noise {
  std::size_t count;

  SHARDED_FN void operator()(std::size_t i, const double* scales, double* modes,
                             double* noise) const {
    for (std::size_t at = i * count; at < (i + 1) * count; ++at) {
      modes[at] = unscaled(modes[at], scales[i]);
    }
    noise[i] = scales[i] != 0 ? noise[i] * scales[i] * scales[i] : 1;
  }
};

struct add_mode_magnitudes {
  std::size_t count;

  SHARDED_FN void operator()(std::size_t i, const double* modes, double* sizes) const {
    double sum = 0;
    for (std::size_t at = i * count; at < (i + 1) * count; ++at) {
      sum += std::fabs(modes[at]);
    }
    sizes[i] = sum;
  }
};

struct zero_dominant_modes {
  std::size_t count;

  SHARDED_FN void operator()(std::size_t i, const matrix_view& matrix, const double* sizes,
                             double* modes) const {
    constexpr double dominance = 5;
    const auto row = matrix[i];
    double own = 0;
    double others = 0;
    for (std::size_t k = 0; k < row.length; ++k) {
      (row.column(k) == i ? own : others) += std::fabs(row.values[k]) * sizes[row.column(k)];
    }
    for (std::size_t at = i * count; own > dominance * others && at < (i + 1) * count; ++at) {
      modes[at] = 0;
    }
  }
};

}  // namespace

row_terms add_up(const setup_call& call, const index_map& rows,
                 const sharded_array<row_terms>& terms) {
  const sharded_array<row_terms> own = rows.spread(terms);
  return transform_sums(call.group, zip(reads(own)), pass_through{});
}

double greatest_of(const setup_call& call, const index_map& rows,
                   const sharded_array<double>& array) {
  return max(call.group, rows.spread(array));
}

std::size_t apparent_block_size(const setup_call& call, const local_matrix& matrix) {
  index_map rows = matrix.rows;
  if (const distribution* const owners = rows.owners()) {
    const auto first = static_cast<std::int64_t>(owners->own_first());
    rows = index_map(call, *owners, std::vector<std::int64_t>(first != 0 ? 1 : 0, first - 1));
  }
  const local_matrix with_before = with_rows(call, matrix.share(), rows);
  const row_terms objections =
      sum_over(call, rows, index_split(with_before.entries), compare_with_row_before{},
               any_row_of(call, with_before.entries), indices_of{&rows});
  for (std::size_t k = 0; const std::size_t size : {6U, 4U, 3U, 2U}) {
    if (objections[k++] == 0 && rows.total() % size == 0) {
      return size;
    }
  }
  return 1;
}

// NOLINTNEXTLINE(*-value-param): over processes the matrix is a copy, which is freed here.
fine_level scale_fine_level(const setup_call& call, local_matrix given,
                            const local_pattern& pattern, const given_modes& modes) {
  const auto refuse_pattern = [&] {
    refuse(call.from.label,
           "the matrix has another sparsity pattern than the one that the hierarchy was built "
           "from; build a new one");
  };
  const index_map& map = pattern.rows;
  if (given.rows != map) {
    refuse_pattern();
  }
  csr_state matrix(pattern.indices, element_type::of<double>(), call.from);
  const index_split rows(matrix);
  const sharded_array<double> unit = rows.allocate<double>(call);
  const any_row_of source(call, given.entries);
  if (given.entries.shape().value_type.size == sizeof(float)) {
    for_each_in(call, rows, copy_row<float>{}, source, own_values(matrix));
  } else {
    for_each_in(call, rows, copy_row<double>{}, source, own_values(matrix));
  }
  const auto [other_patterns, not_finite, zeros, negatives] =
      sum_over(call, map, rows, check_row{}, source, rows_of(matrix), own_part(unit));
  if (other_patterns != 0) {
    refuse_pattern();
  }
  if (not_finite != 0) {
    refuse(call.from.label, "the matrix holds a NaN or an infinity, in ", not_finite,
           " of its rows");
  }
  update_ghosts(call, map, unit);

  // Of all scalings, a symmetric matrix has its least norm if both sides are scaled alike.
  const row_terms balance =
      sum_over(call, map, rows, measure_balance{}, rows_of(matrix), all_of(unit), indices_of{&map});
  const bool divides_rows = balance[0] > 1.05 * balance[1];
  std::optional<sharded_array<double>> left;
  if (divides_rows || negatives != 0) {
    left = rows.allocate<double>(call);
    for_each_in(call, rows, apply_row_factor{divides_rows}, own_values(matrix, access_mode::update),
                own_part(unit, access_mode::update), own_part(*left));
  }
  const sharded_array<double> right = scale_by_l1_norms(call, matrix, map, unit);
  if (left) {
    for_each_in(call, rows, multiply_by{}, own_part(*left, access_mode::update), all_of(right));
  }

  const bool is_symmetric = !divides_rows && std::fabs(balance[2]) <= 1e-4 * std::sqrt(balance[0]);
  level scaled{std::move(matrix),          map,         is_symmetric,
               modes.block_size,           modes.count, rows.allocate<double>(call, modes.count),
               rows.allocate<double>(call)};
  fill(call.group, scaled.noise, 1.0, blocking::no);
  const write_fine_modes write{modes.count};
  if (modes.values) {
    for_each_in(call, rows, write, own_part(scaled.modes), all_of(right), all_of(*modes.values));
  } else {
    for_each_in(call, rows, write, own_part(scaled.modes), all_of(right));
    if (modes.count == 1) {
      replace_poor_constant(call, scaled, unit, right);
    }
  }
  const bool has_wide_scales =
      map.total() != 0 &&
      sum_over(call, map, rows, count_tiny_scales{greatest_of(call, map, right)},
               all_of(right))[0] != 0;
  return {.scaled = std::move(scaled),
          .scales = {map.spread(left ? *left : right), map.spread(right), !left},
          .has_zero_diagonal = zeros != 0,
          .has_wide_scales = has_wide_scales};
}

std::optional<sharded_array<double>> scale_coarse_level(const setup_call& call, level& coarse,
                                                        double rounding) {
  const index_split rows(coarse.matrix);
  const sharded_array<double> unit = rows.allocate<double>(call);
  if (sum_over(call, coarse.rows, rows, find_coarse_unit{rounding}, rows_of(coarse.matrix),
               all_of(coarse.noise), own_part(unit))[0] != 0 &&
      coarse.is_symmetric) {
    return std::nullopt;
  }
  update_ghosts(call, coarse.rows, unit);
  sharded_array<double> scales = scale_by_l1_norms(call, coarse.matrix, coarse.rows, unit);
  for_each_in(call, rows, scale_modes_and_noise{coarse.mode_count}, all_of(scales),
              own_part(coarse.modes, access_mode::update),
              own_part(coarse.noise, access_mode::update));
  return scales;
}

void scale_matrix(const setup_call& call, const csr_state& matrix, scaled_side side,
                  const sharded_array<double>& scales) {
  for_each_in(call, index_split(matrix), scale_row{{}, side},
              own_values(matrix, access_mode::update), all_of(scales));
}

void isolate_dominant_rows(const setup_call& call, level& fine) {
  const index_split rows(fine.matrix);
  const sharded_array<double> sizes = rows.allocate<double>(call);
  for_each_in(call, rows, add_mode_magnitudes{fine.mode_count}, all_of(fine.modes),
              own_part(sizes));
  for_each_in(call, rows, zero_dominant_modes{fine.mode_count}, rows_of(fine.matrix), all_of(sizes),
              own_part(fine.modes, access_mode::update));
  update_ghosts(call, fine.rows, fine.modes, fine.mode_count);
}

}  // namespace sharded::detail::multigrid
