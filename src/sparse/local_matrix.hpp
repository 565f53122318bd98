#pragma once

#include "sparse/host_rows.hpp"
#include "sparse/index_map.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// The form in which a process computes with its rows of a matrix: as an ordinary one, with local
// indices. The bulk of it stays on the places, and only the rows at its borders visit the host.
//
// All calls block. The collective ones belong inside `collectively`, and with one process they
// return the matrix that they were given.
namespace sharded::detail {

/// Unless a call says otherwise, the rows of ghosts are empty. Values of one byte stand for none.
struct local_matrix {
  csr_state entries;
  index_map rows;
  index_map columns;

  /// With the same memory.
  [[nodiscard]] local_matrix share() const { return {entries.share(), rows, columns}; }
};

/// Those of its own rows that have a column outside a range of global indices.
[[nodiscard]] std::vector<std::int32_t> rows_reaching_outside(const setup_call& call,
                                                              const local_matrix& matrix,
                                                              index_range columns);

[[nodiscard]] host_rows download_rows(const setup_call& call, const local_matrix& matrix,
                                      std::span<const std::int32_t> rows);

struct splice_target {
  index_map rows;
  index_map columns;
  element_type value_type;
  std::vector<std::size_t> boundaries{};  ///< If empty, the rows stay on their places.
};

/// A matrix with the rows of the patch, which ascend, and otherwise with those of the base that the
/// process owns in both maps. The target has all their columns.
[[nodiscard]] local_matrix splice(const setup_call& call, const local_matrix& base,
                                  const host_rows& patch, const splice_target& target);

/// Every row of that map, with those of its ghosts. Collective.
[[nodiscard]] local_matrix with_rows(const setup_call& call, local_matrix matrix,
                                     const index_map& rows);

/// A square matrix with those owners, and with one map for both sides, whose ghosts are whole
/// blocks. Collective.
[[nodiscard]] local_matrix with_one_map(const setup_call& call, local_matrix matrix,
                                        const distribution* owners, std::size_t block);

/// Takes the transpose of each process's own rows, and hands the rows of its ghosts to their
/// owners. The result has ghosts only among its columns, in whole blocks. Collective.
[[nodiscard]] local_matrix join_transposes(const setup_call& call, local_matrix transposed,
                                           std::size_t block);

}  // namespace sharded::detail
