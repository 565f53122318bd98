#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/sums_then.hpp>

#include "core/element_types.hpp"
#include "solve/krylov_method.hpp"
#include "solve/row_terms.hpp"

#include <array>
#include <limits>
#include <memory>
#include <optional>

// Conjugate gradients. An iteration is
//
//     x += alpha p;  p = z + beta p;  q = A p;  alpha = r·z / p·q;
//     r -= alpha q;  z = M r;  beta = r·z / old r·z
//
// Its step to x is thus left for the next one to take, in the pass that reads p anyway. The scalar
// steps run on the device, at the end of the two reductions.
namespace sharded::detail {
namespace {

template <sparse_value T>
struct cg_state {
  run_limits<T> limits;
  T unscale;
  T rho;  ///< r·z
  /// With Jacobi, the rounding error of p·Ap: epsilon times p·Dp, for the diagonal D.
  T noise;
  bool near_null = false;
};

/// x += step p, and p = z + beta p.
struct update_direction {
  template <sparse_value T>
  SHARDED_FN void operator()(T& x, T& p, T step, T beta, T z) const {
    x = add_multiple(x, step, p);
    p = add_multiple(z, beta, p);
  }
  template <sparse_value T>
  SHARDED_FN void operator()(T& x, T& p, T step, T beta, T r, T inverse_diagonal) const {
    (*this)(x, p, step, beta, multiply_rounded(inverse_diagonal, r));
  }
};

/// The terms of p·Ap, and of its rounding error where no recurrence gives that.
struct curvature_terms {
  template <sparse_value T>
  SHARDED_FN std::array<T, 1> operator()(T p, T q) const {
    return {multiply_rounded(p, q)};
  }
  template <sparse_value T>
  SHARDED_FN std::array<T, 2> operator()(T p, T q, T inverse_diagonal) const {
    const T tiny = multiply_rounded(std::numeric_limits<T>::epsilon(), p);
    return {multiply_rounded(p, q), std::fabs(multiply_rounded(tiny, p / inverse_diagonal))};
  }
};

/// alpha = r·z / p·q, and the step, which is alpha for the x that is not scaled.
struct choose_step {
  template <sparse_value T, std::size_t Count>
  SHARDED_FN void operator()(const std::array<T, Count>& sums, cg_state<T>& state, T& alpha,
                             T& step, bool& stop, iteration_record& record) const {
    const T curvature = sums[0];
    const T noise = Count == 1 ? state.noise : sums[Count - 1];
    const T next = state.rho / curvature;
    // p lies in the null space. The part of b there cannot be met, and the residual turns away.
    const bool singular = std::isfinite(curvature) && std::fabs(curvature) <= noise;
    // A singular matrix that was assembled, or printed with 15 digits, is only this near to one.
    constexpr T assembly_epsilons = std::same_as<T, double> ? 450 : 1;
    state.near_null =
        state.near_null || (std::isfinite(curvature) &&
                            std::fabs(curvature) <= multiply_rounded(assembly_epsilons, noise));
    const bool sign_changed = alpha != 0 && (next < 0) != (alpha < 0);
    alpha = next;
    step = multiply_rounded(alpha, state.unscale);
    const bool finite = std::isfinite(curvature) && std::isfinite(step);
    stop = singular || sign_changed || !finite;
    const stop_reason breakdown = finite ? stop_reason::indefinite : stop_reason::non_finite;
    record = {0,
              0,
              state.limits.iterations,
              stop,
              singular ? stop_reason::stagnation : breakdown,
              state.near_null};
  }
};

/// r -= alpha q
struct update_residual {
  template <sparse_value T>
  SHARDED_FN void operator()(T& r, T alpha, T q) const {
    r = add_multiple(r, -alpha, q);
  }
};

/// The terms of the two norms and of r·z. Given alpha and q, it first updates r.
template <bool IsJacobi>
struct residual_terms {
  template <sparse_value T>
  SHARDED_FN std::array<T, 3> operator()(const norm_scales<T>& scales, T inverse_diagonal, T r,
                                         T z) const {
    const std::array<T, 2> squares = scales.squares(r, inverse_diagonal);
    return {squares[0], squares[1], multiply_rounded(r, z)};
  }
  template <sparse_value T>
  SHARDED_FN std::array<T, 3> operator()(const norm_scales<T>& scales, T inverse_diagonal, T& r,
                                         T alpha, T q) const {
    update_residual{}(r, alpha, q);
    return (*this)(scales, inverse_diagonal, r,
                   IsJacobi ? multiply_rounded(inverse_diagonal, r) : r);
  }
};

/// beta = r·z over the one before, and whether the run goes on.
struct choose_direction {
  bool is_start;

