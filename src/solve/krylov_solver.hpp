#pragma once

#include "comm/distribution.hpp"
#include "solve/krylov_driver.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

namespace sharded::detail {

/// What every method's solver class does: it checks a system, on all its processes alike, and keeps
/// a driver for as long as the systems fit it.
template <sparse_value T>
class krylov_solver {
 public:
  using method_maker = std::unique_ptr<krylov_method<T>> (*)(located<place_group>,
                                                             const krylov_setup<T>&);

  /// `name` is a string literal.
  krylov_solver(std::string_view name, method_maker make_method, cg_options<T> options)
      : name_(name), make_method_(make_method), options_(std::move(options)) {}

  [[nodiscard]] const cg_options<T>& options() const noexcept { return options_; }
  /// Refuses options that are out of range.
  void check_options() const;

  [[nodiscard]] solve_result solve(located<place_group> group, const linear_operator<T>& A,
                                   const sharded_array<T>& b, sharded_array<T>& x);

 private:
  /// All that a driver depends on.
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
  [[nodiscard]] krylov_setup<T> setup_for(located<place_group> group, const linear_operator<T>& A,
                                          const raw_array& b) const;

  std::string_view name_;
  method_maker make_method_;
  cg_options<T> options_;
  std::optional<system_key> key_;
  std::optional<krylov_driver<T>> driver_;
};

}  // namespace sharded::detail
