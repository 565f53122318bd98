#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/solve/linear_operator.hpp>
#include <sharded/solve/options.hpp>

#include "solve/diagonal.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

// When a solve has converged. The host decides that from the true residual, and the device ends a
// run of iterations from the recurrence's. There are two norms: the plain one, and the scaled one
// with each element divided by the diagonal.
namespace sharded::detail {

/// Powers of two that bring the elements of each norm near 1, so that their squares stay in range.
template <sparse_value T>
struct norm_scales {
  T plain;
  T scaled;

  [[nodiscard]] SHARDED_FN std::array<T, 2> squares(T r, T inverse_diagonal) const {
    const T first = multiply_rounded(plain, r);
    const T second = multiply_rounded(scaled, multiply_rounded(inverse_diagonal, r));
    return {multiply_rounded(first, first), multiply_rounded(second, second)};
  }
};

/// A weight for each equation, for a method that works in one norm. The weighted norm of a residual
/// is at least each relative residual that counts, times `unit`, which makes the first about 1.
template <sparse_value T>
struct residual_weights {
  T plain;
  T scaled;  ///< For the magnitude of the inverse diagonal.
  T unit;
};

/// What an iteration tells the host.
struct iteration_record {
  /// Relative. They are not set if the iteration broke down, and so did not count.
  double residual;
  double scaled_residual;
  std::size_t iterations;
  bool stopped;
  stop_reason reason;  ///< If it stopped. `converged` is still to be confirmed.
  /// Whether the run has met a direction that the matrix, but for its own rounding, maps to zero.
  bool near_null = false;
};

/// The device's part of the criterion, for one run.
template <sparse_value T>
struct run_limits {
  T norm_b;  ///< In the units of the run's `norm_scales`, like the next.
  T scaled_norm_b;
  T target;
  T scaled_target;
  T absolute_target;  ///< The absolute tolerance over |b|.
  std::size_t iterations;
  std::size_t max_iterations;

  /// From the two sums of squares. The reason is `max_iterations` if the run may go on.
  [[nodiscard]] SHARDED_FN iteration_record check(T squares, T scaled_squares) const {
    const T plain = std::sqrt(squares) / norm_b;
    const T scaled = std::sqrt(scaled_squares) / scaled_norm_b;
    stop_reason reason = stop_reason::max_iterations;
    if (!std::isfinite(plain)) {
      reason = stop_reason::non_finite;
    } else if (plain < absolute_target || (plain <= target && !(scaled > scaled_target))) {
      reason = stop_reason::converged;
    }
    return {static_cast<double>(plain), static_cast<double>(scaled), iterations,
            reason != stop_reason::max_iterations || iterations >= max_iterations, reason};
  }
};

/// A 2-norm of `root` times 2 to the `exponent`, which is that of the vector's largest element.
template <sparse_value T>
struct wide_norm {
  T root = 1;
  int exponent = 0;
};

template <sparse_value T>
struct true_residual {
  wide_norm<T> plain{};
  wide_norm<T> scaled{};
  T largest_x = 0;  ///< In magnitude, or NaN.
  double relative = 0;
  double scaled_relative = 0;
  double hidden_relative = 0;  ///< Of the equations that huge ones hide, if there are such.
  double attained = 0;         ///< The least tolerance that x meets.
};

/// The criterion of one solve. It borrows all that it is given, and its calls block.
template <sparse_value T>
class stopping_criterion {
 public:
  /// Fills the inverse diagonal and measures b. It reads x, and overwrites r, p and q.
  stopping_criterion(located<place_group> group, const linear_operator<T>& A,
                     const sharded_array<T>& b, const solve_options<T>& options,
                     krylov_vectors<T>& vectors, zero_diagonal_rule rule, std::uint64_t probes);

  [[nodiscard]] const diagonal_summary<T>& diagonal() const noexcept { return diagonal_; }
  [[nodiscard]] bool is_rhs_zero() const noexcept { return is_rhs_zero_; }

  /// Sets r = b - A x, and overwrites p and q.
  [[nodiscard]] true_residual<T> measure() const;
  /// The same before x has changed, or with x zero. A function that runs eagerly may be costly, and
  /// is not applied to a guess of zero.
  [[nodiscard]] true_residual<T> measure_guess() const;
  [[nodiscard]] bool is_met_by(const true_residual<T>& residual) const noexcept;

  /// How many times larger such an element of x is than those of the scaled b.
  [[nodiscard]] T size_beside_b(T element) const noexcept;

  /// The greater of the residuals that count, or NaN if either is.
  [[nodiscard]] double worse_of(double plain, double scaled) const noexcept;
  /// Where a run stops. Below the rounding of b, the recurrence says nothing of the true residual.
  [[nodiscard]] T target() const noexcept;

  /// For a run that begins with that residual, times 2 to the `exponent`.
  [[nodiscard]] static norm_scales<T> scales_for(const true_residual<T>& start, int exponent);
  [[nodiscard]] run_limits<T> limits_for(const true_residual<T>& start, int exponent,
                                         std::size_t iterations, std::size_t max_iterations) const;
  [[nodiscard]] residual_weights<T> weights_for(const true_residual<T>& start, int exponent) const;

 private:
  /// Notes whether one step of Jacobi meets equations that make up nearly all of b, as it meets
  /// those with a penalty. The plain norm then says nothing of the others.
  void find_hidden_equations();
  /// The same for huge equations that tie unknowns to one another, which take a few steps of CG. It
  /// starts from q, whose norm is `left`, and returns the part of that which the others account
  /// for.
  [[nodiscard]] double share_beside_ties(T left) const;
  /// The plain residual of the hidden equations, relative to their part of b.
  [[nodiscard]] double hidden_residual() const;
  /// The norm of q over the equations whose r is more than that share of their b. It clears the
  /// rest.
  [[nodiscard]] T unmet_norm(T share) const;
  /// Sets q to a product that is as large as the rounding errors of A x, over epsilon.
  void apply_to_perturbed_x(std::uint64_t draw) const;
  /// `measure`, given q = A x.
  [[nodiscard]] true_residual<T> measure_from_product() const;
  /// Sets r = b - q, and leaves the relative fields unset.
  [[nodiscard]] true_residual<T> subtract_product() const;
  [[nodiscard]] bool is_rounding(const wide_norm<T>& scaled) const;
  [[nodiscard]] double absolute_target() const noexcept;

  located<place_group> group_;
  const linear_operator<T>* matrix_;
  const sharded_array<T>* b_;
  const solve_options<T>* options_;
  krylov_vectors<T>* vectors_;
  diagonal_summary<T> diagonal_;
  bool is_rhs_zero_ = false;
  bool is_guess_zero_ = false;
  T hidden_norm_b_ = 0;  ///< Zero if no equations are hidden.
  /// Zero unless ties hide them. Else the least tolerance that the rounding of the ties allows.
  double limit_of_ties_ = 0;
  wide_norm<T> norm_b_;
  wide_norm<T> scaled_norm_b_;
};

/// The nearest exponent whose power of two is normal, and has a normal reciprocal.
template <sparse_value T>
[[nodiscard]] constexpr int normal_exponent(int exponent) noexcept {
  constexpr int reach = std::numeric_limits<T>::max_exponent - 2;
  return std::clamp(exponent, -reach, reach);
}

}  // namespace sharded::detail
