#include "solve/krylov_solver.hpp"

#include <sharded/algorithm/copy.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/solve/options.hpp>

#include "core/element_types.hpp"
#include "runtime/capture.hpp"
#include "sparse/distributed_rows.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <variant>

namespace sharded::detail {
namespace {

/// CG's iterations on a whole GPU are one kernel up to this size, which stops when they do.
constexpr std::size_t most_resident_rows = std::size_t{1} << 18U;

/// Long enough to hide the host's part of a block. Longer would waste products after the stop.
std::size_t default_block_length(std::size_t rows, std::size_t nnz, bool may_be_one_kernel) {
  constexpr std::size_t entries_per_block = std::size_t{1} << 27U;
  const std::size_t most = may_be_one_kernel && rows <= most_resident_rows ? 32 : 16;
  return std::clamp<std::size_t>(entries_per_block / (nnz + (8 * rows) + 1), 4, most);
}

/// A multigrid cycle is some tens of kernels, so one iteration is as long as that.
constexpr std::size_t cycles_per_block = 1;

/// The same for blocks that make up a cycle, with little left over for the last.
std::size_t block_length_in_cycle(std::size_t length, std::size_t cycle) {
  return ceil_div(cycle, std::max<std::size_t>(1, (cycle + (length / 2)) / length));
}

/// What decides the calls that a rank makes.
struct collective_options {
  double tolerance = 0;
  double absolute_tolerance = 0;
  residual_norm norm = residual_norm::both;
  std::optional<std::size_t> max_iterations{};
  std::optional<std::size_t> block_length{};
  std::optional<preconditioner_kind> preconditioner{};  ///< Unset for the caller's own.
  bool is_native = true;
  bool has_diagonal = true;
  bool may_capture = true;
  solver_method method = solver_method::automatic;
  std::optional<std::size_t> restart{};
  bool flexible = false;
  bool describes_multigrid = false;
  bool reports_iterations = false;
  preconditioner_side side = preconditioner_side::right;
  bool runs_to_limit = false;

