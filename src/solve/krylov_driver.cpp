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
  attempt(krylov_driver& driver, located<place_group> group, const krylov_problem<T>& problem,
          const stopping_criterion<T>& criterion, bool reports_progress)
      : driver_(&driver),
        group_(group),
        problem_(problem),
        criterion_(&criterion),
        reports_progress_(reports_progress),
        watch_{.patience = problem.patience} {}

  [[nodiscard]] solve_result solve() {
    true_residual<T> residual = measure_guess();
    largest_of_guess_ = residual.largest_x;
    result_.history.push_back(residual.relative);
    double before = std::numeric_limits<double>::infinity();
    stop_reason ended = stop_reason::converged;
    while (true) {
      note_measured(residual);
      if (const std::optional<stop_reason> reason = verdict_on(residual, before, ended)) {
        result_.reason = *reason;
        break;
      }
      result_.restarts += result_.iterations != 0 ? 1U : 0U;
      before = residual.attained;
      const iterate_quality best_so_far = best_;
      const std::size_t first = result_.iterations;
      const stop_reason next = run_from(residual);
      // A restart that breaks down at once only shows the last breakdown again.
      ended =
          result_.iterations == first && is_breakdown(ended) && is_breakdown(next) ? ended : next;
      if (ended == stop_reason::converged) {
        best_ = best_so_far;  // The recurrence may have claimed more than any x had.
      }
      // M r says little of r, so should r be too large, the next cycle asks for more.
      if (ended == stop_reason::converged && driver_->setup_.is_left) {
        ended = result_.iterations != first ? stop_reason::max_iterations : stop_reason::stagnation;
        tightening_ /= 4;
      }
      residual = criterion_->measure();
    }
    last_ = {result_.iterations, residual};
    return std::move(result_);
  }

  [[nodiscard]] const measured_iterate& last() const noexcept { return last_; }

  /// A huge part of the guess in the null space shows in no residual, but its rounding does.
  [[nodiscard]] bool may_have_failed_by_its_guess() const noexcept {
    return criterion_->size_beside_b(largest_of_guess_) >
           1 / std::sqrt(std::numeric_limits<T>::epsilon());
  }

  [[nodiscard]] bool may_have_drifted(T largest_x) const noexcept {
    return criterion_->size_beside_b(largest_x) > 1000;
  }

  /// Past a direction of the null space, x grows without bound while its residual may not.
  [[nodiscard]] bool is_lost_in_null_space(double attained) const noexcept {
    return std::isfinite(best_before_null_.residual) &&
           !(attained < best_before_null_.residual / 10);
  }

  /// The iteration to go back to, if any, after a failure whose last x attained that tolerance.
  [[nodiscard]] std::optional<std::size_t> better_iteration(double attained) const {
    if (is_lost_in_null_space(attained)) {
      return best_before_null_.iteration;
    }
    const bool is_better = driver_->traits_.needs_definite
                               ? best_.is_much_better_than(attained)
                               : driver_->traits_.cycle == 0 &&
                                     best_.residual < driver_->best_measured_.residual.attained;
    return is_better ? std::optional(best_.iteration) : std::nullopt;
  }

 private:
  /// A method gives up after this many runs in a row that each gained less than a thousandth.
  static constexpr std::size_t most_idle_runs = 3;

  [[nodiscard]] static bool is_breakdown(stop_reason reason) noexcept {
    return reason == stop_reason::rho_breakdown || reason == stop_reason::alpha_breakdown ||
           reason == stop_reason::omega_breakdown;
  }

  void offer(const iterate_quality& next) {
    if (next.residual < best_.residual) {
      best_ = next;
    }
  }

  void note_measured(const true_residual<T>& residual) {
    offer({result_.iterations, residual.attained});
    if (driver_->traits_.needs_definite || criterion_->is_met_by(residual)) {
      return;
    }
    if (residual.attained < driver_->best_measured_.residual.attained &&
        std::isfinite(residual.largest_x)) {
      driver_->best_measured_ = {result_.iterations, residual};
      copy(group_, driver_->vectors_->x, driver_->best_x_, blocking::no);
    }
    // GMRES may lower one norm at the cost of the other.
    const double size = problem_.options->norm == residual_norm::both
                            ? norm_of_pair(residual.relative, residual.scaled_relative)
                            : residual.relative;
    idle_runs_ = size < 0.999 * least_size_ ? 0 : idle_runs_ + 1;
    least_size_ = idle_runs_ == 0 ? size : least_size_;
  }

  [[nodiscard]] std::optional<stop_reason> defect_of_jacobi() const {
    const diagonal_summary<T>& diagonal = criterion_->diagonal();
    const bool is_indefinite = diagonal.mixed_signs && driver_->traits_.needs_definite;
    if (!driver_->setup_.is_jacobi || !(is_indefinite || diagonal.zero)) {
      return std::nullopt;
    }
    return is_indefinite ? stop_reason::indefinite : stop_reason::zero_diagonal;
  }

  /// Zero takes the place of a guess that would cost half the digits of b.
  [[nodiscard]] true_residual<T> measure_guess() const {
    const true_residual<T> residual = criterion_->measure_guess();
    const auto far = static_cast<double>(1 / std::sqrt(std::numeric_limits<T>::epsilon()));
    if (residual.attained <= far || !std::isfinite(residual.largest_x) || defect_of_jacobi()) {
      return residual;
    }
    fill(group_, driver_->vectors_->x, T{0}, blocking::no);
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
      return driver_->traits_.needs_definite ? cause_for_cg(ended) : unless_restart_may_help(ended);
    }
    if (residual.attained <= static_cast<double>(criterion_->target()) ||
        residual.attained >= before) {
      return stop_reason::stagnation;
    }
    if (result_.iterations >= problem_.max_iterations) {
      return stop_reason::max_iterations;
    }
    return std::nullopt;
  }

  [[nodiscard]] stop_reason cause_for_cg(stop_reason ended) const {
    const bool broke_down = ended == stop_reason::stagnation || ended == stop_reason::indefinite;
    // With both signs on the diagonal, p·Ap can vanish where A p does not.
    const bool is_singular =
        std::isfinite(best_before_null_.residual) && !criterion_->diagonal().mixed_signs;
    const stop_reason cause = is_singular ? stop_reason::stagnation : stop_reason::indefinite;
    return broke_down ? cause : ended;
  }

  [[nodiscard]] std::optional<stop_reason> unless_restart_may_help(stop_reason ended) const {
    const bool ended_cycle = ended == stop_reason::max_iterations;
    const bool broke_down = is_breakdown(ended);
    if (!(ended_cycle || broke_down) || result_.iterations >= problem_.max_iterations) {
      return ended;
    }
    const bool may_idle = ended_cycle && problem_.options->runs_to_limit;
    if ((idle_runs_ >= most_idle_runs && !may_idle) || result_.iterations >= watch_.deadline) {
      return broke_down ? ended : stop_reason::stagnation;
    }
    return std::nullopt;
  }

  [[nodiscard]] run_start<T> start_of_run(const true_residual<T>& start, int exponent,
                                          std::size_t limit) const {
    const krylov_setup<T>& setup = driver_->setup_;
    const residual_weights<T> weights = criterion_->weights_for(start, exponent);
    const T largest = criterion_->diagonal().largest;
    const int size = std::isnormal(largest) && !setup.preconditioner ? std::ilogb(largest) : 0;
    run_limits<T> limits = criterion_->limits_for(start, exponent, result_.iterations, limit);
    limits.target *= tightening_;
    limits.absolute_target *= tightening_;
    return {
        .unscale = std::ldexp(T{1}, -exponent),
        .scales = criterion_->scales_for(start, exponent),
        .limits = limits,
        .watch = watch_,
        .factors = {.plain_weight = weights.plain,
                    .scaled_weight = weights.scaled,
                    .uniform = setup.is_jacobi ? 0 : std::ldexp(T{1}, -normal_exponent<T>(size))},
        .weighted_unit = weights.unit};
  }

  /// Iterates until the device stops, and returns why it did.
  [[nodiscard]] stop_reason run_from(const true_residual<T>& start) {
    krylov_method<T>& method = *driver_->method_;
    krylov_vectors<T>& vectors = *driver_->vectors_;
    const std::size_t first = result_.iterations;
    const std::size_t left = problem_.max_iterations - first;
    const std::size_t cycle = driver_->traits_.cycle;
    const std::size_t limit = first + (cycle != 0 ? std::min(cycle, left) : left);
    const int exponent = normal_exponent<T>(method.scaling_exponent(start));
    axpby(group_, std::ldexp(T{1}, exponent), vectors.r, T{0}, vectors.r, blocking::no);
    method.start(group_, vectors, start_of_run(start, exponent, limit), driver_->log_.slice(0, 1));

    double now = start.attained;
    double before = now;
    std::size_t launched = 0;
    for (bool is_launched = false;;) {
      if (!is_launched) {
        launch_block(launched++);
      }
      copy(group_, driver_->log_, driver_->last_log_, blocking::no);
      // The next block keeps the device busy while the host waits for this one.
      is_launched = driver_->setup_.may_capture && !problem_.options->on_iteration &&
                    outlasts_block(before, now, limit);
      if (is_launched) {
        launch_block(launched++);
      }
      before = now;
      for (const iteration_record& record : driver_->last_log_.to_host(group_.where())) {
        const bool counts = record.iterations != result_.iterations;
        now = note_record(record).value_or(now);
        if (record.stopped) {
          method.finish(group_, vectors, result_.iterations - first);
        }
        if (counts && reports_progress_ && problem_.options->on_iteration) {
          report_iteration(record.stopped ? &vectors.x : method.iterate_so_far(group_, vectors));
        }
        if (record.stopped) {
          return record.reason;
        }
      }
      if (reports_progress_) {
        report_progress();
      }
    }
  }

  /// Returns its residual, if the iteration counts.
  std::optional<double> note_record(const iteration_record& record) {
    if (record.near_null && !std::isfinite(best_before_null_.residual)) {
      best_before_null_ = best_;
    }
    if (record.iterations == result_.iterations) {
      return std::nullopt;
    }
    result_.iterations = record.iterations;
    result_.history.push_back(record.residual);
    const double residual = criterion_->worse_of(record.residual, record.scaled_residual);
    offer({record.iterations, residual});
    watch_.note(residual, record.iterations);
    return residual;
  }

  /// Some ranks may have no callback.
  void report_progress() const {
    together(internals::raw(driver_->vectors_->x).owners().get(), [&] {
      if (problem_.options->on_progress) {
        problem_.options->on_progress(problem_.earlier_iterations + result_.iterations,
                                      result_.history.back());
      }
    });
  }

  void report_iteration(const sharded_array<T>* x) const {
    together(internals::raw(driver_->vectors_->x).owners().get(), [&] {
      problem_.options->on_iteration(
          {problem_.earlier_iterations + result_.iterations, result_.history.back(), x});
    });
  }

  /// `count` have been launched in this run.
  void launch_block(std::size_t count) {
    const std::size_t index = count % driver_->blocks_.size();
    driver_->prepare_block(group_, *problem_.matrix, index);
    if (driver_->setup_.may_capture) {
      driver_->blocks_[index].launch(group_.where());
    } else {
      driver_->enqueue_block(group_, *problem_.matrix, index);
    }
  }

  /// Whether one more block, at twice the pace of the last, would leave the run unfinished.
  [[nodiscard]] bool outlasts_block(double before, double now, std::size_t limit) const {
    return limit - result_.iterations > driver_->log_.size() &&
           now * (now / before) * (now / before) > static_cast<double>(criterion_->target());
  }

  krylov_driver* driver_;
  located<place_group> group_;
  krylov_problem<T> problem_;
  const stopping_criterion<T>* criterion_;
  bool reports_progress_;
  stall_watch watch_;  ///< As the device has it.
  T largest_of_guess_ = 0;
  T tightening_ = 1;  ///< What the targets of a run are multiplied by.
  solve_result result_;
  measured_iterate last_;
  iterate_quality best_;
  iterate_quality best_before_null_;
  double least_size_ = std::numeric_limits<double>::infinity();
  std::size_t idle_runs_ = 0;
};

