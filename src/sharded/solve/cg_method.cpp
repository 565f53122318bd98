#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/min_max.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/solve/cg_method.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

namespace sharded::detail {
namespace {

/// Long enough to hide the host's part of a block. Longer would waste products after the stop.
std::size_t default_block_length(std::size_t rows, std::size_t nnz) {
  constexpr std::size_t entries_a_block = std::size_t{1} << 27U;
  return std::clamp<std::size_t>(entries_a_block / (nnz + (8 * rows) + 1), 4, 16);
}

/// The power of two that brings `largest` to [1, 2), as far as it and its reciprocal stay normal.
template <sparse_value T>
T scale_for(T largest) {
  constexpr int reach = std::numeric_limits<T>::max_exponent - 2;
  const bool scalable = largest > 0 && std::isfinite(largest);
  return std::ldexp(T{1}, scalable ? -std::clamp(std::ilogb(largest), -reach, reach) : 0);
}

/// The greatest magnitude, or NaN if there is one. Negative if there are no elements.
template <sparse_value T>
T largest_of(located<place_group> group, const linear_operator<T>& A, const sharded_array<T>& v) {
  T largest = 0;
  T least = 0;
  A.combine([&] { largest = sharded::max(group, v); });
  A.combine([&] { least = sharded::min(group, v); });
  return std::max(largest, -least);
}

/// Whether one more block, at the pace of the last, would leave the run unfinished.
template <sparse_value T>
bool outlasts_block(const cg_result& so_far, std::size_t length, const cg_state<T>& limits) {
  const double now = so_far.history.back();
  const double before = so_far.history[so_far.iterations - std::min(so_far.iterations, length)];
  return limits.max_iterations - so_far.iterations > length &&
         now * (now / before) > static_cast<double>(limits.target);
}

/// Decides at each true residual whether the solve is over.
struct referee {
  double tolerance;
  std::optional<stop_reason> flaw;  ///< Of the diagonal.
  /// The true residual that the last run began from, and how that run ended.
  double before = std::numeric_limits<double>::infinity();
  stop_reason ended = stop_reason::converged;

