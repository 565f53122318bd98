#pragma once

#include "solve/stopping_criterion.hpp"

#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>

// What a method is to the driver, and the parts that the methods share on the device.
namespace sharded::detail {

/// What the driver and a method are built for.
template <sparse_value T>
struct krylov_setup {
  std::optional<linear_operator<T>> preconditioner;  ///< Unless it is Jacobi or none.
  bool is_preconditioner_planned;
  bool is_jacobi;
  bool may_capture;
  std::size_t block_length;
  std::size_t restart;  ///< These three are for GMRES.
  bool is_flexible;
  bool is_left;
};

/// Gives up on a residual that has not halved for `patience` iterations, and for half as many as it
/// took to get where it is.
struct stall_watch {
  static constexpr std::size_t endless = std::numeric_limits<std::size_t>::max() / 2;

  std::size_t patience = endless;
  std::size_t deadline = patience;
  double goal = std::numeric_limits<double>::infinity();

  /// Returns whether to give up.
  SHARDED_FN bool note(double residual, std::size_t iterations) {
    if (residual <= goal) {
      goal = residual / 2;
      deadline = iterations + (iterations / 2 < patience ? patience : iterations / 2);
    }
    return iterations >= deadline;
  }
};

/// Keeps a run's count, and says whether it goes on.
template <sparse_value T>
struct run_monitor {
  run_limits<T> limits;
  stall_watch watch;

  /// From the two sums of squares after an iteration, or at the start.
  [[nodiscard]] SHARDED_FN iteration_record record(T squares, T scaled_squares, bool is_start) {
    limits.iterations += is_start ? 0U : 1U;
    iteration_record made = limits.check(squares, scaled_squares);
    const bool scaled_counts =
        std::isfinite(limits.scaled_target) && made.residual < made.scaled_residual;
    if (!is_start &&
        watch.note(scaled_counts ? made.scaled_residual : made.residual, limits.iterations)) {
      stop_for(made, stop_reason::stagnation);
    }
    return made;
  }

  /// For an iteration that broke down before it changed x, and so does not count.
  [[nodiscard]] SHARDED_FN iteration_record broken(stop_reason reason) const {
    return {0, 0, limits.iterations, true, reason};
  }

  /// Unless the run has stopped already.
  SHARDED_FN static void stop_for(iteration_record& record, stop_reason reason) {
    record.reason = record.stopped ? record.reason : reason;
    record.stopped = true;
  }
};

/// What a method does to each row, by its element of the inverse diagonal.
template <sparse_value T>
struct row_factors {
  T plain_weight;
  T scaled_weight;
  /// Zero for Jacobi. Otherwise a power of two that takes its place, to keep sums in range.
  T uniform;

  [[nodiscard]] SHARDED_FN T weight(T inverse_diagonal) const {
    const T scaled = multiply_rounded(scaled_weight, std::fabs(inverse_diagonal));
    return scaled < plain_weight ? plain_weight : scaled;
  }
  [[nodiscard]] SHARDED_FN T precondition(T value, T inverse_diagonal) const {
    return multiply_rounded(uniform == 0 ? inverse_diagonal : uniform, value);
  }
};

/// How a run of iterations begins.
template <sparse_value T>
struct run_start {
  T unscale;  ///< r has been divided by this power of two.
  norm_scales<T> scales;
  run_limits<T> limits;
  stall_watch watch;
  row_factors<T> factors;
  T weighted_unit;  ///< See `residual_weights`.
};

struct method_traits {
  zero_diagonal_rule zero_diagonal = zero_diagonal_rule::row_size;
  /// Whether it is CG, whose error falls while its residual may climb. Its breakdowns tell of the
  /// matrix, so no restart helps.
  bool needs_definite = false;
  /// Whether `start` applies the preconditioner, which must happen once outside any capture. If
  /// not, the driver applies it to r, into q.
  bool plans_preconditioner = false;
  /// If not zero, a run ends after this many iterations, of which no two make the same calls, and
  /// its last x is its best.
  std::size_t cycle = 0;
};

/// A method is its recurrence alone. Its calls only enqueue, if the operator's do. Each writes the
/// one element of `record`, until one has stopped the run. Later iterations then change nothing.
template <sparse_value T>
class krylov_method {
 public:
  krylov_method() = default;
  krylov_method(const krylov_method&) = delete;
  krylov_method& operator=(const krylov_method&) = delete;
  virtual ~krylov_method() = default;

