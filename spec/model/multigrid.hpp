#pragma once

#include "spec/model/algebra.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// The set-up of spec/multigrid.md, one row at a time. multigrid_cycle.hpp has the cycle.
namespace model::multigrid {

using numbers = std::vector<double>;
using rows = open_rows<double>;
using dense = std::vector<numbers>;

struct csr {
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::vector<std::int64_t> offsets{};
  std::vector<std::int32_t> colinds{};
  numbers values{};
};

template <class Matrix>
rows opened(const Matrix& a) {
  rows open(a.rows);
  for_each_entry(a, [&](std::size_t i, std::size_t j, std::size_t k) {
    open[i][j] = static_cast<double>(a.values[k]);
  });
  return open;
}

inline rows product(const rows& a, const rows& b, std::size_t cols) {
  return opened(spgemm(compressed<csr>(a, b.size()), compressed<csr>(b, cols)));
}

inline double entry(const rows& a, std::size_t i, std::size_t j) {
  return a[i].contains(j) ? a[i].at(j) : 0;
}

inline double over(double value, double divisor) {
  return divisor != 0 ? value / divisor : 0;
}

/// Replaces each entry by `change(i, j, value)`.
template <class Change>
rows mapped(rows a, const Change& change) {
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (auto& [j, value] : a[i]) {
      value = change(i, j, value);
    }
  }
  return a;
}

/// The sum of `term(i, j, value)` in each row.
template <class Term>
numbers row_sums(const rows& a, const Term& term) {
  numbers sums(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (const auto& [j, value] : a[i]) {
      sums[i] += term(i, j, value);
    }
  }
  return sums;
}

inline numbers applied(const rows& a, const numbers& v) {
  return row_sums(a, [&](std::size_t, std::size_t j, double value) { return times(value, v[j]); });
}

struct level {
  rows a;
  std::size_t block;
  dense modes;  ///< A row for each of a.
  numbers noise;
};

// Scaling

/// Returns the scales.
inline numbers scale_by_l1(level& own, const numbers& unit) {
  numbers w = row_sums(own.a, [&](std::size_t i, std::size_t j, double value) {
    return times(std::abs(value) * unit[i], unit[j]);
  });
  for (std::size_t i = 0; i < w.size(); ++i) {
    w[i] = unit[i] / std::sqrt(std::max(w[i], 1.0));
    for (double& mode : own.modes[i]) {
      mode = over(mode, w[i]);
    }
  }
  own.a = mapped(own.a, [&](std::size_t i, std::size_t j, double a) { return a * w[i] * w[j]; });
  return w;
}

inline double skew_sign(std::uint64_t i, std::uint64_t j) {
  std::uint64_t bits = ((std::min(i, j) << 32U) + std::max(i, j)) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 32U)) * 0xD6E8FEB86659FD93U;
  return ((bits >> 63U) != 0) == (i < j) ? 1 : -1;
}

inline void replace_poor_constant(level& fine, const numbers& unit, const numbers& w) {
  numbers constant;
  numbers other;
  for (std::size_t i = 0; i < w.size(); ++i) {
    constant.push_back(fine.modes[i][0]);
    other.push_back(over(unit[i], w[i]));
  }
  const auto miss = [&](const numbers& v) {
    numbers terms = applied(fine.a, v);
    for (std::size_t i = 0; i < v.size(); ++i) {
      terms[i] = std::min(std::abs(over(terms[i], v[i])), 1.0);
    }
    return sum(terms);
  };
  if (miss(other) < miss(constant) / 2) {
    for (int sweep = 0; sweep < 16; ++sweep) {
      const numbers change = applied(fine.a, other);
      for (std::size_t i = 0; i < w.size(); ++i) {
        fine.modes[i][0] = other[i] -= change[i];
      }
    }
  }
}

struct fine_level {
  level scaled;
  numbers left;
  numbers right;
  bool is_symmetric;
  bool has_zero_diagonal;
};

