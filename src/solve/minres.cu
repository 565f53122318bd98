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

// MINRES, after Paige and Saunders. An iteration is a step of Lanczos, with vectors u that are not
// normalized,
//
//     q = A p - (beta / old beta) old u;  alpha = p·q;  u = q - (alpha / beta) u;
//     z = M u;  beta = sqrt(u·z)
//
// and a rotation (c, s) that extends the QR factors of its tridiagonal matrix by the column
// (epsilon, delta, gamma):
//
//     w = (p - epsilon older w - delta old w) / gamma;  x += phi w;
//     r = s^2 r - (phi / gamma) u;  p = z / beta
//
// The method minimizes a norm that depends on M, so r is kept to give the criterion's two.
namespace sharded::detail::minres_steps {
namespace {

/// What the vectors are multiplied by.
template <sparse_value T>
struct lanczos_factors {
  T of_old_u;
  T of_u;
};

template <sparse_value T>
struct step_factors {
  T epsilon;
  T delta;
  T over_gamma;
  T of_w;  ///< phi, for the x that is not scaled.
  T of_r;
  T of_u;
  T of_z;
};

template <sparse_value T>
struct run_state {
  run_monitor<T> monitor;
  T unscale;
  T sign = 1;  ///< That of a definite preconditioner.
  T alpha = 0;
  T beta = 0;
  T c = -1;
  T s = 0;
  T next_epsilon = 0;  ///< These two are of the next column, after the rotation before the last.
  T next_delta = 0;
  T phi_left = 0;  ///< The norm that is minimized.
  T largest_column = 0;
  bool near_null = false;
};

struct subtract_old_u {
  template <sparse_value T>
  SHARDED_FN std::array<T, 1> operator()(T& q, T old_u, T p, const lanczos_factors<T>& by) const {
    q = add_multiple(q, -by.of_old_u, old_u);
    return {multiply_rounded(p, q)};
  }
};

struct note_alpha {
  template <sparse_value T>
  SHARDED_FN void operator()(const std::array<T, 1>& sums, run_state<T>& state,
                             lanczos_factors<T>& by) const {
    state.alpha = sums[0];
    by.of_u = state.alpha / state.beta;
  }
};

struct next_u {
  template <sparse_value T>
  SHARDED_FN void operator()(T& old_u, T& u, T& z, T q, T inverse, const lanczos_factors<T>& by,
                             const row_factors<T>& row) const {
    old_u = u;
    u = add_multiple(q, -by.of_u, u);
    z = row.precondition(u, std::fabs(inverse));
  }
};

struct beta_term {
  template <sparse_value T>
  SHARDED_FN std::array<T, 1> operator()(T u, T z) const {
    return {multiply_rounded(u, z)};
  }
};

struct choose_rotation {
  bool is_start;

  template <sparse_value T>
  SHARDED_FN void operator()(const std::array<T, 1>& sums, run_state<T>& state,
                             lanczos_factors<T>& lanczos, step_factors<T>& step, bool& stop,
                             iteration_record& record) const {
    state.sign = is_start && sums[0] < 0 ? T{-1} : state.sign;
    const T square = multiply_rounded(state.sign, sums[0]);
    const T beta = std::sqrt(square);
    step = {0, 0, 0, 0, 1, 0, beta == 0 ? T{0} : state.sign / beta};
    stop = true;
    if (!std::isfinite(square)) {
      record = state.monitor.broken(stop_reason::non_finite);
    } else if (square < 0 || (is_start && square == 0)) {
      record = state.monitor.broken(stop_reason::indefinite_preconditioner);
    } else {
      stop = !is_start && !rotate(state, beta, step);
      record = state.monitor.broken(stop_reason::stagnation);
    }
    record.near_null = state.near_null;
    state.phi_left = is_start ? beta : state.phi_left;
    lanczos.of_old_u = is_start ? T{0} : beta / state.beta;
    state.beta = beta;
  }

  /// False if the tridiagonal matrix is singular, so that no step can lower the residual.
  template <sparse_value T>
  SHARDED_FN static bool rotate(run_state<T>& state, T beta, step_factors<T>& step) {
    constexpr T epsilon = std::numeric_limits<T>::epsilon();
    const auto [c, s, alpha, above] = std::array{state.c, state.s, state.alpha, state.next_delta};
    const T diagonal = add_multiple(multiply_rounded(s, above), -c, alpha);
    const T gamma = norm_of_pair(diagonal, beta);
    step.epsilon = state.next_epsilon;
    step.delta = add_multiple(multiply_rounded(c, above), s, alpha);
    state.next_epsilon = multiply_rounded(s, beta);
    state.next_delta = multiply_rounded(-c, beta);
    const T column = norm_of_pair(alpha, beta);
    state.largest_column = state.largest_column < column ? column : state.largest_column;
    // This is |A r| / (|A| |r|). Once r lies in the null space, x grows without bound.
    const T slope = norm_of_pair(diagonal, state.next_delta) / state.largest_column;
    state.near_null = state.near_null || slope <= multiply_rounded(T{16}, std::sqrt(epsilon));
    if (!(gamma > multiply_rounded(16 * epsilon, state.largest_column))) {
      return false;
    }
    state.c = diagonal / gamma;
    state.s = beta / gamma;
    const T phi = multiply_rounded(state.c, state.phi_left);
    state.phi_left = multiply_rounded(state.s, state.phi_left);
    step.over_gamma = 1 / gamma;
    step.of_w = multiply_rounded(phi, state.unscale);
    step.of_r = multiply_rounded(state.s, state.s);
    step.of_u = phi / gamma;
    return true;
  }
};

/// Updates w, x, r and p. The terms are those of the two norms.
struct take_step {
  template <sparse_value T>
  SHARDED_FN std::array<T, 2> operator()(T& x, T& r, T& p, T& old_w, T& w, T u, T z, T inverse,
                                         const step_factors<T>& by,
                                         const norm_scales<T>& scales) const {
    const T next = multiply_rounded(
        by.over_gamma, add_multiple(add_multiple(p, -by.epsilon, old_w), -by.delta, w));
    old_w = w;
    w = next;
    x = add_multiple(x, by.of_w, w);
    r = add_multiple(multiply_rounded(by.of_r, r), -by.of_u, u);
    p = multiply_rounded(by.of_z, z);
    return scales.squares(r, inverse);
  }
};

struct check_convergence {
  bool is_start;

