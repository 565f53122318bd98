#include "solve/krylov_driver.hpp"

#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/places/capture_error.hpp>

#include "comm/distribution.hpp"
#include "core/element_types.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace sharded::detail {

/// An iterate, and the tolerance that it meets.
struct iterate_quality {
  std::size_t iteration = 0;
  double residual = std::numeric_limits<double>::infinity();

  /// Until an iterate has beaten x = 0 there is no answer to lose, and the residual often climbs
  /// tens of times while the error falls.
  [[nodiscard]] bool is_much_better_than(double other) const {
    return !(other <= (residual < 1 ? 10 : 100) * residual);
  }
};

/// The way from the guess to a verdict, in one or more runs of iterations.
template <sparse_value T>
class krylov_driver<T>::attempt {
 public:
  attempt(krylov_driver& driver, located<place_group> group, const linear_operator<T>& A,
          const cg_options<T>& options, const stopping_criterion<T>& criterion,
          std::size_t max_iterations, bool reports_progress)
      : driver_(&driver),
        group_(group),
        matrix_(&A),
        options_(&options),
        criterion_(&criterion),
        max_iterations_(max_iterations),
        reports_progress_(reports_progress) {}

  [[nodiscard]] solve_result solve() {
    true_residual<T> residual = measure_guess();
    largest_of_guess_ = residual.largest_x;
    result_.history.push_back(residual.relative);
    double before = std::numeric_limits<double>::infinity();
    stop_reason ended = stop_reason::converged;
    while (true) {
      offer({result_.iterations, residual.attained});
      if (const std::optional<stop_reason> reason = verdict_on(residual, before, ended)) {
        result_.reason = *reason;
        break;
      }
      result_.restarts += result_.iterations != 0 ? 1U : 0U;
      before = residual.attained;
      const iterate_quality best_so_far = best_;
      ended = run_from(residual);
      if (ended == stop_reason::converged) {
        best_ = best_so_far;  // The recurrence may have claimed more than any x had.
      }
      residual = criterion_->measure();
    }
    result_.relative_residual = residual.relative;
    result_.scaled_residual = residual.scaled_relative;
    result_.attained_tolerance = residual.attained;
    result_.returned_iteration = result_.iterations;
    return std::move(result_);
  }

  /// A huge part of the guess in the null space shows in no residual, but its rounding does.
  [[nodiscard]] bool may_have_failed_by_its_guess() const noexcept {
    return criterion_->is_too_large(largest_of_guess_);
  }

  /// The iteration to go back to, if any, after a failure whose last x attained that tolerance.
  [[nodiscard]] std::optional<std::size_t> better_iteration(double attained) const {
    // Past a direction of the null space, x grows without bound while its residual may not.
    const bool came_back = attained < best_before_null_.residual / 10;
    if (std::isfinite(best_before_null_.residual) && !came_back) {
      return best_before_null_.iteration;
    }
    return best_.is_much_better_than(attained) ? std::optional(best_.iteration) : std::nullopt;
  }

 private:
  void offer(const iterate_quality& next) {
    if (next.residual < best_.residual) {
      best_ = next;
    }
  }

  [[nodiscard]] std::optional<stop_reason> defect_of_jacobi() const {
    const diagonal_defects defects = criterion_->defects();
    if (!driver_->is_jacobi_ || !(defects.mixed_signs || defects.zero)) {
      return std::nullopt;
    }
    return defects.mixed_signs ? stop_reason::indefinite : stop_reason::zero_diagonal;
  }

  /// Zero takes the place of a guess that would cost half the digits of b.
  [[nodiscard]] true_residual<T> measure_guess() const {
    const true_residual<T> residual = criterion_->measure();
    const auto far = static_cast<double>(1 / std::sqrt(std::numeric_limits<T>::epsilon()));
    if (residual.attained <= far || !std::isfinite(residual.largest_x) || defect_of_jacobi()) {
      return residual;
    }
    fill(group_, driver_->vectors_.x, T{0}, blocking::no);
    return criterion_->measure();
  }