/// `modes` is empty for the default.
inline fine_level scale_fine(const rows& a, std::size_t block, const dense& modes) {
  const std::size_t n = a.size();
  fine_level fine{{a, block, modes, numbers(n, 1)}, numbers(n), {}, false, false};
  numbers unit(n);
  numbers sign(n);
  for (std::size_t i = 0; i < n; ++i) {
    double largest = 0;
    for (const auto& [j, value] : a[i]) {
      largest = std::max(largest, std::abs(value));
    }
    const double diagonal = entry(a, i, i);
    unit[i] = over(1, std::sqrt(diagonal != 0 ? std::abs(diagonal) : largest));
    sign[i] = diagonal < 0 ? -1 : 1;
    fine.has_zero_diagonal = fine.has_zero_diagonal || (diagonal == 0 && largest != 0);
    if (modes.empty()) {
      fine.scaled.modes.emplace_back(block).at(i % block) = 1;
    }
  }
  const auto off_diagonal = [&](bool divides, bool is_skew) {
    return sum(row_sums(a, [&](std::size_t i, std::size_t j, double value) {
      const double scaled =
          std::clamp(value * sign[i] * unit[i] * unit[divides ? i : j], -1e100, 1e100);
      return i == j ? 0 : times(scaled, is_skew ? skew_sign(i, j) : scaled);
    }));
  };
  const bool divides = off_diagonal(false, false) > 1.05 * off_diagonal(true, false);
  fine.is_symmetric = !divides && std::abs(off_diagonal(false, true)) <=
                                      1e-4 * std::sqrt(off_diagonal(false, false));
  const auto apply_factor = [&](std::size_t i, std::size_t, double value) {
    return divides ? value * sign[i] * unit[i] * unit[i] : value * sign[i];
  };
  fine.scaled.a = mapped(a, apply_factor);
  for (std::size_t i = 0; i < n; ++i) {
    fine.left[i] = apply_factor(i, i, 1);
    unit[i] = divides && unit[i] != 0 ? 1 : unit[i];
  }
  fine.right = scale_by_l1(fine.scaled, unit);
  for (std::size_t i = 0; i < n; ++i) {
    fine.left[i] *= fine.right[i];
  }
  if (modes.empty() && block == 1) {
    replace_poor_constant(fine.scaled, unit, fine.right);
  }
  return fine;
}

inline void isolate_dominant_rows(level& own) {
  numbers sizes;
  for (const numbers& of_row : own.modes) {
    sizes.push_back(0);
    for (const double mode : of_row) {
      sizes.back() += std::abs(mode);
    }
  }
  const numbers others = row_sums(own.a, [&](std::size_t i, std::size_t j, double value) {
    return i == j ? 0 : times(std::abs(value), sizes[j]);
  });
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (std::abs(entry(own.a, i, i)) * sizes[i] > 5 * others[i]) {
      std::ranges::fill(own.modes[i], 0);
    }
  }
}

// Aggregation

/// Each node's strong links, with their shares of its strongest.
inline rows strong_links(const level& own, double theta) {
  const std::size_t nodes = own.a.size() / own.block;
  const bool is_scalar = own.block == 1 && own.modes.front().size() == 1;
  std::vector<bool> has_mode(nodes);
  rows weights(nodes);
  for (std::size_t i = 0; i < own.a.size(); ++i) {
    const double sign = own.modes[i][0] < 0 ? 1 : -1;
    for (const auto& [j, value] : own.a[i]) {
      weights[i / own.block][j / own.block] +=
          times(value, is_scalar ? sign * own.modes[j][0] : value);
    }
    if (std::ranges::any_of(own.modes[i], [](double mode) { return mode != 0; })) {
      has_mode[i / own.block] = true;
    }
  }
  const double share = is_scalar ? theta : (theta / 3) * (theta / 3);
  rows links(nodes);
  for (std::size_t i = 0; i < nodes; ++i) {
    std::erase_if(weights[i], [&](const auto& link) {
      return link.first == i || link.second <= 0 || !has_mode[i] || !has_mode[link.first];
    });
    double strongest = 0;
    for (const auto& [j, weight] : weights[i]) {
      strongest = std::max(strongest, weight);
    }
    std::size_t most = 0;
    for (std::size_t row = i * own.block; row < (i + 1) * own.block; ++row) {
      most = std::clamp<std::size_t>(own.a[row].size(), most, 128);
    }
    for (const auto& [j, weight] : weights[i]) {
      if (weight >= share * strongest && links[i].size() < most) {
        links[i][j] = static_cast<double>(static_cast<float>(weight / strongest));
      }
    }
  }
  return links;
}

inline std::uint32_t priority_of(std::size_t node) {
  auto bits = static_cast<std::uint32_t>(node);
  for (const std::uint32_t odd : {0x2545F491U, 0x5851F42DU, 0x4F6CDD1DU}) {
    bits = (bits * odd) & 0x7FFFFFFFU;
    bits ^= bits >> 15U;
  }
  return bits + 1;
}

