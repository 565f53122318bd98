#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/for_each.hpp>

#include "core/element_types.hpp"
#include "solve/diagonal.hpp"
#include "solve/row_terms.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

namespace sharded::detail {
namespace {

/// A size that goes into the preconditioner is the mean of this many.
constexpr std::uint64_t norm_probes = 16;

struct keep_greater_magnitude {
  template <sparse_value T>
  SHARDED_FN void operator()(T& greatest, T value) const {
    greatest = greatest < std::fabs(value) ? std::fabs(value) : greatest;
  }
};

/// Inverts an entry unless it is zero. The terms are the reciprocal, its negative, 1 for a zero,
/// and the magnitude.
struct invert_entry {
  template <sparse_value T>
  SHARDED_FN std::array<T, 4> operator()(T& entry) const {
    if (entry == 0) {
      return {0, 0, 1, 0};
    }
    constexpr T largest = std::numeric_limits<T>::max();
    const T magnitude = std::fabs(entry);
    const T inverse = 1 / entry;
    entry = std::isinf(inverse) ? std::copysign(largest, inverse) : inverse;
    return {entry, -entry, 0, magnitude};
  }
};

/// Replaces a zero. The term is 1 if its row, seen through a product, or its b is not zero.
template <sparse_value T>
struct replace_zero {
  T replacement;

  SHARDED_FN std::array<T, 1> operator()(T& inverse, T product, T b) const {
    const bool is_zero = inverse == 0;
    inverse = is_zero ? replacement : inverse;
    return {is_zero && (product != 0 || b != 0) ? T{1} : T{0}};
  }
};

/// Keeps an entry, or makes it zero if it is no more than this share of its row. The terms are 1 if
/// it then needs a stand-in, and 1 if it was not zero before.
template <sparse_value T>
struct drop_weak_entry {
  T share;

  SHARDED_FN std::array<T, 2> operator()(T& entry, T row_size) const {
    if (row_size == 0 || !(std::fabs(entry) <= multiply_rounded(share, row_size))) {
      return {0, 0};
    }
    const T was_tiny = entry != 0 ? T{1} : T{0};
    entry = 0;
    return {1, was_tiny};
  }
};

/// What a probe's elements are scaled by: a power of the magnitudes in `inverse_diagonal`.
enum class probe_scale : std::uint8_t { none, root, reciprocal_root };

/// Zero stays zero.
struct take_root {
  bool is_reciprocal;

  template <sparse_value T>
  SHARDED_FN void operator()(T& out, T value) const {
    const T root = std::sqrt(std::fabs(value));
    out = is_reciprocal && root != 0 ? 1 / root : root;
  }
};

struct add_to_mean_magnitude {
  template <sparse_value T>
  SHARDED_FN void operator()(T& mean, T value) const {
    // The magnitude of such a product is about 0.6 of the row's norm.
    mean = add_multiple(mean, static_cast<T>(1 / (0.6 * norm_probes)), std::fabs(value));
  }
};

/// The term is 1 if the entry is still zero.
struct stand_in_for_zero {
  bool squares;

