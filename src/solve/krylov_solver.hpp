#pragma once

#include "comm/distribution.hpp"
#include "solve/krylov_driver.hpp"
#include "solve/solver_multigrid.hpp"

#include <cstdint>
#include <optional>
#include <string_view>

namespace sharded::detail {

/// What is behind every solver: it checks a system, on all its processes alike, and keeps the
/// vectors and a driver for as long as the systems fit them.
template <sparse_value T>
class krylov_solver {
 public:
  /// `named` is the method of the call or the class that the user chose.
  krylov_solver(solver_method named, solve_options<T> options);
  krylov_solver(const krylov_solver&) = delete;
  krylov_solver& operator=(const krylov_solver&) = delete;
  ~krylov_solver() = default;

  [[nodiscard]] const solve_options<T>& options() const noexcept { return options_; }
  /// Refuses options that are out of range.
  void check_options() const;

  [[nodiscard]] solve_result solve(located<place_group> group, const linear_operator<T>& A,
                                   const sharded_array<T>& b, sharded_array<T>& x);

  [[nodiscard]] const solver_multigrid<T>& multigrid() const noexcept { return multigrid_; }

  // The rest is for `solve_automatically`, during a solve.

  /// Leaves its answer in the vectors' x.
  [[nodiscard]] solve_result run(located<place_group> group, solver_method method,
                                 const krylov_problem<T>& problem);
  [[nodiscard]] krylov_vectors<T>& vectors() noexcept { return *vectors_; }
  /// The caller's own, if there is one.
  [[nodiscard]] const std::optional<linear_operator<T>>& preconditioner() const noexcept {
    return preconditioner_;
  }
  /// The iterations of a cycle of GMRES.
  [[nodiscard]] std::size_t restart() const noexcept;
  /// Frees its memory for the other methods.
  void drop_multigrid() noexcept {
    driver_.reset();
    multigrid_.drop();
  }
  [[nodiscard]] solver_method wanted_method() const noexcept;
  [[nodiscard]] multigrid_use wanted_multigrid() const noexcept;

 private:
  /// All that the vectors and a driver depend on.
  struct system_key {
    linear_operator<T> system;  ///< Only compared, since a matrix may be gone.
    std::uint64_t revision;
    const group_state* group;
    std::size_t size;
    std::optional<distribution> owners;

    friend bool operator==(const system_key&, const system_key&) = default;
  };

  void check_system(const place_group& group, const linear_operator<T>& A, const raw_array& b,
                    const raw_array& x) const;
  void make_vectors(located<place_group> group, const linear_operator<T>& A, const raw_array& b);
  [[nodiscard]] krylov_setup<T> setup_for(const place_group& group, solver_method method,
                                          const krylov_problem<T>& problem) const;

  solver_method named_;
  std::string_view name_;
  solve_options<T> options_;
  std::optional<system_key> key_;
  std::optional<linear_operator<T>> preconditioner_;
  solver_multigrid<T> multigrid_;
  std::optional<krylov_vectors<T>> vectors_;
  std::optional<krylov_driver<T>> driver_;
  solver_method method_of_driver_ = solver_method::automatic;
  bool driver_uses_multigrid_ = false;
};

/// Chooses a method unless one is wanted, and goes on with others, or without multigrid, if it
/// fails. The answer is the vectors' x.
template <sparse_value T>
[[nodiscard]] solve_result solve_automatically(located<place_group> group, krylov_solver<T>& solver,
                                               const krylov_problem<T>& problem);

}  // namespace sharded::detail
