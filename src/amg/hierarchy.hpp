#pragma once

#include <sharded/amg/options.hpp>

#include "amg/transfers.hpp"

#include <cstddef>
#include <optional>
#include <variant>
#include <vector>

namespace sharded::detail::multigrid {

/// What leads from one level to the next, apart from values.
struct coarsening {
  aggregates groups;
  transfer_patterns transfers;
  csr_pattern coarse;      ///< R A P
  std::size_t coarse_nnz;  ///< In all processes.
};

/// The scaled matrices, in double.
struct hierarchy_values {
  fine_scales scales;
  std::vector<local_matrix> matrices{};
  std::vector<local_matrix> prolongators{};  ///< One fewer, as are the next.
  std::vector<local_matrix> restrictors{};
  std::optional<sharded_array<double>>
      inverse{};  ///< Of the last matrix, by columns, where that is owned.
  coarsening_end end = coarsening_end::small_enough;
  bool is_symmetric = true;
  bool fits_float = true;
};

/// A level of fewer rows is kept on the first place, where its kernels wait for no other.
inline constexpr std::size_t default_gathered_rows = 1U << 15U;

/// The aggregates and the patterns of all levels. They are chosen for the first values, and serve
/// for all later ones.
class hierarchy {
 public:
  hierarchy(local_pattern fine, given_modes modes,
            std::size_t gathered_rows = default_gathered_rows) noexcept
      : fine_(std::move(fine)), modes_(std::move(modes)), gathered_rows_(gathered_rows) {}

  /// The matrix holds floats or doubles, and has the finest pattern in any split over the places.
  /// Collective.
  [[nodiscard]] hierarchy_values compute(const setup_call& call, local_matrix matrix);

  [[nodiscard]] const local_pattern& fine() const noexcept { return fine_; }
  [[nodiscard]] std::size_t block_size() const noexcept { return modes_.block_size; }

 private:
  /// The pattern of A P, which would be the largest to keep. It first adds the step from that level
  /// if there is none. Returns nothing if there can be none.
  [[nodiscard]] std::optional<local_pattern> prepare_step(const setup_call& call, const level& last,
                                                          std::size_t depth);
  /// Adds a step, and returns its A P, or says why there can be none.
  [[nodiscard]] std::variant<local_pattern, coarsening_end> extend(const setup_call& call,
                                                                   const level& last);

  local_pattern fine_;
  given_modes modes_;
  std::size_t gathered_rows_;
  std::vector<coarsening> steps_;
  std::optional<coarsening_end> end_;  ///< Once there can be no further step.
};

}  // namespace sharded::detail::multigrid
