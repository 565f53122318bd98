#pragma once

#include <sharded/core/host_csr.hpp>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace sharded {

/// What a Matrix Market file says of itself before its entries.
struct declared_size {
  matrix_shape shape{};
  std::size_t entries = 0;  ///< As stored, before symmetry is expanded or repeats are summed.
  std::size_t line = 0;     ///< Of the size line, counted from 1.
};

/// Ways to follow a read. Callbacks run on the calling thread, and what one throws ends the read
/// and reaches the caller.
struct read_options {
  /// Called with the sizes that the file declares, before its entries are read.
  std::function<void(const declared_size&)> on_size{};
  /// Called now and then during a long read. `entries` is 0 if the file declares none.
  std::function<void(std::size_t entries_read, std::size_t entries)> on_progress{};
  /// How many values a vector should hold. It settles what a table leaves open, such as whether a
  /// blank line is an empty cell, or whether the vectors are its rows.
  std::optional<std::size_t> expected_length{};
};

/// Reads a Matrix Market matrix, plain or gzip. Symmetry is expanded, repeated entries are summed
/// in file order, explicit zeros are kept, and each row's columns ascend. A large file is parsed
/// on the cores that the calling thread may use, which changes nothing but the time.
///
/// Throws `bad_input`, or `too_large` for sizes past `max_sparse_index` or `host_memory_limit()`,
/// with the file, the line and the cause.
template <sparse_value T>
[[nodiscard]] host_csr<T> read_matrix_market(const std::filesystem::path& path,
                                             const read_options& options = {});

/// Reads `in` to its end. Messages call it `name`.
template <sparse_value T>
[[nodiscard]] host_csr<T> read_matrix_market(std::istream& in, std::string_view name,
                                             const read_options& options = {});

/// Reads one column or one row: from a Matrix Market file, or from a table of numbers such as a
/// CSV file, which declares no size for `on_size`. A table's titles, header and index column are
/// skipped. Throws as `read_matrix_market` does, also where a table can be read in two ways.
template <sparse_value T>
[[nodiscard]] std::vector<T> read_vector(const std::filesystem::path& path,
                                         const read_options& options = {});

/// Reads `in` to its end. Messages call it `name`.
template <sparse_value T>
[[nodiscard]] std::vector<T> read_vector(std::istream& in, std::string_view name,
                                         const read_options& options = {});

/// Whether the vectors of a block of this shape are its rows. They are its columns unless it is a
/// single row, or only its rows have the expected length.
[[nodiscard]] bool vectors_are_rows(matrix_shape shape, const read_options& options);

/// As `read_vector`, but the file may hold a block of several vectors.
template <sparse_value T>
[[nodiscard]] std::vector<std::vector<T>> read_vectors(const std::filesystem::path& path,
                                                       const read_options& options = {});
template <sparse_value T>
[[nodiscard]] std::vector<std::vector<T>> read_vectors(std::istream& in, std::string_view name,
                                                       const read_options& options = {});

/// Writes a general coordinate file through an `output_file`: the entries in stored order, each
/// value in the fewest digits that read back to its bits, and any NaN as `nan`.
template <sparse_value T>
void write_matrix_market(const std::filesystem::path& path, const host_csr<T>& matrix);

/// Writes a vector likewise, as an array; or a row-major block of `n_cols` columns, which the
/// format lists column by column.
void write_matrix_market(const std::filesystem::path& path, std::span<const float> values,
                         std::size_t n_cols = 1);
void write_matrix_market(const std::filesystem::path& path, std::span<const double> values,
                         std::size_t n_cols = 1);

}  // namespace sharded
