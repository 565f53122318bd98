#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/sum.hpp>

#include "core/element_types.hpp"
#include "solve/row_terms.hpp"
#include "solve/stopping_criterion.hpp"

#include <cstdint>

namespace sharded::detail {
namespace {

/// The rounding of A x is taken to be up to this many epsilons of A times the perturbed x.
constexpr int rounding_epsilons = 8;
constexpr std::uint64_t rounding_probes = 3;
/// Equations hide others if their diagonal is this much larger, and they make up all but this part
/// of b.
constexpr double hiding_ratio = 1e3;

/// r = b - q, and the magnitudes of r, of the scaled r and of x.
struct subtract_and_bound {
  template <sparse_value T>
  SHARDED_FN std::array<T, 3> operator()(T& r, T b, T q, T inverse_diagonal, T x) const {
    r = b - q;
    return {std::fabs(r), std::fabs(multiply_rounded(inverse_diagonal, r)), std::fabs(x)};
  }
};

struct divide_by_diagonal {
  template <sparse_value T>
  SHARDED_FN void operator()(T& quotient, T value, T inverse_diagonal) const {
    quotient = multiply_rounded(inverse_diagonal, value);
  }
};

/// Clears the value of an equation that is met, to this share of its own b.
template <sparse_value T>
struct clear_if_met {
  T share;

  SHARDED_FN void operator()(T& value, T r, T b) const {
    value = std::fabs(r) <= multiply_rounded(share, std::fabs(b)) ? T{0} : value;
  }
};

/// r -= alpha q, and the terms of the two norms and of r·z.
template <sparse_value T>
struct step_and_measure {
  norm_scales<T> scales;
  T alpha;

  SHARDED_FN std::array<T, 3> operator()(T& r, T q, T inverse_diagonal) const {
    r = add_rounded(r, multiply_rounded(-alpha, q));
    const std::array<T, 2> squares = scales.squares(r, inverse_diagonal);
    return {squares[0], squares[1], multiply_rounded(r, multiply_rounded(inverse_diagonal, r))};
  }
};

/// p = z + beta p
template <sparse_value T>
struct turn_direction {
  T beta;

  SHARDED_FN void operator()(T& p, T r, T inverse_diagonal) const {
    p = add_rounded(multiply_rounded(inverse_diagonal, r), multiply_rounded(beta, p));
  }
};

template <sparse_value T>
struct scaled_squares {
  norm_scales<T> scales;

