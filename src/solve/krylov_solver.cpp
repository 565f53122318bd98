#include "solve/krylov_solver.hpp"

#include <sharded/detail/core/checks.hpp>
#include <sharded/solve/options.hpp>

#include "core/element_types.hpp"
#include "runtime/capture.hpp"
#include "sparse/distributed_rows.hpp"

#include <algorithm>
#include <cmath>
#include <variant>

namespace sharded {

std::string_view to_string(stop_reason reason) noexcept {
  switch (reason) {
    case stop_reason::converged:
      return "converged";
    case stop_reason::zero_rhs:
      return "zero_rhs";
    case stop_reason::max_iterations:
      return "max_iterations";
    case stop_reason::stagnation:
      return "stagnation";
    case stop_reason::zero_diagonal:
      return "zero_diagonal";
    case stop_reason::indefinite:
      return "indefinite";
    case stop_reason::indefinite_preconditioner:
      return "indefinite_preconditioner";
    case stop_reason::non_finite:
      return "non_finite";
  }
  return "unknown";
}

}  // namespace sharded

namespace sharded::detail {
namespace {

/// Long enough to hide the host's part of a block. Longer would waste products after the stop.
std::size_t default_block_length(std::size_t rows, std::size_t nnz) {
  constexpr std::size_t entries_per_block = std::size_t{1} << 27U;
  return std::clamp<std::size_t>(entries_per_block / (nnz + (8 * rows) + 1), 4, 16);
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

  friend bool operator==(const collective_options&, const collective_options&) = default;
};

template <sparse_value T>
collective_options collective_part(const cg_options<T>& options, const linear_operator<T>& A) {
  const auto* const kind = std::get_if<preconditioner_kind>(&options.preconditioner);
  return {.tolerance = options.tolerance,
          .absolute_tolerance = options.absolute_tolerance,
          .norm = options.norm,
          .max_iterations = options.max_iterations,
          .block_length = options.block_length,
          .preconditioner = kind != nullptr ? std::optional(*kind) : std::nullopt,
          .is_native = options.engine == native_engine(),
          .has_diagonal = A.has_diagonal()};
}

template <sparse_value T>
std::optional<linear_operator<T>> own_preconditioner(const cg_options<T>& options,
                                                     bool is_distributed) {
  if (const auto* const given = std::get_if<linear_operator<T>>(&options.preconditioner)) {
    return *given;
  }
  const auto* const function = std::get_if<preconditioner_function<T>>(&options.preconditioner);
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

}  // namespace

template <sparse_value T>
void krylov_solver<T>::check_options() const {
  for (const auto& [name, value] : {std::pair("tolerance", options_.tolerance),
                                    std::pair("absolute tolerance", options_.absolute_tolerance)}) {
    if (!std::isfinite(value) || value < 0) {
      refuse(name_, "the ", name, " is ", value, "; it must be finite and not negative");
    }
  }
  if (const std::size_t length = options_.block_length.value_or(1);
      length == 0 || length > max_cg_block_length) {
    refuse(name_, "the block length is ", length, "; it must be from 1 to ", max_cg_block_length);
  }
  const auto* const custom = std::get_if<preconditioner_function<T>>(&options_.preconditioner);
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
krylov_setup<T> krylov_solver<T>::setup_for(located<place_group> group, const linear_operator<T>& A,
                                            const raw_array& b) const {
  const sharded_csr<T>* const matrix = A.matrix();
  const auto make_vector = [matrix, b, where = group.where()](backing kind) {
    return matrix != nullptr
               ? matrix->make_row_partitioned(1, kind, where)
               : as_array<T>(raw_array::allocate(b.layout(), b.type(),
                                                 b.owners() ? backing::contiguous : kind,
                                                 {.label = "allocate", .where = where})
                                 .distributed(b.owners()));
  };
  const auto* const kind = std::get_if<preconditioner_kind>(&options_.preconditioner);
  const std::optional<linear_operator<T>> M = own_preconditioner(options_, b.owners() != nullptr);
  return {.make_vector = make_vector,
          .product_backing = matrix != nullptr ? backing::separate : backing::contiguous,
          .preconditioner = M,
          .is_jacobi = kind != nullptr && *kind == preconditioner_kind::jacobi && A.has_diagonal(),
          .may_capture = A.may_capture() && (!M || M->may_capture()) &&
                         (!b.owners() || b.owners()->streams().can_capture()),
          .block_length = options_.block_length.value_or(
              default_block_length(b.global_size(), matrix != nullptr ? matrix->nnz() : 0))};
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
      system_key key{.system = A,
                     .revision = A.matrix() != nullptr ? A.matrix()->revision() : 0,
                     .group = &internals::state(*group),
                     .size = b.size(),
                     .owners = {}};
      if (owners != nullptr) {
        key.owners = *owners;
      }
      if (!driver_ || key_ != key) {
        driver_.reset();
        key_ = key;
        const krylov_setup<T> setup = setup_for(group, A, rhs);
        driver_.emplace(group, setup, make_method_(group, setup));
      }
    });
  }
  if (owners != nullptr) {
    owners->processes().check_same(collective_part(options_, A), name_, "their options");
  }
  return driver_->solve(group, A, options_, b, x);  // NOLINT(*-optional-access): it is set above.
}

SHARDED_INSTANTIATE_CLASS(REAL, krylov_solver);

}  // namespace sharded::detail