inline std::vector<bool> find_roots(const rows& links) {
  constexpr std::uint32_t root = ~0U;
  using keys = std::vector<std::uint32_t>;
  const auto spread = [&](const keys& own) {
    keys greatest = own;
    for (std::size_t i = 0; i < own.size(); ++i) {
      for (const auto& [j, share] : links[i]) {
        greatest[i] = std::max(greatest[i], own[j]);
      }
    }
    return greatest;
  };
  keys key(links.size());
  for (std::size_t i = 0; i < key.size(); ++i) {
    key[i] = links[i].empty() ? 0 : priority_of(i);
  }
  const auto is_open = [](std::uint32_t own) { return own != 0 && own != root; };
  while (std::ranges::any_of(key, is_open)) {
    const keys greatest = spread(spread(key));
    for (std::size_t i = 0; i < key.size(); ++i) {
      if (is_open(key[i]) && (greatest[i] == key[i] || greatest[i] == root)) {
        key[i] = greatest[i] == root ? 0 : root;
      }
    }
  }
  std::vector<bool> roots;
  for (const std::uint32_t own : key) {
    roots.push_back(own == root);
  }
  return roots;
}

struct aggregates {
  std::vector<std::optional<std::size_t>> of_row;
  std::size_t count = 0;
};

inline aggregates aggregate(const level& own, double theta) {
  const rows links = strong_links(own, theta);
  aggregates groups;
  std::vector<std::optional<std::size_t>> of_node;
  for (const bool is_root : find_roots(links)) {
    of_node.push_back(is_root ? std::optional(groups.count++) : std::nullopt);
  }
  for (int step = 0; step < 2; ++step) {
    const auto before = of_node;
    for (std::size_t i = 0; i < links.size(); ++i) {
      double strongest = 0;
      for (const auto& [j, share] : links[i]) {
        if (!before[i] && before[j] && share > strongest) {
          strongest = share;
          of_node[i] = before[j];
        }
      }
    }
  }
  for (std::size_t i = 0; i < own.a.size(); ++i) {
    groups.of_row.push_back(of_node[i / own.block]);
  }
  return groups;
}

// Transfers

/// What a refresh keeps of a step.
struct structure {
  aggregates groups;
  rows pattern;  ///< Of P, with zeros.
};

inline rows choose_pattern(const level& own, const aggregates& groups, bool is_symmetric,
                           double omega, double kappa) {
  const std::size_t width = own.modes.front().size();
  rows pattern(own.a.size());
  for (std::size_t i = 0; i < own.a.size(); ++i) {
    if (!groups.of_row[i]) {
      continue;
    }
    const std::size_t mine = *groups.of_row[i];
    std::map<std::size_t, double> shares{{mine, own.modes[i][0]}};
    for (const auto& [j, value] : own.a[i]) {
      if (const std::optional<std::size_t> other = groups.of_row[j]) {
        const double pull = is_symmetric ? value : std::min(value, entry(own.a, j, i));
        shares[*other] += times(-omega * pull, own.modes[j][0]);
      }
    }
    double largest = 0;
    for (const auto& [other, share] : shares) {
      largest = std::max(largest, std::abs(share));
    }
    for (const auto& [other, share] : shares) {
      const bool is_large = width > 1 || std::abs(share) >= kappa * largest;
      for (std::size_t m = 0; m < width && (other == mine || (is_large && shares.size() <= 64));
           ++m) {
        pattern[i][(other * width) + m] = 0;
      }
    }
  }
  return pattern;
}

/// R of the QR factorization of these rows.
inline dense triangle_of(const dense& members, std::size_t width) {
  double largest = 0;
  for (const numbers& row : members) {
    for (const double mode : row) {
      largest = std::max(largest, std::abs(mode));
    }
  }
  dense r(width, numbers(width));
  for (std::size_t a = 0; a < width; ++a) {
    for (std::size_t b = a; b < width; ++b) {
      for (const numbers& row : members) {
        r[a][b] += times(row[a] * over(1, largest), row[b] * over(1, largest));
      }
    }
    const double whole = r[a][a];
    for (std::size_t b = a; b < width; ++b) {
      for (std::size_t earlier = 0; earlier < a; ++earlier) {
        r[a][b] -= times(r[earlier][a], r[earlier][b]);
      }
    }
    const double pivot = r[a][a] > 1e-13 * whole ? std::sqrt(r[a][a]) : 0;
    std::ranges::transform(r[a], r[a].begin(), [&](double value) { return over(value, pivot); });
  }
  for (numbers& row : r) {
    std::ranges::transform(row, row.begin(), [&](double value) { return value * largest; });
  }
  return r;
}

struct tentative {
  rows t;
  dense coarse_modes;
};