template <sparse_value T>
krylov_driver<T>::krylov_driver(located<place_group> group, const krylov_setup<T>& setup,
                                krylov_vectors<T>& vectors, method_pointer<T> method)
    : method_(std::move(method)),
      traits_(method_->traits()),
      setup_(setup),
      vectors_(&vectors),
      best_x_(traits_.needs_definite ? sharded_array<T>() : vector_like(group, vectors.x)),
      log_(sharded_array<iteration_record>::allocate(group,
                                                     {shard_spec{.size = setup.block_length}})),
      blocks_(std::max<std::size_t>(1, ceil_div(traits_.cycle, setup.block_length))) {
  log_.copy_from_host(std::vector<iteration_record>(log_.size()), blocking::yes, group.where());
  last_log_ = sharded_array<iteration_record>::allocate(
      group, {shard_spec{.size = log_.size(), .stream = group->make_stream(0, "solver log")}});
}

template <sparse_value T>
solve_result krylov_driver<T>::solve(located<place_group> group, const krylov_problem<T>& problem) {
  if (problem.matrix->matrix() == nullptr) {
    // The numbers that a function uses may have changed since the last solve.
    blocks_ = std::vector<graph>(blocks_.size());
  }
  copy(group, *problem.guess, vectors_->x, blocking::no);
  const zero_diagonal_rule rule =
      problem.distrusts_tiny_diagonal && traits_.zero_diagonal == zero_diagonal_rule::row_size
          ? zero_diagonal_rule::row_size_also_for_tiny
          : traits_.zero_diagonal;
  // Beside a preconditioner and the plain norm, only CG's test for a null space needs row sizes.
  const bool needs_sizes = !setup_.preconditioner || problem.options->norm != residual_norm::plain;
  const std::uint64_t few_probes = traits_.needs_definite ? 1 : 0;
  const stopping_criterion<T> criterion(group, *problem.matrix, *problem.b, *problem.options,
                                        *vectors_, rule, needs_sizes ? size_probes : few_probes);
  if (criterion.is_rhs_zero()) {
    fill(group, vectors_->x, T{0}, blocking::no);
  }
  best_measured_ = {};
  attempt first(*this, group, problem, criterion, true);
  solve_result result = first.solve();
  const bool drops_guess = result.reason == stop_reason::stagnation &&
                           problem.earlier_iterations == 0 && first.may_have_failed_by_its_guess();
  if (drops_guess) {
    fill(group, vectors_->x, T{0}, blocking::no);
    best_measured_.iteration = 0;
    first = attempt(*this, group, problem, criterion, true);
    result = first.solve();
  }
  // The iterations repeat exactly, so a solve that succeeds pays nothing for keeping the best x.
  const auto repeat_until = [&](std::size_t iteration) {
    if (drops_guess) {
      fill(group, vectors_->x, T{0}, blocking::no);
    } else {
      copy(group, *problem.guess, vectors_->x, blocking::no);
    }
    krylov_problem<T> shorter = problem;
    shorter.max_iterations = iteration;
    attempt again(*this, group, shorter, criterion, false);
    static_cast<void>(again.solve());
    return again.last();
  };
  const bool keeps_last = problem.options->runs_to_limit &&
                          (result.reason == stop_reason::max_iterations ||
                           (!traits_.needs_definite &&
                            first.last().residual.attained == best_measured_.residual.attained &&
                            std::isfinite(first.last().residual.attained)));
  const bool has_answer = result.converged() || keeps_last ||
                          (result.reason == stop_reason::non_finite && result.iterations == 0);
  const measured_iterate answer =
      has_answer ? first.last() : go_back(group, first, result.history, repeat_until);
  result.relative_residual = answer.residual.relative;
  result.scaled_residual = answer.residual.scaled_relative;
  result.attained_tolerance = answer.residual.attained;
  result.returned_iteration = answer.iteration;
  return result;
}

