#pragma once

#include "sparse/csr_state.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

// Builds a matrix from triplets by sorting their positions once. What the sort found is kept, so
// that new values only have to be gathered and added.
namespace sharded::detail {

/// Its arrays are contiguous, so one map serves every split of the matrix.
struct assembly_map {
  raw_array order;    ///< The `std::uint32_t` indices of the triplets, by row and column.
  raw_array starts;   ///< Where each entry begins in that list, and then its length.
  raw_array staging;  ///< For values that are not in one range of addresses on the places.
};

/// Refuses lists of unequal length, and sizes past the limits.
void check_triplets(matrix_shape shape, std::size_t i, std::size_t j, std::size_t values,
                    const origin& from);
[[noreturn]] void refuse_triplet(std::size_t index, std::int64_t row, std::int64_t column,
                                 matrix_shape shape, const origin& from);
void check_value_count(std::size_t given, std::size_t expected, const origin& from);

/// Each triplet's row and column as one number. Refuses the first that lies outside the matrix.
[[nodiscard]] sharded_array<std::uint64_t> triplet_keys(located<place_group> group,
                                                        matrix_shape shape,
                                                        const sharded_array<std::int32_t>& i,
                                                        const sharded_array<std::int32_t>& j,
                                                        const origin& from);
[[nodiscard]] sharded_array<std::uint64_t> triplet_keys(located<place_group> group,
                                                        matrix_shape shape,
                                                        const sharded_array<std::int64_t>& i,
                                                        const sharded_array<std::int64_t>& j,
                                                        const origin& from);

/// The matrix of those keys, with its map and without its values. Blocks.
[[nodiscard]] std::unique_ptr<csr_state> assemble_pattern(
    located<place_group> group, matrix_shape shape, sharded_array<std::uint64_t> keys,
    element_type value_type, const csr_options& options, const origin& from);

/// The same from the entries of a matrix.
[[nodiscard]] std::unique_ptr<csr_state> merged_pattern(located<place_group> group,
                                                        const csr_state& matrix,
                                                        const csr_options& options,
                                                        const origin& from);

/// The work of `set_values`, for a matrix with a map or without.
template <sparse_value T>
void set_values_from_host(const csr_state& matrix, std::span<const T> values, const origin& from);
template <sparse_value T>
void set_values_from_places(const csr_state& matrix, const raw_array& values, blocking mode,
                            const origin& from);

/// Only enqueues.
template <sparse_value T>
void write_zeros(const raw_array& out, const origin& from);

}  // namespace sharded::detail
