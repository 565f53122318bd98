#include "solve/solver_multigrid.hpp"

#include "core/element_types.hpp"

#include <chrono>

namespace sharded::detail {
namespace {

/// Jacobi has solved a smaller system before a hierarchy is built.
constexpr std::size_t least_rows = 20'000;

}  // namespace

template <sparse_value T>
void solver_multigrid<T>::prepare(located<place_group> group, const linear_operator<T>& A,
                                  multigrid_use use, const amg_options<T>& options,
                                  krylov_vectors<T>& vectors,
                                  const std::function<void()>& on_new_values) {
  seconds_ = 0;
  if (use == multigrid_use::never || A.matrix() == nullptr) {
    return;
  }
  const sharded_csr<T>& matrix = *A.matrix();
  const bool is_free = use == multigrid_use::if_it_pays;
  if (is_free && matrix.rows() < least_rows && !is_described(options)) {
    return;
  }
  const std::uint64_t digest = digest_of_values(group, A, vectors);
  if (digest == digest_) {
    return;
  }
  const auto start = std::chrono::steady_clock::now();
  on_new_values();
  *this = {};
  // Rows that nearly sum to zero mean a smooth error, which Jacobi takes hundreds of steps to find.
  const row_sum_summary rows = summarize_row_sums(group, A, vectors);
  const bool pays =
      !rows.has_both_signs && (is_described(options) || 2 * rows.nearly_zero >= matrix.rows());
  if (rows.are_finite && (pays || !is_free)) {
    build(group, matrix, use, options);
    seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  digest_ = digest;
}

template <sparse_value T>
void solver_multigrid<T>::build(located<place_group> group, const sharded_csr<T>& A,
                                multigrid_use use, const amg_options<T>& options) {
  try {
    const amg<T> built(group, A, options);
    const amg_summary& summary = summary_.emplace(built.summary());
    const bool helps = summary.end == coarsening_end::small_enough ||
                       (summary.levels.size() > 1 && summary.end != coarsening_end::indefinite);
    if (helps || use == multigrid_use::always) {
      preconditioner_ = built;
    }
  } catch (const error& failure) {
    const bool lacks_room =
        failure.code() == error_code::out_of_memory || failure.code() == error_code::too_large;
    if (use == multigrid_use::always || !lacks_room) {
      throw;
    }
  }
}

SHARDED_INSTANTIATE_CLASS(REAL, solver_multigrid);

}  // namespace sharded::detail