template <sparse_value T>
auto krylov_driver<T>::go_back(located<place_group> group, const attempt& failed,
                               std::span<const double> history,
                               const std::function<measured_iterate(std::size_t)>& repeat_until)
    -> measured_iterate {
  measured_iterate answer = failed.last();
  if (const std::optional<std::size_t> better = failed.better_iteration(answer.residual.attained);
      better && better != answer.iteration) {
    if (failed.is_lost_in_null_space(answer.residual.attained)) {
      best_measured_ = {};
    }
    answer = repeat_until(*better);
  }
  const measured_iterate best = best_measured_;
  if (!std::isfinite(best.residual.attained)) {
    return answer;
  }
  // On a singular system x can drift far along the null space while its residual stands still.
  const auto nearly_as_good = static_cast<std::size_t>(
      std::ranges::find_if(
          history, [&](double residual) { return residual <= 2 * best.residual.relative; }) -
      history.begin());
  if (nearly_as_good < best.iteration && failed.may_have_drifted(best.residual.largest_x)) {
    answer = repeat_until(nearly_as_good);
    if (answer.residual.largest_x < best.residual.largest_x / 100 &&
        answer.residual.attained < 4 * best.residual.attained) {
      return answer;
    }
  }
  copy(group, best_x_, vectors_->x, blocking::no);
  return best_measured_;
}