  friend bool operator==(const collective_options&, const collective_options&) = default;
};

template <sparse_value T>
collective_options collective_part(const solve_options<T>& options, solver_method method,
                                   const linear_operator<T>& A) {
  const auto* const kind = std::get_if<preconditioner_kind>(&options.preconditioner);
  const auto* const own = std::get_if<linear_operator<T>>(&options.preconditioner);
  return {.tolerance = options.tolerance,
          .absolute_tolerance = options.absolute_tolerance,
          .norm = options.norm,
          .max_iterations = options.max_iterations,
          .block_length = options.block_length,
          .preconditioner = kind != nullptr ? std::optional(*kind) : std::nullopt,
          .is_native = options.engine == native_engine(),
          .has_diagonal = A.has_diagonal(),
          .may_capture = A.may_capture() && (own == nullptr || own->may_capture()),
          .method = method,
          .restart = options.restart,
          .flexible = options.flexible,
          .describes_multigrid = is_described(options.multigrid),
          .reports_iterations = static_cast<bool>(options.on_iteration),
          .side = options.side,
          .runs_to_limit = options.runs_to_limit};
}

template <sparse_value T>
std::optional<linear_operator<T>> own_preconditioner(const solve_options<T>& options,
                                                     bool is_distributed) {
  if (const auto* const given = std::get_if<linear_operator<T>>(&options.preconditioner)) {
    return *given;
  }
  const auto* const function = std::get_if<operator_function<T>>(&options.preconditioner);
  if (function == nullptr) {
    return std::nullopt;
  }
  if (!is_distributed) {
    return linear_operator<T>(*function);
  }
  return linear_operator<T>([apply = *function](const place_group& group, const sharded_array<T>& r,
                                                sharded_array<T>& z) {
    sharded_array<T> own = z.local();
    apply(group, r.local(), own);
  });
}

template <sparse_value T>
distributed_rows<T>* distributed_matrix(const linear_operator<T>& A) noexcept {
  return A.matrix() != nullptr ? internals::distributed(*A.matrix()) : nullptr;
}

template <sparse_value T>
method_pointer<T> make_method(solver_method method, located<place_group> group,
                              const krylov_setup<T>& setup, const krylov_vectors<T>& vectors) {
  switch (method) {
    case solver_method::minres:
      return make_minres(group, setup, vectors);
    case solver_method::gmres:
      return make_gmres(group, setup, vectors);
    case solver_method::bicgstab:
      return make_bicgstab(group, setup, vectors);
    default:
      return make_cg(group, setup, vectors);
  }
}

}  // namespace

template <sparse_value T>
krylov_solver<T>::krylov_solver(solver_method named, solve_options<T> options)
    : named_(named),
      name_(named == solver_method::automatic ? "solve" : to_string(named)),
      options_(std::move(options)) {}

template <sparse_value T>
solver_method krylov_solver<T>::wanted_method() const noexcept {
  return named_ == solver_method::automatic ? options_.method : named_;
}

template <sparse_value T>
multigrid_use krylov_solver<T>::wanted_multigrid() const noexcept {
  const auto* const kind = std::get_if<preconditioner_kind>(&options_.preconditioner);
  if (kind != nullptr && *kind == preconditioner_kind::automatic &&
      named_ == solver_method::automatic) {
    return multigrid_use::if_it_pays;
  }
  return kind != nullptr && *kind == preconditioner_kind::amg ? multigrid_use::always
                                                              : multigrid_use::never;
}

template <sparse_value T>
std::size_t krylov_solver<T>::restart() const noexcept {
  constexpr std::size_t usual = 30;
  // As the last resort, GMRES may read this many elements of its basis in a cycle.
  constexpr double most_work = 0x1p32;
  const std::size_t rows = std::max<std::size_t>(1, vectors_->x.size());
  const auto affordable =
      static_cast<std::size_t>(std::sqrt(most_work / static_cast<double>(rows)));
  const std::size_t chosen =
      wanted_method() == solver_method::automatic ? std::max(usual, affordable) : usual;
  return std::min(options_.restart.value_or(chosen), rows);
}

template <sparse_value T>
void krylov_solver<T>::check_options() const {
  const solver_method method = wanted_method();
  if (options_.method != solver_method::automatic && options_.method != method) {
    refuse(name_, "the options name the method ", to_string(options_.method),
           ", but this solver has a fixed method; leave method unset, or call solve");
  }
  if ((options_.restart || options_.flexible) && method != solver_method::automatic &&
      method != solver_method::gmres) {
    refuse(name_, options_.restart ? "restart" : "flexible", " is an option of GMRES, and ",
           to_string(method), " does not use it; leave it unset, or choose GMRES");
  }
  const auto* const kind = std::get_if<preconditioner_kind>(&options_.preconditioner);
  if (options_.side == preconditioner_side::left &&
      (method != solver_method::gmres || options_.flexible ||
       options_.norm != residual_norm::plain ||
       (kind != nullptr &&
        (*kind == preconditioner_kind::jacobi || *kind == preconditioner_kind::automatic)))) {
    refuse(name_,
           "preconditioning on the left side needs GMRES with flexible = false, "
           "residual_norm::plain, and a preconditioner that is neither Jacobi nor automatic");
  }
  if (is_described(options_.multigrid) && wanted_multigrid() == multigrid_use::never) {
    refuse(name_,
           "options for multigrid are set, but the preconditioner is not a multigrid that the "
           "solver builds; choose amg as the preconditioner, or leave them unset");
  }
  if (const std::size_t length = options_.restart.value_or(1);
      length == 0 || length > max_restart) {
    refuse(name_, "the restart is ", length, "; it must be from 1 to ", max_restart);
  }
  for (const auto& [name, value] : {std::pair("tolerance", options_.tolerance),
                                    std::pair("absolute tolerance", options_.absolute_tolerance)}) {
    if (!std::isfinite(value) || value < 0) {
      refuse(name_, "the ", name, " is ", value, "; it must be finite and not negative");
    }
  }
  if (const std::size_t length = options_.block_length.value_or(1);
      length == 0 || length > max_block_length) {
    refuse(name_, "the block length is ", length, "; it must be from 1 to ", max_block_length);
  }
  const auto* const custom = std::get_if<operator_function<T>>(&options_.preconditioner);
  if (custom != nullptr && !*custom) {
    refuse(name_, "the preconditioner is an empty function; for none, pass ",
           "preconditioner_kind::none");
  }
}

template <sparse_value T>
void krylov_solver<T>::check_system(const place_group& group, const linear_operator<T>& A,
                                    const raw_array& b, const raw_array& x) const {
  const sharded_csr<T>* const matrix = A.matrix();
  const distributed_rows<T>* const rows = distributed_matrix(A);
  const distribution* owners = b.owners().get();
  if (rows != nullptr) {
    static_cast<void>(rows->checked_group(group, name_));
    rows->check_aligned(name_);
    owners = &rows->whole().rows;
  } else if (matrix != nullptr) {
    static_cast<void>(internals::state(*matrix).checked_group(group, name_));
    if (matrix->rows() != matrix->cols()) {
      refuse(name_, "the matrix is ", matrix->rows(), " x ", matrix->cols(), "; it must be square");
    }
    owners = nullptr;
  }
  if (matrix == nullptr &&
      (wanted_multigrid() == multigrid_use::always || is_described(options_.multigrid))) {
    refuse(name_,
           "multigrid needs the entries of a matrix, and the system is a function; pass a matrix, "
           "or choose another preconditioner");
  }
  const std::size_t size = matrix != nullptr ? matrix->rows() : b.global_size();
  for (const auto& [name, vector] : {std::pair("b", &b), std::pair("x", &x)}) {
    vector->local().check_group(internals::state(group), name_, name);
    if ((vector->owners() == nullptr) != (owners == nullptr)) {
      refuse(name_, "only one of ", name, " and the system is spread over processes; make ", name,
             " with make_row_partitioned");
    }
    if (owners != nullptr) {
      vector->owners()->check_matches(*owners, 1, name_, name, "the matrix's rows");
    } else if (vector->size() != size) {
      refuse(name_, name, " has ", vector->size(), " elements and the matrix ", size,
             " rows; they must be equal");
    }
  }
}

template <sparse_value T>
void krylov_solver<T>::make_vectors(located<place_group> group, const linear_operator<T>& A,
                                    const raw_array& b) {
  const sharded_csr<T>* const matrix = A.matrix();
  const auto make = [&](backing kind) {
    return matrix != nullptr
               ? matrix->make_row_partitioned(1, kind, group.where())
               : as_array<T>(raw_array::allocate(b.layout(), b.type(),
                                                 b.owners() ? backing::contiguous : kind,
                                                 {.label = "allocate", .where = group.where()})
                                 .distributed(b.owners()));
  };
  preconditioner_ = own_preconditioner(options_, b.owners() != nullptr);
  // A function gets contiguous arrays.
  const backing of_product =
      matrix != nullptr && !preconditioner_ ? backing::separate : backing::contiguous;
  vectors_.emplace(
      krylov_vectors<T>{.x = make(backing::separate),
                        .r = make(preconditioner_ ? backing::contiguous : backing::separate),
                        .p = make(backing::contiguous),
                        .q = make(of_product),
                        .inverse_diagonal = make(of_product)});
}

template <sparse_value T>
krylov_setup<T> krylov_solver<T>::setup_for(const place_group& group, solver_method method,
                                            const krylov_problem<T>& problem) const {
  const linear_operator<T>& A = *problem.matrix;
  const std::optional<linear_operator<T>>& M =
      problem.uses_multigrid ? multigrid_.preconditioner() : preconditioner_;
  const auto* const kind = std::get_if<preconditioner_kind>(&options_.preconditioner);
  const std::shared_ptr<const distribution>& owners = internals::raw(vectors_->x).owners();
  const bool may_be_one_kernel = method == solver_method::cg && !M && A.matrix() != nullptr &&
                                 !owners && group.size() == 1 &&
                                 group.place(0).kind == place_kind::device;
  const std::size_t length =
      M && M->is_inexact()
          ? cycles_per_block
          : default_block_length(vectors_->x.size(), A.matrix() != nullptr ? A.matrix()->nnz() : 0,
                                 may_be_one_kernel);
  const std::size_t block_length = options_.block_length.value_or(
      method == solver_method::gmres ? block_length_in_cycle(length, restart()) : length);
  return {
      .preconditioner = M,
      .is_preconditioner_planned = problem.uses_multigrid,
      .is_jacobi = !M && kind != nullptr && *kind != preconditioner_kind::none && A.has_diagonal(),
      .may_capture = A.may_capture() && (!M || M->may_capture()) &&
                     (!owners || owners->streams().can_capture()),
      .block_length = options_.on_iteration ? 1 : block_length,
      .restart = restart(),
      .is_flexible = options_.flexible || (M && M->is_inexact()),
      .is_left = M && options_.side == preconditioner_side::left};
}

template <sparse_value T>
solve_result krylov_solver<T>::run(located<place_group> group, solver_method method,
                                   const krylov_problem<T>& problem) {
  together(internals::raw(vectors_->x).owners().get(), [&] {
    if (!driver_ || method_of_driver_ != method ||
        driver_uses_multigrid_ != problem.uses_multigrid) {
      driver_.reset();
      const krylov_setup<T> setup = setup_for(*group, method, problem);
      driver_.emplace(group, setup, *vectors_, make_method(method, group, setup, *vectors_));
      method_of_driver_ = method;
      driver_uses_multigrid_ = problem.uses_multigrid;
    }
  });
  solve_result result = driver_->solve(group, problem);
  result.method = method;
  result.used_multigrid = problem.uses_multigrid;
  return result;
}

template <sparse_value T>
solve_result krylov_solver<T>::solve(located<place_group> group, const linear_operator<T>& A,
                                     const sharded_array<T>& b, sharded_array<T>& x) {
  const raw_array& rhs = internals::raw(b);
  distributed_rows<T>* const rows = distributed_matrix(A);
  const distribution* const owners = rows != nullptr ? &rows->whole().rows : rhs.owners().get();
  {
    // It must end before the solve makes a capture of its own.
    const eager_scope outside_capture(internals::state(*group), name_);
    together(owners, [&] {
      check_options();
      check_system(*group, A, rhs, internals::raw(x));
      if (rows != nullptr) {
        rows->reserve(group, 1);
      }
    });
    system_key key{.system = A,
                   .revision = A.matrix() != nullptr ? A.matrix()->revision() : 0,
                   .group = &internals::state(*group),
                   .size = b.size(),
                   .owners = {}};
    if (owners != nullptr) {
      key.owners = *owners;
    }
    // A rebalance may have changed the matrix in only some processes.
    if (!on_all_ranks(owners, vectors_ && key_ == key, name_)) {
      driver_.reset();
      vectors_.reset();
      multigrid_ = {};
      key_ = key;
      together(owners, [&] { make_vectors(group, A, rhs); });
    }
  }
  const solver_method method = wanted_method();
  if (owners != nullptr) {
    owners->processes().check_same(collective_part(options_, method, A), name_, "their options");
  }
  multigrid_.prepare(group, A, wanted_multigrid(), options_.multigrid, *vectors_,
                     [this] { driver_.reset(); });
  const krylov_problem<T> problem{.matrix = &A,
                                  .options = &options_,
                                  .b = &b,
                                  .guess = &x,
                                  .max_iterations = options_.max_iterations.value_or(
                                      std::max<std::size_t>(1000, 10 * b.size())),
                                  .uses_multigrid = multigrid_.preconditioner().has_value()};
  solve_result result = solve_automatically(group, *this, problem);
  result.multigrid = multigrid_.summary();
  if (result.reason != stop_reason::non_finite || result.iterations != 0) {
    copy(group, vectors_->x, x);
  }
  return result;
}

SHARDED_INSTANTIATE_CLASS(REAL, krylov_solver);

}  // namespace sharded::detail