inline tentative tentative_prolongator(const level& own, const aggregates& groups) {
  const std::size_t width = own.modes.front().size();
  std::vector<dense> members(groups.count);
  for (std::size_t i = 0; i < own.a.size(); ++i) {
    if (const std::optional<std::size_t> mine = groups.of_row[i]) {
      members[*mine].push_back(own.modes[i]);
    }
  }
  tentative made{rows(own.a.size()), {}};
  for (const dense& of_aggregate : members) {
    for (const numbers& row : triangle_of(of_aggregate, width)) {
      made.coarse_modes.push_back(row);
    }
  }
  for (std::size_t i = 0; i < own.a.size(); ++i) {
    for (std::size_t b = 0; groups.of_row[i] && b < width; ++b) {
      const std::size_t column = (*groups.of_row[i] * width) + b;
      double rest = own.modes[i][b];
      for (const auto& [earlier, value] : made.t[i]) {
        rest -= times(value, made.coarse_modes[earlier][b]);
      }
      made.t[i][column] = over(rest, made.coarse_modes[column][b]);
    }
  }
  return made;
}

inline rows smoothed(const rows& a, const tentative& from, rows p, double omega) {
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (const auto& [column, value] : from.t[i]) {
      p[i][column] += value;
    }
    const std::map<std::size_t, double> unsmoothed = p[i];
    bool drops = false;
    double lost = 0;
    for (const auto& [j, value] : a[i]) {
      for (const auto& [column, of_t] : from.t[j]) {
        const double term = times(-omega * value, of_t);
        if (p[i].contains(column)) {
          p[i][column] += term;
        } else {
          drops = true;
          lost += times(term, from.coarse_modes[column][0]);
        }
      }
    }
    double kept = 0;
    for (const auto& [column, value] : p[i]) {
      kept += times(std::abs(value), from.coarse_modes[column][0]);
    }
    for (auto& [column, value] : p[i]) {
      value += times(std::abs(value), over(lost, kept));
    }
    if (drops && from.t[i].size() > 1) {
      p[i] = unsmoothed;
    }
  }
  return p;
}

inline rows transposed(const rows& a, std::size_t cols) {
  rows mirror(cols);
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (const auto& [j, value] : a[i]) {
      mirror[j][i] = value;
    }
  }
  return mirror;
}

// The hierarchy

/// Returns the greatest noise of a pivot too. It works on the transpose.
inline std::pair<dense, double> inverse_of(const level& last, double rounding) {
  const std::size_t n = last.a.size();
  dense m(n, numbers(n));
  for (std::size_t at = 0; at < n * n; ++at) {
    m[at / n][at % n] = entry(last.a, at % n, at / n);
  }
  numbers noise = last.noise;
  std::vector<bool> done(n);
  double greatest = 0;
  for (std::size_t step = 0; step < n; ++step) {
    std::size_t k = 0;
    double size = -1;
    for (std::size_t i = 0; i < n; ++i) {
      if (!done[i] && std::abs(m[i][i]) / noise[i] > size) {
        size = std::abs(m[k = i][i]) / noise[i];
      }
    }
    done[k] = true;
    greatest = std::max(greatest, size <= rounding ? 0 : 1 / size);
    const double inverse = size <= rounding ? 1 : 1 / m[k][k];
    const numbers pivots = m[k];
    const double pivot_noise = noise[k];
    for (std::size_t i = 0; i < n; ++i) {
      const double factor = m[i][k] * inverse;
      for (std::size_t j = 0; j < n; ++j) {
        m[i][j] = i == k ? pivots[j] * inverse : m[i][j] - times(factor, pivots[j]);
      }
      m[i][k] = i == k ? inverse : -factor;
      noise[i] += times(factor * factor, pivot_noise);
    }
  }
  return {m, greatest};
}

struct step {
  structure kept;
  tentative before_smoothing;
  rows p;
  rows r;
};

struct hierarchy {
  numbers left;
  numbers right;
  bool is_symmetric = true;
  std::vector<level> levels{};
  std::vector<step> steps{};
  dense inverse{};  ///< The transpose of the last level's, if it is small enough.
  std::string end = "small_enough";
  bool fits_float = true;
};

inline std::size_t nonzeros(const rows& a) {
  return compressed<csr>(a, 0).values.size();
}

inline structure choose_structure(const level& own, bool is_symmetric, double omega) {
  aggregates groups = aggregate(own, 0.25);
  const bool spares = groups.count * own.modes.front().size() * 6 > own.a.size();
  groups = spares ? aggregate(own, 0.16) : groups;
  return {groups, choose_pattern(own, groups, is_symmetric, omega, spares ? 0.13 : 0.07)};
}