  [[nodiscard]] std::optional<stop_reason> verdict_on(const cg_record& start) const {
    if (!std::isfinite(start.residual)) {
      return stop_reason::non_finite;
    }
    if (flaw || start.residual <= tolerance) {
      return flaw.value_or(stop_reason::converged);
    }
    if (ended != stop_reason::converged) {
      return ended;
    }
    if (start.stopped && start.reason != stop_reason::converged) {
      return start.reason;
    }
    if (start.stopped || start.residual >= before) {
      return stop_reason::stagnation;
    }
    return std::nullopt;
  }
};

}  // namespace

template <sparse_value T>
void check_cg_options(const cg_options<T>& options) {
  if (!std::isfinite(options.tolerance) || options.tolerance < 0) {
    refuse("cg", "the tolerance is ", options.tolerance, "; it must be finite and not negative");
  }
  if (const std::size_t length = options.block_length.value_or(1);
      length == 0 || length > max_cg_block_length) {
    refuse("cg", "the block length is ", length, "; it must be from 1 to ", max_cg_block_length);
  }
  const auto* const custom = std::get_if<preconditioner_function<T>>(&options.preconditioner);
  if (custom != nullptr && !*custom) {
    refuse("cg", "the preconditioner is an empty function; for none, pass ",
           "preconditioner_kind::none");
  }
}

template <sparse_value T>
cg_method<T>::cg_method(located<place_group> group, const linear_operator<T>& A,
                        const cg_options<T>& options)
    : recurrence_(group, A, options) {
  const std::size_t length = options.block_length.value_or(default_block_length(A.rows(), A.nnz()));
  log_ = sharded_array<cg_record>::allocate(group, {shard_spec{.size = length}});
  log_.copy_from_host(std::vector<cg_record>(length), blocking::yes, group.where());
  if (!A.can_capture()) {
    prepare_block(group, A);  // Other processes can still be told if it fails now.
  }
}

template <sparse_value T>
cg_result cg_method<T>::solve(located<place_group> group, const linear_operator<T>& A,
                              const cg_options<T>& options, const sharded_array<T>& b,
                              sharded_array<T>& x) {
  referee judge{.tolerance = options.tolerance, .flaw = recurrence_.set_up(group, A)};
  const T largest = largest_of(group, A, b);
  const bool is_zero = largest <= 0;
  const T scale = scale_for(largest);
  // Below the rounding of b, the recurrence's residual says nothing about the true one.
  cg_state<T> state{
      .unscale = 1 / scale,
      .norm_b = 1,
      .target = std::max(static_cast<T>(options.tolerance), std::numeric_limits<T>::epsilon()),
      .rho = 0,
      .iterations = 0,
      .max_iterations =
          options.max_iterations.value_or(std::max<std::size_t>(1000, 10 * A.rows()))};
  sharded_array<T>& guess = recurrence_.x();
  if (is_zero) {
    fill(group, guess, T{0}, blocking::no);
  } else {
    axpby(group, scale, b, T{0}, guess, blocking::no);  // It is the one vector at hand.
    A.combine([&] { state.norm_b = norm2(group, guess); });
    copy(group, x, guess, blocking::no);
  }

  cg_result result;
  while (true) {
    state.iterations = result.iterations;
    recurrence_.start(group, A, b, scale, state, log_.slice(0, 1));
    cg_record start = log_.to_host(group.where()).front();
    if (start.residual < static_cast<double>(std::sqrt(std::numeric_limits<T>::min()))) {
      // The squares may have underflowed, and the norm is at least the largest element.
      const T least = largest_of(group, A, recurrence_.r()) / state.norm_b;
      start.residual = std::max(start.residual, static_cast<double>(least));
    }
    result.relative_residual = start.residual;
    if (result.history.empty()) {
      result.history.push_back(start.residual);
    }
    if (const std::optional<stop_reason> reason = judge.verdict_on(start)) {
      result.reason = is_zero && reason == stop_reason::converged ? stop_reason::zero_rhs : *reason;
      break;
    }
    result.restarts += result.iterations != 0 ? 1U : 0U;
    judge.before = start.residual;
    judge.ended = run(group, A, options, state, result);
  }
  // No residual shows an element of x that the matrix never uses.
  if (result.converged() && !(largest_of(group, A, guess) <=
                              std::numeric_limits<T>::max())) {  // NOLINT(*-boolean-expr): NaN too.
    result.reason = stop_reason::non_finite;
  }
  copy(group, guess, x);
  return result;
}

template <sparse_value T>
stop_reason cg_method<T>::run(located<place_group> group, const linear_operator<T>& A,
                              const cg_options<T>& options, const cg_state<T>& limits,
                              cg_result& result) {
  prepare_block(group, A);
  const auto launch_block = [&] {
    if (A.can_capture()) {
      block_.launch(group.where());
    } else {
      enqueue_block(group, A);
    }
  };
  for (bool is_launched = false;;) {
    if (!is_launched) {
      launch_block();
    }
    copy(group, log_, last_log_, blocking::no);
    // The next block keeps the device busy while the host waits for this one.
    is_launched = A.can_capture() && outlasts_block(result, log_.size(), limits);
    if (is_launched) {
      launch_block();
    }
    for (const cg_record& record : last_log_.to_host(group.where())) {
      const bool counts = record.iterations != result.iterations;
      if (counts) {
        result.iterations = record.iterations;
        result.history.push_back(record.residual);
      }
      if (record.stopped) {
        if (counts) {
          recurrence_.take_last_step(group);
        }
        return record.reason;
      }
    }
    if (options.on_progress) {
      options.on_progress(result.iterations, result.history.back());
    }
  }
}

template <sparse_value T>
void cg_method<T>::prepare_block(located<place_group> group, const linear_operator<T>& A) {
  if (A.can_capture() && block_.is_stale()) {
    last_log_ = {};
    block_ = capture_unseen(group, [&] { enqueue_block(group, A); });
  }
  // Only now, as every stream that exists during a capture must wait for the graph's launches.
  if (last_log_.empty()) {
    last_log_ = sharded_array<cg_record>::allocate(
        group, {shard_spec{.size = log_.size(), .stream = group->make_stream(0, "cg log")}});
  }
}

template <sparse_value T>
void cg_method<T>::enqueue_block(located<place_group> group, const linear_operator<T>& A) {
  for (std::size_t k = 0; k < log_.size(); ++k) {
    recurrence_.iterate(group, A, log_.slice(k, k + 1));
  }
}

template void check_cg_options(const cg_options<float>&);
template void check_cg_options(const cg_options<double>&);
template class cg_method<float>;
template class cg_method<double>;

}  // namespace sharded::detail