template <sparse_value T>
std::size_t krylov_driver<T>::end_of_block(std::size_t index) const noexcept {
  return traits_.cycle != 0 ? std::min(traits_.cycle, (index + 1) * log_.size()) : log_.size();
}

template <sparse_value T>
void krylov_driver<T>::prepare_block(located<place_group> group, const linear_operator<T>& A,
                                     std::size_t index) {
  if (!blocks_[index].is_stale()) {
    return;
  }
  const distribution* const owners = internals::raw(vectors_->x).owners().get();
  if (traits_.cycle != 0) {
    together(owners, [&] { method_->reserve(group, *vectors_, end_of_block(index)); });
  }
  if (!setup_.may_capture) {
    return;
  }
  method_->plan(group, A);
  if (setup_.preconditioner && index == 0 && !traits_.plans_preconditioner &&
      !setup_.is_preconditioner_planned) {
    setup_.preconditioner->apply(group, vectors_->r, vectors_->q);
  }
  try {
    blocks_[index] = capture_unseen(group, [&] { enqueue_block(group, A, index); });
  } catch (const capture_error&) {
    setup_.may_capture = false;
  }
  // A rank that iterates eagerly stops sooner than a graph does, so all must do the same.
  setup_.may_capture = on_all_ranks(owners, setup_.may_capture, "solve");
}

template <sparse_value T>
void krylov_driver<T>::enqueue_block(located<place_group> group, const linear_operator<T>& A,
                                     std::size_t index) {
  if (method_->iterate_block(group, A, *vectors_, log_)) {
    return;
  }
  const std::size_t first = index * log_.size();
  for (std::size_t k = 0; first + k < end_of_block(index); ++k) {
    method_->iterate(group, A, *vectors_, first + k, log_.slice(k, k + 1));
    // Eager iterations wait anyway, and those after the stop could be costly.
    if (!setup_.may_capture && log_.slice(k, k + 1).to_host(group.where()).front().stopped) {
      return;
    }
  }
}

SHARDED_INSTANTIATE_CLASS(REAL, krylov_driver);

}  // namespace sharded::detail
