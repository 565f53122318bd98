#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/sums_then.hpp>

#include "core/element_types.hpp"
#include "solve/cg_steps.hpp"

#if defined(__CUDACC__)
#include "solve/cuda/resident_cg.cuh"
#endif

#include <memory>
#include <optional>

// Conjugate gradients, whose recurrence is in cg_steps.hpp.
namespace sharded::detail::cg_steps {
namespace {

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
    return {.zero_diagonal = zero_diagonal_rule::none, .needs_definite = true};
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
    beta_.set(T{0}, group.where());
    stop_.lower(group.where());
    fill(group, v.p, T{0}, blocking::no);
    fill(group, v.q, T{0}, blocking::no);
    descend(group, v, {.is_start = true}, record);
  }

  void iterate(located<place_group> group, const linear_operator<T>& A, krylov_vectors<T>& v,
               std::size_t /*step*/, sharded_array<iteration_record> record) override {
    if (custom_) {
      custom_->apply(group, v.r, z_);
      transform_sums_then(group, zip(reads(v.r), reads(z_)).unless(stop_), curvature_terms{},
                          zip(updates(state_), writes(beta_), writes(stop_), writes(record)),
                          begin_iteration{});
    }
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

#if defined(__CUDACC__)
  void plan(located<place_group> group, const linear_operator<T>& A) override {
    if (!custom_ && !resident_) {
      resident_ = resident_cg<T>::plan(group, A, is_jacobi_);
    }
  }

  [[nodiscard]] bool iterate_block(located<place_group> group, const linear_operator<T>& A,
                                   krylov_vectors<T>& v,
                                   sharded_array<iteration_record>& log) override {
    if (resident_) {
      resident_->enqueue(group, A, v, {&state_, &scales_, &alpha_, &step_, &beta_, &stop_}, log);
    }
    return resident_.has_value();
  }
#endif

  [[nodiscard]] const sharded_array<T>* iterate_so_far(located<place_group> group,
                                                       krylov_vectors<T>& v) override {
    copy(group, v.x, v.q, blocking::no);
    step_to(group, v, v.q);
    return &v.q;
  }

  void finish(located<place_group> group, krylov_vectors<T>& v, std::size_t /*steps*/) override {
    step_to(group, v, v.x);
  }

 private:
  /// r -= alpha q, and what follows from that.
  void descend(located<place_group> group, krylov_vectors<T>& v, end_iteration end,
               sharded_array<iteration_record>& record) {
    const auto update_with = [&](auto terms) {
      transform_sums_then(
          group,
          zip(reads(scales_), reads(v.inverse_diagonal), updates(v.r), reads(alpha_), reads(v.q))
              .unless(stop_),
          terms, zip(updates(state_), updates(beta_), writes(stop_), writes(record)), end);
    };
    if (custom_) {
      update_with(norm_terms{});
    } else if (is_jacobi_) {
      update_with(residual_terms<true>{});
    } else {
      update_with(residual_terms<false>{});
    }
  }

  void step_to(located<place_group> group, const krylov_vectors<T>& v, sharded_array<T>& x) const {
    for_each(group, zip(updates(x), reads(v.p), reads(step_), reads(state_)), take_last_step{},
             blocking::no);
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
#if defined(__CUDACC__)
  std::optional<resident_cg<T>> resident_;
#endif
};

}  // namespace
}  // namespace sharded::detail::cg_steps

namespace sharded::detail {

template <sparse_value T>
method_pointer<T> make_cg(located<place_group> group, const krylov_setup<T>& setup,
                          const krylov_vectors<T>& vectors) {
  return std::make_unique<cg_steps::cg_method<T>>(group, setup, vectors);
}

SHARDED_INSTANTIATE(REAL, make_cg);

}  // namespace sharded::detail