  [[nodiscard]] virtual method_traits traits() const noexcept = 0;

  /// The power of two by which to multiply that residual, to keep the method's sums in range. It
  /// changes no bit of x. By default r times r over the diagonal comes near 1.
  [[nodiscard]] virtual int scaling_exponent(const true_residual<T>& residual) const {
    return -(residual.plain.exponent + residual.scaled.exponent) / 2;
  }

  /// Allocates what the first steps of a cycle need.
  virtual void reserve(located<place_group> /*group*/, const krylov_vectors<T>& /*vectors*/,
                       std::size_t /*steps*/) {}

  /// Comes before a block is first enqueued, and outside any capture. It may block.
  virtual void plan(located<place_group> /*group*/, const linear_operator<T>& /*A*/) {}
  /// An iteration for each element of the log, if it has a faster way than one at a time.
  [[nodiscard]] virtual bool iterate_block(located<place_group> /*group*/,
                                           const linear_operator<T>& /*A*/,
                                           krylov_vectors<T>& /*vectors*/,
                                           sharded_array<iteration_record>& /*log*/) {
    return false;
  }

  /// Begins from x and its residual r.
  virtual void start(located<place_group> group, krylov_vectors<T>& vectors,
                     const run_start<T>& run, sharded_array<iteration_record> record) = 0;
  /// `step` counts within a cycle.
  virtual void iterate(located<place_group> group, const linear_operator<T>& A,
                       krylov_vectors<T>& vectors, std::size_t step,
                       sharded_array<iteration_record> record) = 0;
  /// The iterate between two iterations, which may be put in q. Null if the method has none.
  [[nodiscard]] virtual const sharded_array<T>* iterate_so_far(located<place_group> /*group*/,
                                                               krylov_vectors<T>& vectors) {
    return traits().cycle == 0 ? &vectors.x : nullptr;
  }
  /// Brings x up to date, after that many iterations which counted.
  virtual void finish(located<place_group> /*group*/, krylov_vectors<T>& /*vectors*/,
                      std::size_t /*steps*/) {}
};

template <sparse_value T>
[[nodiscard]] sharded_array<T> vector_like(located<place_group> group,
                                           const sharded_array<T>& model) {
  return sharded_array<T>::allocate_like(model, group.where());
}

template <sparse_value T>
using method_pointer = std::unique_ptr<krylov_method<T>>;

template <sparse_value T>
[[nodiscard]] method_pointer<T> make_cg(located<place_group> group, const krylov_setup<T>& setup,
                                        const krylov_vectors<T>& vectors);
template <sparse_value T>
[[nodiscard]] method_pointer<T> make_minres(located<place_group> group,
                                            const krylov_setup<T>& setup,
                                            const krylov_vectors<T>& vectors);
template <sparse_value T>
[[nodiscard]] method_pointer<T> make_gmres(located<place_group> group, const krylov_setup<T>& setup,
                                           const krylov_vectors<T>& vectors);
template <sparse_value T>
[[nodiscard]] method_pointer<T> make_bicgstab(located<place_group> group,
                                              const krylov_setup<T>& setup,
                                              const krylov_vectors<T>& vectors);

/// The 2-norm of a pair, with the same bits on every backend, which `std::hypot` does not have.
template <sparse_value T>
[[nodiscard]] SHARDED_FN T norm_of_pair(T a, T b) {
  return std::sqrt(add_rounded(multiply_rounded(a, a), multiply_rounded(b, b)));
}

}  // namespace sharded::detail