  template <sparse_value T>
  SHARDED_FN void operator()(const std::array<T, 3>& sums, cg_state<T>& state, T& beta, bool& stop,
                             iteration_record& record) const {
    using limits = std::numeric_limits<T>;
    const T rho = sums[2];
    beta = is_start ? T{0} : rho / state.rho;
    state.rho = rho;
    state.noise = add_multiple(multiply_rounded(limits::epsilon(), std::fabs(rho)), beta,
                               multiply_rounded(beta, state.noise));
    state.limits.iterations += is_start ? 0U : 1U;
    record = state.limits.check(sums[0], sums[1]);
    if (record.reason == stop_reason::max_iterations) {
      if (!std::isfinite(rho)) {
        record.reason = stop_reason::non_finite;
      } else if (!is_start && std::fabs(rho) < limits::min()) {
        record.reason = stop_reason::converged;  // It underflows, and a restart scales it anew.
      } else if (rho == 0 || beta < 0) {
        record.reason = stop_reason::indefinite_preconditioner;
      }
      record.stopped = record.stopped || record.reason != stop_reason::max_iterations;
    }
    record.near_null = state.near_null;
    stop = record.stopped;
  }
};

template <sparse_value T>
class cg_method final : public krylov_method<T> {
 public:
  cg_method(located<place_group> group, const krylov_setup<T>& setup, const krylov_vectors<T>& v)
      : custom_(setup.preconditioner),
        is_jacobi_(setup.is_jacobi),
        z_(custom_ ? vector_like(group, v.p) : sharded_array<T>()),
        state_(group),
        scales_(group),
        alpha_(group),
        step_(group),
        beta_(group),
        stop_(group) {}

  [[nodiscard]] method_traits traits() const noexcept override {
    return {.zero_diagonal = zero_diagonal_rule::none,
            .needs_definite = true,
            .plans_preconditioner = true};
  }

  /// With Jacobi r·z comes near 1, and otherwise r does.
  [[nodiscard]] int scaling_exponent(const true_residual<T>& residual) const override {
    return is_jacobi_ ? krylov_method<T>::scaling_exponent(residual) : -residual.plain.exponent;
  }

  void start(located<place_group> group, krylov_vectors<T>& v, const run_start<T>& run,
             sharded_array<iteration_record> record) override {
    state_.set({.limits = run.limits, .unscale = run.unscale, .rho = 0, .noise = 0}, group.where());
    scales_.set(run.scales, group.where());
    alpha_.set(T{0}, group.where());
    step_.set(T{0}, group.where());
    stop_.lower(group.where());
    fill(group, v.p, T{0}, blocking::no);
    fill(group, v.q, T{0}, blocking::no);
    descend(group, v, {.is_start = true}, record);
  }

  void iterate(located<place_group> group, const linear_operator<T>& A, krylov_vectors<T>& v,
               std::size_t /*step*/, sharded_array<iteration_record> record) override {
    const auto turn_towards = [&](const auto&... z) {
      for_each(
          group,
          zip(updates(v.x), updates(v.p), reads(step_), reads(beta_), reads(z)...).unless(stop_),
          update_direction{}, blocking::no);
    };
    const auto find_step = [&](const auto&... diagonal) {
      transform_sums_then(
          group, zip(reads(v.p), reads(v.q), reads(diagonal)...).unless(stop_), curvature_terms{},
          zip(updates(state_), updates(alpha_), writes(step_), writes(stop_), writes(record)),
          choose_step{});
    };
    if (is_jacobi_) {
      turn_towards(v.r, v.inverse_diagonal);
      A.apply(group, v.p, v.q);
      find_step();
    } else {
      turn_towards(custom_ ? z_ : v.r);
      A.apply(group, v.p, v.q);
      find_step(v.inverse_diagonal);
    }
    descend(group, v, {.is_start = false}, record);
  }

  [[nodiscard]] const sharded_array<T>* iterate_so_far(located<place_group> group,
                                                       krylov_vectors<T>& v) override {
    copy(group, v.x, v.q, blocking::no);
    axpby(group, step_, v.p, T{1}, v.q, blocking::no);
    return &v.q;
  }

  void finish(located<place_group> group, krylov_vectors<T>& v, run_end end) override {
    if (end.last_counted) {
      axpby(group, step_, v.p, T{1}, v.x, blocking::no);
    }
  }

 private:
  /// r -= alpha q, then z and beta.
  void descend(located<place_group> group, krylov_vectors<T>& v, choose_direction choose,
               sharded_array<iteration_record>& record) {
    const auto find_direction = [&](auto terms, auto... operands) {
      transform_sums_then(
          group, zip(reads(scales_), reads(v.inverse_diagonal), operands...).unless(stop_), terms,
          zip(updates(state_), writes(beta_), writes(stop_), writes(record)), choose);
    };
    if (is_jacobi_) {
      find_direction(residual_terms<true>{}, updates(v.r), reads(alpha_), reads(v.q));
    } else if (custom_) {
      for_each(group, zip(updates(v.r), reads(alpha_), reads(v.q)).unless(stop_), update_residual{},
               blocking::no);
      custom_->apply(group, v.r, z_);
      find_direction(residual_terms<false>{}, reads(v.r), reads(z_));
    } else {
      find_direction(residual_terms<false>{}, updates(v.r), reads(alpha_), reads(v.q));
    }
  }

  std::optional<linear_operator<T>> custom_;
  bool is_jacobi_;
  sharded_array<T> z_;  ///< Only for a preconditioner of the caller's.
  device_scalar<cg_state<T>> state_;
  device_scalar<norm_scales<T>> scales_;
  device_scalar<T> alpha_;
  device_scalar<T> step_;
  device_scalar<T> beta_;
  stop_flag stop_;
};

}  // namespace

template <sparse_value T>
method_pointer<T> make_cg(located<place_group> group, const krylov_setup<T>& setup,
                          const krylov_vectors<T>& vectors) {
  return std::make_unique<cg_method<T>>(group, setup, vectors);
}

SHARDED_INSTANTIATE(REAL, make_cg);

}  // namespace sharded::detail