  template <sparse_value T>
  SHARDED_FN std::array<T, 1> operator()(T& entry, T size) const {
    entry = entry != 0 ? entry : multiply_rounded(size, squares ? size : T{1});
    return {entry == 0 ? T{1} : T{0}};
  }
};

struct term_and_its_square {
  template <sparse_value T>
  SHARDED_FN std::array<T, 2> operator()(T a, T b) const {
    return {multiply_rounded(a, b), square(multiply_rounded(a, b))};
  }
};

struct classify_row_sum {
  template <sparse_value T>
  SHARDED_FN std::array<std::uint64_t, 4> operator()(T sum, T diagonal) const {
    return {std::fabs(sum) < std::fabs(diagonal) / 100 ? 1U : 0U, diagonal > 0 ? 1U : 0U,
            diagonal < 0 ? 1U : 0U, std::isfinite(sum) ? 0U : 1U};
  }
};

struct hash_element {
  template <sparse_value T>
  SHARDED_FN std::array<std::uint64_t, 1> operator()(T value, std::size_t row) const {
    unsigned_of_size<sizeof(T)> own = 0;
    memcpy(&own, &value, sizeof(T));
    const std::uint64_t bits = (own + (row * 0x9E3779B97F4A7C15U)) * 0xD6E8FEB86659FD93U;
    return {(bits ^ (bits >> 32U)) * 0xD6E8FEB86659FD93U};
  }
};

/// Sets p to a vector whose terms in a product do not cancel.
template <sparse_value T>
void draw_vector(located<place_group> group, krylov_vectors<T>& v, std::uint64_t draw,
                 probe_scale scale) {
  if (scale == probe_scale::none) {
    fill(group, v.p, T{1}, blocking::no);
  } else {
    for_each(group, zip(writes(v.p), reads(v.inverse_diagonal)),
             take_root{scale == probe_scale::reciprocal_root}, blocking::no);
  }
  for_each(group, v.p, perturb{draw}, blocking::no);
}

/// Sets q to A times such a vector.
template <sparse_value T>
void probe(located<place_group> group, const linear_operator<T>& A, krylov_vectors<T>& v,
           std::uint64_t draw, probe_scale scale = probe_scale::none) {
  draw_vector(group, v, draw, scale);
  A.apply(group, v.p, v.q);
}

/// u·Av for two draws, and the sum of the squares of its terms.
template <sparse_value T>
std::array<T, 2> bilinear_form(located<place_group> group, const linear_operator<T>& A,
                               krylov_vectors<T>& v, std::uint64_t left, std::uint64_t right,
                               probe_scale scale) {
  probe(group, A, v, right, scale);
  draw_vector(group, v, left, scale);
  return transform_sums(group, zip(reads(v.p), reads(v.q)), term_and_its_square{});
}

template <sparse_value T>
void find_row_sizes(located<place_group> group, const linear_operator<T>& A, krylov_vectors<T>& v,
                    sharded_array<T>& sizes, std::uint64_t probes) {
  fill(group, sizes, probes != 0 ? T{0} : T{1}, blocking::no);
  for (std::uint64_t draw = 1; draw <= probes; ++draw) {
    probe(group, A, v, draw);
    for_each(group, zip(updates(sizes), reads(v.q)), keep_greater_magnitude{}, blocking::no);
  }
}

/// Works on the diagonal before it is inverted. Returns whether it replaced more than zeros.
template <sparse_value T>
bool replace_zeros(located<place_group> group, const linear_operator<T>& A, krylov_vectors<T>& v,
                   zero_diagonal_rule rule) {
  const bool is_schur = rule == zero_diagonal_rule::schur;
  const bool takes_tiny = rule != zero_diagonal_rule::row_size;
  find_row_sizes(group, A, v, v.r, takes_tiny ? size_probes : 0);
  const auto entries = [&] { return zip(updates(v.inverse_diagonal), reads(v.r)); };
  const auto replace_by_norms = [&](probe_scale of_diagonal) {
    fill(group, v.r, T{0}, blocking::no);
    for (std::uint64_t draw = 1; draw <= norm_probes; ++draw) {
      probe(group, A, v, draw, of_diagonal);
      for_each(group, zip(updates(v.r), reads(v.q)), add_to_mean_magnitude{}, blocking::no);
    }
    const bool squares = of_diagonal != probe_scale::none;
    return greatest_terms(group, entries(), stand_in_for_zero{squares})[0] > 0;
  };
  const auto share = static_cast<T>(takes_tiny ? tiny_share : 0);
  const auto [weak, tiny] = greatest_terms(group, entries(), drop_weak_entry<T>{share});
  if (weak > 0 && (!is_schur || replace_by_norms(probe_scale::reciprocal_root))) {
    replace_by_norms(probe_scale::none);
  }
  return tiny > 0;
}

}  // namespace

template <sparse_value T>
diagonal_summary<T> invert_diagonal(located<place_group> group, const linear_operator<T>& A,
                                    const sharded_array<T>& b, krylov_vectors<T>& vectors,
                                    zero_diagonal_rule rule, std::uint64_t probes) {
  sharded_array<T>& inverse = vectors.inverse_diagonal;
  bool replaced_tiny = false;
  if (!A.has_diagonal()) {
    find_row_sizes(group, A, vectors, inverse, probes);
  } else {
    A.diagonal(group, inverse);
    replaced_tiny = rule != zero_diagonal_rule::none && replace_zeros(group, A, vectors, rule);
  }
  const auto [positive, negative, zeros, largest_entry] =
      greatest_terms(group, zip(updates(inverse)), invert_entry{});
  diagonal_summary<T> summary{.mixed_signs = positive > 0 && negative > 0,
                              .replaced_tiny = replaced_tiny,
                              .largest = largest_entry,
                              .spread = largest_entry * std::max(positive, negative)};
  if (zeros > 0) {
    probe(group, A, vectors, 0);
    const T largest = negative > positive ? -negative : positive;
    summary.zero = greatest_terms(group, zip(updates(inverse), reads(vectors.q), reads(b)),
                                  replace_zero<T>{largest != 0 ? largest : T{1}})[0] > 0;
  }
  return summary;
}

template <sparse_value T>
bool is_symmetric(located<place_group> group, const linear_operator<T>& A, operator_role role,
                  krylov_vectors<T>& vectors) {
  const probe_scale scale =
      role == operator_role::system ? probe_scale::root : probe_scale::reciprocal_root;
  const std::array<T, 2> one = bilinear_form(group, A, vectors, 1, 2, scale);
  const std::array<T, 2> other = bilinear_form(group, A, vectors, 2, 1, scale);
  // Entries that were summed in another order, or printed with 15 digits, pass.
  constexpr T of_sums = (std::same_as<T, double> ? 4500 : 100) * std::numeric_limits<T>::epsilon();
  const T rounding = A.is_inexact() ? static_cast<T>(1e-3) : of_sums;
  const T size = std::sqrt(one[1] + other[1]);
  return std::isfinite(size) && std::fabs(one[0] - other[0]) <= rounding * size;
}

template <sparse_value T>
row_sum_summary summarize_row_sums(located<place_group> group, const linear_operator<T>& A,
                                   krylov_vectors<T>& vectors) {
  A.diagonal(group, vectors.inverse_diagonal);
  fill(group, vectors.p, T{1}, blocking::no);
  A.apply(group, vectors.p, vectors.q);
  const auto [nearly_zero, positive, negative, not_finite] = transform_sums(
      group, zip(reads(vectors.q), reads(vectors.inverse_diagonal)), classify_row_sum{});
  return {nearly_zero, positive != 0 && negative != 0, not_finite == 0};
}

template <sparse_value T>
std::uint64_t digest_of_values(located<place_group> group, const linear_operator<T>& A,
                               krylov_vectors<T>& vectors) {
  probe(group, A, vectors, 0);
  return transform_sums(group, zip(reads(vectors.q), global_index), hash_element{})[0];
}

SHARDED_INSTANTIATE(REAL, summarize_row_sums);
SHARDED_INSTANTIATE(REAL, digest_of_values);
SHARDED_INSTANTIATE(REAL, invert_diagonal);
SHARDED_INSTANTIATE(REAL, is_symmetric);

}  // namespace sharded::detail