  SHARDED_FN std::array<T, 2> operator()(T value, T inverse_diagonal) const {
    return scales.squares(value, inverse_diagonal);
  }
};

template <sparse_value T>
std::array<T, 2> sum_squares(located<place_group> group, const sharded_array<T>& values,
                             const sharded_array<T>& inverse_diagonal, norm_scales<T> scales) {
  return transform_sums(group, zip(reads(values), reads(inverse_diagonal)),
                        scaled_squares<T>{scales});
}

template <sparse_value T>
int exponent_of(T largest) {
  return largest > 0 && std::isfinite(largest) ? normal_exponent<T>(std::ilogb(largest)) : 0;
}

template <sparse_value T>
double norm_ratio(const wide_norm<T>& top, const wide_norm<T>& bottom) {
  return std::ldexp(static_cast<double>(top.root / bottom.root), top.exponent - bottom.exponent);
}

}  // namespace

template <sparse_value T>
stopping_criterion<T>::stopping_criterion(located<place_group> group, const linear_operator<T>& A,
                                          const sharded_array<T>& b,
                                          const solve_options<T>& options,
                                          krylov_vectors<T>& vectors, zero_diagonal_rule rule,
                                          std::uint64_t probes)
    : group_(group),
      matrix_(&A),
      b_(&b),
      options_(&options),
      vectors_(&vectors),
      diagonal_(invert_diagonal(group, A, b, vectors, rule, probes)) {
  fill(group, vectors.q, T{0}, blocking::no);
  const true_residual<T> of_zero = subtract_product();
  is_rhs_zero_ = of_zero.plain.root == 0;
  is_guess_zero_ = of_zero.largest_x == 0;
  norm_b_ = is_rhs_zero_ ? wide_norm<T>() : of_zero.plain;
  scaled_norm_b_ = of_zero.scaled.root == 0 ? wide_norm<T>() : of_zero.scaled;
  if (static_cast<double>(diagonal_.spread) > hiding_ratio && options.norm == residual_norm::both &&
      A.has_diagonal()) {
    find_hidden_equations();
  }
}

template <sparse_value T>
void stopping_criterion<T>::find_hidden_equations() {
  auto& [x, r, p, q, inverse] = *vectors_;
  for_each(group_, zip(writes(p), reads(*b_), reads(inverse)), divide_by_diagonal{}, blocking::no);
  matrix_->apply(group_, p, q);
  static_cast<void>(subtract_product());
  copy(group_, r, q, blocking::no);
  const T left = unmet_norm(static_cast<T>(1 / hiding_ratio));
  hidden_norm_b_ = norm_ratio<T>({left, 0}, norm_b_) < 1 / hiding_ratio ? left : T{0};
  // An odd part of b keeps a system of small whole numbers from cancelling by chance.
  axpby(group_, static_cast<T>(-0.3819660112501051), *b_, T{1}, q, blocking::no);
  const T mixed = unmet_norm(static_cast<T>(1 / hiding_ratio));
  if (const double share = share_beside_ties(mixed); share < 1 / hiding_ratio) {
    constexpr auto rounding = static_cast<double>(4 * std::numeric_limits<T>::epsilon());
    hidden_norm_b_ = static_cast<T>(share * static_cast<double>(mixed));
    limit_of_ties_ = std::pow(rounding / share, 2);
  }
}

// While CG meets the ties, the plain residual falls fast and the scaled one does not.
template <sparse_value T>
double stopping_criterion<T>::share_beside_ties(T left) const {
  constexpr std::size_t most_steps = 64;
  auto& [x, r, p, q, inverse] = *vectors_;
  if (!std::isnormal(left)) {
    return 1;
  }
  axpby(group_, std::ldexp(T{1}, -exponent_of(left)), q, T{0}, r, blocking::no);
  for_each(group_, zip(writes(p), reads(r), reads(inverse)), divide_by_diagonal{}, blocking::no);
  const norm_scales<T> scales{1, std::ldexp(T{1}, -exponent_of(norm2(group_, p)))};
  const auto take_step = [&](T alpha) {
    return transform_sums(group_, zip(updates(r), reads(q), reads(inverse)),
                          step_and_measure<T>{scales, alpha});
  };
  const std::array<T, 3> first = take_step(0);
  T rho = first[2];
  double share = 1;
  for (std::size_t step = 0; step < most_steps; ++step) {
    matrix_->apply(group_, p, q);
    const auto [plain, scaled, next_rho] = take_step(rho / dot(group_, p, q));
    const double now = std::sqrt(static_cast<double>(plain) / static_cast<double>(first[0]) /
                                 (static_cast<double>(scaled) / static_cast<double>(first[1])));
    // Ties of several sizes may take a step before they begin to fall.
    const bool has_settled = !(now < (step == 0 ? 0.9 : 0.7) * share);
    share = now > 0 && now < share ? now : share;
    if (has_settled || now == 0) {
      break;
    }
    for_each(group_, zip(updates(p), reads(r), reads(inverse)), turn_direction<T>{next_rho / rho},
             blocking::no);
    rho = next_rho;
  }
  return share;
}

template <sparse_value T>
T stopping_criterion<T>::unmet_norm(T share) const {
  for_each(group_, zip(updates(vectors_->q), reads(vectors_->r), reads(*b_)),
           clear_if_met<T>{share}, blocking::no);
  return norm2(group_, vectors_->q);
}

template <sparse_value T>
double stopping_criterion<T>::hidden_residual() const {
  constexpr T rounding = rounding_epsilons * std::numeric_limits<T>::epsilon();
  // What is left in a tie is a force on its unknowns, however small it is beside the tie's b.
  const T share = std::max(limit_of_ties_ > 0 ? T{0} : target(), 2 * rounding);
  copy(group_, vectors_->r, vectors_->q, blocking::no);
  const T unmet = unmet_norm(share);
  // It stays under what x = 0 attains, so that the first run counts as progress.
  const double relative = std::min(static_cast<double>(unmet / hidden_norm_b_), 0.5);
  if (relative <= options_->tolerance) {
    return relative;
  }
  // One stiff spring can make up all the rounding, and its two terms can cancel in one draw.
  for (std::uint64_t draw = 0; draw < rounding_probes; ++draw) {
    apply_to_perturbed_x(draw);
    if (unmet <= rounding * unmet_norm(share)) {
      return relative * relative;
    }
  }
  return relative;
}

template <sparse_value T>
void stopping_criterion<T>::apply_to_perturbed_x(std::uint64_t draw) const {
  copy(group_, vectors_->x, vectors_->p, blocking::no);
  for_each(group_, vectors_->p, perturb{draw}, blocking::no);
  matrix_->apply(group_, vectors_->p, vectors_->q);
}

template <sparse_value T>
true_residual<T> stopping_criterion<T>::subtract_product() const {
  auto& [x, r, p, q, inverse] = *vectors_;
  const auto [largest, largest_scaled, largest_x] = greatest_terms(
      group_, zip(writes(r), reads(*b_), reads(q), reads(inverse), reads(x)), subtract_and_bound{});
  true_residual<T> found{.plain = {.exponent = exponent_of(largest)},
                         .scaled = {.exponent = exponent_of(largest_scaled)},
                         .largest_x = largest_x};
  const std::array<T, 2> sums = sum_squares(group_, r, inverse, scales_for(found, 0));
  found.plain.root = std::sqrt(sums[0]);
  found.scaled.root = std::sqrt(sums[1]);
  return found;
}

template <sparse_value T>
true_residual<T> stopping_criterion<T>::measure() const {
  copy(group_, vectors_->x, vectors_->p, blocking::no);
  matrix_->apply(group_, vectors_->p, vectors_->q);
  return measure_from_product();
}

template <sparse_value T>
true_residual<T> stopping_criterion<T>::measure_guess() const {
  if (!is_guess_zero_ || matrix_->may_capture()) {
    return measure();
  }
  fill(group_, vectors_->q, T{0}, blocking::no);
  return measure_from_product();
}

template <sparse_value T>
true_residual<T> stopping_criterion<T>::measure_from_product() const {
  true_residual<T> found = subtract_product();
  found.relative = norm_ratio(found.plain, norm_b_);
  found.scaled_relative = norm_ratio(found.scaled, scaled_norm_b_);
  found.attained = worse_of(found.relative, found.scaled_relative);
  // An x that has blown up has large rounding errors too, so half the digits are still required.
  if (found.attained > std::max(found.relative, options_->tolerance) && found.attained < 1 &&
      is_rounding(found.scaled)) {
    found.attained = std::max(found.relative, found.attained * found.attained);
  }
  if (hidden_norm_b_ > 0 && found.attained < 0.5) {
    found.hidden_relative = hidden_residual();
    found.attained =
        std::max({found.attained, found.hidden_relative, std::min(limit_of_ties_, 0.5)});
  }
  return found;
}

template <sparse_value T>
bool stopping_criterion<T>::is_rounding(const wide_norm<T>& scaled) const {
  auto& [x, r, p, q, inverse] = *vectors_;
  apply_to_perturbed_x(0);
  const T squares = sum_squares(group_, q, inverse, {0, std::ldexp(T{1}, -scaled.exponent)})[1];
  return scaled.root <= rounding_epsilons * std::numeric_limits<T>::epsilon() * std::sqrt(squares);
}

template <sparse_value T>
bool stopping_criterion<T>::is_met_by(const true_residual<T>& residual) const noexcept {
  return residual.attained <= options_->tolerance || residual.relative < absolute_target();
}

template <sparse_value T>
T stopping_criterion<T>::size_beside_b(T element) const noexcept {
  return std::ldexp(element, -scaled_norm_b_.exponent);
}

template <sparse_value T>
double stopping_criterion<T>::worse_of(double plain, double scaled) const noexcept {
  return options_->norm == residual_norm::both && (plain < scaled || std::isnan(scaled)) ? scaled
                                                                                         : plain;
}

template <sparse_value T>
T stopping_criterion<T>::target() const noexcept {
  return std::max(static_cast<T>(options_->tolerance), std::numeric_limits<T>::epsilon());
}

template <sparse_value T>
double stopping_criterion<T>::absolute_target() const noexcept {
  return std::ldexp(options_->absolute_tolerance, -norm_b_.exponent) /
         static_cast<double>(norm_b_.root);
}

template <sparse_value T>
norm_scales<T> stopping_criterion<T>::scales_for(const true_residual<T>& start, int exponent) {
  return {std::ldexp(T{1}, normal_exponent<T>(-start.plain.exponent - exponent)),
          std::ldexp(T{1}, normal_exponent<T>(-start.scaled.exponent - exponent))};
}

template <sparse_value T>
run_limits<T> stopping_criterion<T>::limits_for(const true_residual<T>& start, int exponent,
                                                std::size_t iterations,
                                                std::size_t max_iterations) const {
  const norm_scales<T> scales = scales_for(start, exponent);
  const auto in_units = [exponent](const wide_norm<T>& norm, T scale) {
    return std::ldexp(norm.root, norm.exponent + exponent + std::ilogb(scale));
  };
  T scaled_target =
      options_->norm == residual_norm::both ? target() : std::numeric_limits<T>::infinity();
  if (start.hidden_relative > static_cast<double>(target())) {
    // The device does not see those equations, so it lowers the scaled residual in proportion.
    scaled_target *=
        static_cast<T>(std::min(1.0, start.scaled_relative / start.hidden_relative / 10));
  }
  return {.norm_b = in_units(norm_b_, scales.plain),
          .scaled_norm_b = in_units(scaled_norm_b_, scales.scaled),
          .target = target(),
          .scaled_target = scaled_target,
          .absolute_target = static_cast<T>(absolute_target()),
          .iterations = iterations,
          .max_iterations = max_iterations};
}

template <sparse_value T>
residual_weights<T> stopping_criterion<T>::weights_for(const true_residual<T>& start,
                                                       int exponent) const {
  const int size = normal_exponent<T>(exponent_of(worse_of(start.relative, start.scaled_relative)));
  const auto weight = [&](const wide_norm<T>& norm) {
    return std::ldexp(1 / norm.root, normal_exponent<T>(-norm.exponent - exponent - size));
  };
  return {.plain = weight(norm_b_),
          .scaled = options_->norm == residual_norm::both ? weight(scaled_norm_b_) : T{0},
          .unit = std::ldexp(T{1}, -size)};
}

SHARDED_INSTANTIATE_CLASS(REAL, stopping_criterion);

}  // namespace sharded::detail