  template <sparse_value T>
  SHARDED_FN void operator()(const std::array<T, 2>& sums, run_state<T>& state, bool& stop,
                             iteration_record& record) const {
    record = state.monitor.record(sums[0], sums[1], is_start);
    record.near_null = state.near_null;
    if (state.beta == 0) {
      run_monitor<T>::stop_for(record, stop_reason::indefinite_preconditioner);
    }
    stop = record.stopped;
  }
};

template <sparse_value T>
class method final : public krylov_method<T> {
 public:
  method(located<place_group> group, const krylov_setup<T>& setup, const krylov_vectors<T>& v)
      : custom_(setup.preconditioner),
        old_u_(vector_like(group, v.x)),
        u_(vector_like(group, v.r)),
        z_(vector_like(group, v.r)),
        old_w_(vector_like(group, v.x)),
        w_(vector_like(group, v.x)),
        state_(group),
        lanczos_(group),
        step_(group),
        factors_(group),
        scales_(group),
        stop_(group) {}

  [[nodiscard]] method_traits traits() const noexcept override {
    return {.zero_diagonal = zero_diagonal_rule::schur, .plans_preconditioner = true};
  }

  void start(located<place_group> group, krylov_vectors<T>& v, const run_start<T>& run,
             sharded_array<iteration_record> record) override {
    state_.set({.monitor = {run.limits, run.watch}, .unscale = run.unscale}, group.where());
    lanczos_.set({.of_old_u = 0, .of_u = 0}, group.where());
    factors_.set(run.factors, group.where());
    scales_.set(run.scales, group.where());
    stop_.lower(group.where());
    for (sharded_array<T>* vector : {&u_, &old_w_, &w_, &v.p}) {
      fill(group, *vector, T{0}, blocking::no);
    }
    copy(group, v.r, v.q, blocking::no);
    advance(group, v, true, record);
  }

  void iterate(located<place_group> group, const linear_operator<T>& A, krylov_vectors<T>& v,
               std::size_t /*step*/, sharded_array<iteration_record> record) override {
    A.apply(group, v.p, v.q);
    transform_sums_then(group,
                        zip(updates(v.q), reads(old_u_), reads(v.p), reads(lanczos_)).unless(stop_),
                        subtract_old_u{}, zip(updates(state_), updates(lanczos_)), note_alpha{});
    advance(group, v, false, record);
  }

 private:
  /// All that follows alpha. At the start it makes u from r, and takes no step.
  void advance(located<place_group> group, krylov_vectors<T>& v, bool is_start,
               sharded_array<iteration_record>& record) {
    for_each(group,
             zip(writes(old_u_), updates(u_), writes(z_), reads(v.q), reads(v.inverse_diagonal),
                 reads(lanczos_), reads(factors_))
                 .unless(stop_),
             next_u{}, blocking::no);
    if (custom_) {
      custom_->apply(group, u_, z_);
    }
    transform_sums_then(
        group, zip(reads(u_), reads(z_)).unless(stop_), beta_term{},
        zip(updates(state_), updates(lanczos_), writes(step_), writes(stop_), writes(record)),
        choose_rotation{is_start});
    transform_sums_then(
        group,
        zip(updates(v.x), updates(v.r), updates(v.p), updates(old_w_), updates(w_), reads(u_),
            reads(z_), reads(v.inverse_diagonal), reads(step_), reads(scales_))
            .unless(stop_),
        take_step{}, zip(updates(state_), writes(stop_), writes(record)),
        check_convergence{is_start});
  }

  std::optional<linear_operator<T>> custom_;
  sharded_array<T> old_u_;
  sharded_array<T> u_;
  sharded_array<T> z_;
  sharded_array<T> old_w_;
  sharded_array<T> w_;
  device_scalar<run_state<T>> state_;
  device_scalar<lanczos_factors<T>> lanczos_;
  device_scalar<step_factors<T>> step_;
  device_scalar<row_factors<T>> factors_;
  device_scalar<norm_scales<T>> scales_;
  stop_flag stop_;
};

}  // namespace
}  // namespace sharded::detail::minres_steps

namespace sharded::detail {

template <sparse_value T>
method_pointer<T> make_minres(located<place_group> group, const krylov_setup<T>& setup,
                              const krylov_vectors<T>& vectors) {
  return std::make_unique<minres_steps::method<T>>(group, setup, vectors);
}

SHARDED_INSTANTIATE(REAL, make_minres);

}  // namespace sharded::detail