/// Adds a level, or says why not. `kept` is null unless this is a refresh.
inline std::optional<std::string> coarsen(hierarchy& h, const structure* kept, double rounding) {
  const level& own = h.levels.back();
  const std::size_t width = own.modes.front().size();
  const double omega = h.is_symmetric ? 1.6 : 1.2;
  step next{kept != nullptr ? *kept : choose_structure(own, h.is_symmetric, omega), {}, {}, {}};
  const std::size_t n = next.kept.groups.count * width;
  if (n == 0 || n > own.a.size() * 4 / 5) {
    return n == 0 ? "weakly_coupled" : "stalled";
  }
  next.before_smoothing = tentative_prolongator(own, next.kept.groups);
  next.p = smoothed(own.a, next.before_smoothing, next.kept.pattern, omega);
  const rows mirrored =
      mapped(own.a, [&](std::size_t i, std::size_t j, double) { return entry(own.a, j, i); });
  next.r = transposed(
      h.is_symmetric ? next.p : smoothed(mirrored, next.before_smoothing, next.kept.pattern, omega),
      n);
  const rows ap = product(own.a, next.p, n);
  level coarse{product(next.r, ap, n), width, next.before_smoothing.coarse_modes,
               row_sums(next.r, [&](std::size_t, std::size_t j, double value) {
                 return times(value * value, own.noise[j]);
               })};

  const rows& finest = h.levels.front().a;
  const std::size_t budget = std::max(nonzeros(finest), 4 * finest.size() * width) + 40'000;
  std::size_t all = nonzeros(coarse.a);
  for (std::size_t l = 1; l < h.levels.size(); ++l) {
    all += nonzeros(h.levels[l].a);
  }
  if (nonzeros(ap) > 4 * budget || all > 2 * budget) {
    return "too_dense";
  }

  numbers unit(n);
  for (std::size_t i = 0; i < n; ++i) {
    const double diagonal = entry(coarse.a, i, i);
    if (h.is_symmetric && diagonal < -rounding * coarse.noise[i]) {
      return "indefinite";
    }
    unit[i] = diagonal > rounding * coarse.noise[i] ? 1 / std::sqrt(diagonal) : 0;
  }
  const numbers w = scale_by_l1(coarse, unit);
  for (std::size_t i = 0; i < n; ++i) {
    coarse.noise[i] = w[i] != 0 ? coarse.noise[i] * w[i] * w[i] : 1;
    h.fits_float = h.fits_float && coarse.noise[i] <= 1e10;
  }
  next.p = mapped(next.p, [&](std::size_t, std::size_t j, double value) { return value * w[j]; });
  next.r = mapped(next.r, [&](std::size_t i, std::size_t, double value) { return value * w[i]; });
  h.steps.push_back(std::move(next));
  h.levels.push_back(std::move(coarse));
  return std::nullopt;
}

inline std::size_t apparent_block_size(const rows& a) {
  const auto same_column = [](const auto& one, const auto& other) {
    return one.first == other.first;
  };
  for (const std::size_t size : {6U, 4U, 3U, 2U}) {
    bool fits = a.size() % size == 0;
    for (std::size_t i = 0; fits && i < a.size(); ++i) {
      fits = std::ranges::equal(a[i], a[i - (i % size)], same_column);
    }
    if (fits) {
      return size;
    }
  }
  return 1;
}

/// With `earlier`, it is a refresh of that.
template <class Matrix>
hierarchy build(const Matrix& a, std::size_t block = 1, const dense& modes = {},
                const hierarchy* earlier = nullptr) {
  const double rounding = sizeof(a.values[0]) == sizeof(float) ? 0x1p-23 : 1e-13;
  const rows given = opened(sum_duplicates(a));
  const fine_level fine =
      scale_fine(given, block == 1 && modes.empty() ? apparent_block_size(given) : block, modes);
  hierarchy h{fine.left, fine.right, fine.is_symmetric, {fine.scaled}};
  h.fits_float = std::ranges::none_of(
      h.right, [largest = max(h.right)](double w) { return w != 0 && w < 1e-20 * largest; });
  while (h.levels.back().a.size() > 200) {
    isolate_dominant_rows(h.levels.back());
    const std::size_t depth = h.steps.size();
    const structure* const kept =
        earlier != nullptr && depth < earlier->steps.size() ? &earlier->steps[depth].kept : nullptr;
    if (const auto end = fine.has_zero_diagonal ? "zero_diagonal" : coarsen(h, kept, rounding)) {
      h.end = *end;
      return h;
    }
  }
  const auto [inverse, noise] = inverse_of(h.levels.back(), rounding);
  h.inverse = inverse;
  h.fits_float = h.fits_float && noise <= 1e10;
  return h;
}

}  // namespace model::multigrid