  /// `before` is what the last run began from, and `ended` how it ended.
  [[nodiscard]] std::optional<stop_reason> verdict_on(const true_residual<T>& residual,
                                                      double before, stop_reason ended) const {
    // No residual shows an element of x that the matrix never uses.
    if (!std::isfinite(residual.attained) || !std::isfinite(residual.largest_x)) {
      return stop_reason::non_finite;
    }
    if (const std::optional<stop_reason> defect = defect_of_jacobi()) {
      return defect;
    }
    if (criterion_->is_met_by(residual)) {
      return criterion_->is_rhs_zero() ? stop_reason::zero_rhs : stop_reason::converged;
    }
    if (ended != stop_reason::converged) {
      const bool broke_down = ended == stop_reason::stagnation || ended == stop_reason::indefinite;
      // With both signs on the diagonal, p·Ap can vanish where A p does not.
      const bool is_singular =
          std::isfinite(best_before_null_.residual) && !criterion_->defects().mixed_signs;
      const stop_reason cause = is_singular ? stop_reason::stagnation : stop_reason::indefinite;
      return broke_down ? cause : ended;
    }
    if (residual.attained <= static_cast<double>(criterion_->target()) ||
        residual.attained >= before) {
      return stop_reason::stagnation;
    }
    if (result_.iterations >= max_iterations_) {
      return stop_reason::max_iterations;
    }
    return std::nullopt;
  }

  /// Iterates until the device stops, and returns why it did.
  [[nodiscard]] stop_reason run_from(const true_residual<T>& start) {
    krylov_method<T>& method = *driver_->method_;
    krylov_vectors<T>& vectors = driver_->vectors_;
    const int exponent = normal_exponent<T>(method.scaling_exponent(start));
    axpby(group_, std::ldexp(T{1}, exponent), vectors.r, T{0}, vectors.r, blocking::no);
    method.start(
        group_, vectors,
        {.unscale = std::ldexp(T{1}, -exponent),
         .scales = criterion_->scales_for(start, exponent),
         .limits = criterion_->limits_for(start, exponent, result_.iterations, max_iterations_)},
        driver_->log_.slice(0, 1));
    driver_->prepare_block(group_, *matrix_);

    double now = start.attained;
    double before = now;
    for (bool is_launched = false;;) {
      if (!is_launched) {
        launch_block();
      }
      copy(group_, driver_->log_, driver_->last_log_, blocking::no);
      // The next block keeps the device busy while the host waits for this one.
      is_launched = !driver_->is_eager_ && outlasts_block(before, now);
      if (is_launched) {
        launch_block();
      }
      before = now;
      for (const iteration_record& record : driver_->last_log_.to_host(group_.where())) {
        if (record.near_null && !std::isfinite(best_before_null_.residual)) {
          best_before_null_ = best_;
        }
        const bool counts = record.iterations != result_.iterations;
        if (counts) {
          result_.iterations = record.iterations;
          result_.history.push_back(record.residual);
          now = criterion_->worse_of(record.residual, record.scaled_residual);
          offer({record.iterations, now});
        }
        if (record.stopped) {
          if (counts) {
            method.finish(group_, vectors);
          }
          return record.reason;
        }
      }
      if (reports_progress_) {
        report_progress();
      }
    }
  }

  /// Some ranks may have no callback.
  void report_progress() const {
    together(internals::raw(driver_->vectors_.x).owners().get(), [&] {
      if (options_->on_progress) {
        options_->on_progress(result_.iterations, result_.history.back());
      }
    });
  }

  void launch_block() {
    if (!driver_->is_eager_) {
      driver_->block_.launch(group_.where());
    } else {
      driver_->enqueue_block(group_, *matrix_);
    }
  }

  /// Whether one more block, at the pace of the last, would leave the run unfinished.
  [[nodiscard]] bool outlasts_block(double before, double now) const {
    return max_iterations_ - result_.iterations > driver_->log_.size() &&
           now * (now / before) > static_cast<double>(criterion_->target());
  }

  krylov_driver* driver_;
  located<place_group> group_;
  const linear_operator<T>* matrix_;
  const cg_options<T>* options_;
  const stopping_criterion<T>* criterion_;
  std::size_t max_iterations_;
  bool reports_progress_;
  T largest_of_guess_ = 0;
  solve_result result_;
  iterate_quality best_;
  iterate_quality best_before_null_;
};

