#pragma once

#include <sharded/places/graph.hpp>

#include "solve/stopping_criterion.hpp"

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

namespace sharded::detail {

/// What the driver and a method are built for.
template <sparse_value T>
struct krylov_setup {
  /// Makes a vector of the system, with at least this backing.
  std::function<sharded_array<T>(backing)> make_vector;
  backing product_backing;                           ///< Of what the operator writes.
  std::optional<linear_operator<T>> preconditioner;  ///< Unless it is Jacobi or none.
  bool is_jacobi;
  bool may_capture;
  std::size_t block_length;
};

/// How a run of iterations begins.
template <sparse_value T>
struct run_start {
  T unscale;  ///< r has been divided by this power of two.
  norm_scales<T> scales;
  run_limits<T> limits;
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

  /// The power of two by which to multiply that residual, to keep the method's sums in range. It
  /// changes no bit of x.
  [[nodiscard]] virtual int scaling_exponent(const true_residual<T>& residual) const = 0;

  /// Begins from x and its residual r.
  virtual void start(located<place_group> group, krylov_vectors<T>& vectors,
                     const run_start<T>& run, sharded_array<iteration_record> record) = 0;
  virtual void iterate(located<place_group> group, const linear_operator<T>& A,
                       krylov_vectors<T>& vectors, sharded_array<iteration_record> record) = 0;
  /// Brings x up to date, after a run whose last iteration counted.
  virtual void finish(located<place_group> group, krylov_vectors<T>& vectors) = 0;
};

/// The host's part of every method. It replays blocks of iterations until one stops, judges x by
/// its true residual, restarts, keeps the history, reports progress, and goes back to the best x
/// after a failure. Every call is given the operator and the options that it was made with.
template <sparse_value T>
class krylov_driver {
 public:
  krylov_driver(located<place_group> group, const krylov_setup<T>& setup,
                std::unique_ptr<krylov_method<T>> method);

  /// The arguments are valid.
  [[nodiscard]] solve_result solve(located<place_group> group, const linear_operator<T>& A,
                                   const cg_options<T>& options, const sharded_array<T>& b,
                                   sharded_array<T>& x);

 private:
  class attempt;

  /// Captures the block if it must, after a start has planned all that it calls. If the operator or
  /// the preconditioner cannot be captured, this and later solves run eagerly.
  void prepare_block(located<place_group> group, const linear_operator<T>& A);
  void enqueue_block(located<place_group> group, const linear_operator<T>& A);

  std::unique_ptr<krylov_method<T>> method_;
  bool is_jacobi_;
  bool is_eager_;
  krylov_vectors<T> vectors_;
  sharded_array<iteration_record> log_;  ///< A record for each iteration of a block.
  /// A copy on a stream of its own, which the host can read while the next block runs.
  sharded_array<iteration_record> last_log_;
  graph block_;
};

}  // namespace sharded::detail