template <sparse_value T>
krylov_driver<T>::krylov_driver(located<place_group> group, const krylov_setup<T>& setup,
                                std::unique_ptr<krylov_method<T>> method)
    : method_(std::move(method)),
      is_jacobi_(setup.is_jacobi),
      is_eager_(!setup.may_capture),
      vectors_{
          .x = setup.make_vector(backing::separate),
          .r = setup.make_vector(setup.preconditioner ? backing::contiguous : backing::separate),
          .p = setup.make_vector(backing::contiguous),
          .q = setup.make_vector(setup.product_backing),
          .inverse_diagonal = setup.make_vector(setup.product_backing)},
      log_(sharded_array<iteration_record>::allocate(group,
                                                     {shard_spec{.size = setup.block_length}})) {
  log_.copy_from_host(std::vector<iteration_record>(log_.size()), blocking::yes, group.where());
  last_log_ = sharded_array<iteration_record>::allocate(
      group, {shard_spec{.size = log_.size(), .stream = group->make_stream(0, "solver log")}});
}

template <sparse_value T>
solve_result krylov_driver<T>::solve(located<place_group> group, const linear_operator<T>& A,
                                     const cg_options<T>& options, const sharded_array<T>& b,
                                     sharded_array<T>& x) {
  if (A.matrix() == nullptr) {
    block_ = {};  // The numbers that a function uses may have changed since the last solve.
  }
  copy(group, x, vectors_.x, blocking::no);
  const stopping_criterion<T> criterion(group, A, b, options, vectors_);
  if (criterion.is_rhs_zero()) {
    fill(group, vectors_.x, T{0}, blocking::no);
  }
  const std::size_t limit =
      options.max_iterations.value_or(std::max<std::size_t>(1000, 10 * b.size()));
  attempt first(*this, group, A, options, criterion, limit, true);
  solve_result result = first.solve();
  const bool drops_guess =
      result.reason == stop_reason::stagnation && first.may_have_failed_by_its_guess();
  if (drops_guess) {
    fill(group, vectors_.x, T{0}, blocking::no);
    first = attempt(*this, group, A, options, criterion, limit, true);
    result = first.solve();
  }
  if (result.reason == stop_reason::non_finite && result.iterations == 0) {
    return result;
  }
  if (const std::optional<std::size_t> better = first.better_iteration(result.attained_tolerance);
      !result.converged() && better && better != result.iterations) {
    // The iterations repeat exactly, so a solve that succeeds pays nothing for keeping the best x.
    if (drops_guess) {
      fill(group, vectors_.x, T{0}, blocking::no);
    } else {
      copy(group, x, vectors_.x, blocking::no);
    }
    const solve_result again = attempt(*this, group, A, options, criterion, *better, false).solve();
    result.relative_residual = again.relative_residual;
    result.scaled_residual = again.scaled_residual;
    result.attained_tolerance = again.attained_tolerance;
    result.returned_iteration = again.iterations;
  }
  copy(group, vectors_.x, x);
  return result;
}

template <sparse_value T>
void krylov_driver<T>::prepare_block(located<place_group> group, const linear_operator<T>& A) {
  if (!is_eager_ && block_.is_stale()) {
    try {
      block_ = capture_unseen(group, [&] { enqueue_block(group, A); });
    } catch (const capture_error&) {
      is_eager_ = true;
    }
  }
}

template <sparse_value T>
void krylov_driver<T>::enqueue_block(located<place_group> group, const linear_operator<T>& A) {
  for (std::size_t k = 0; k < log_.size(); ++k) {
    method_->iterate(group, A, vectors_, log_.slice(k, k + 1));
    // Eager iterations wait anyway, and those after the stop could be costly.
    if (is_eager_ && log_.slice(k, k + 1).to_host(group.where()).front().stopped) {
      return;
    }
  }
}

SHARDED_INSTANTIATE_CLASS(REAL, krylov_driver);

}  // namespace sharded::detail
