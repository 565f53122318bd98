#pragma once

// Reads a matrix or vectors from whatever holds them: text or NumPy's arrays, as they are,
// compressed or in an archive. A path of "-" is standard input. Both callbacks must be set.

#include <sharded/core/host_csr.hpp>
#include <sharded/io/matrix_market.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace sharded::cli {

[[nodiscard]] host_csr<double> read_matrix_file(const std::string& path,
                                                const read_options& options);

enum class vector_role : std::uint8_t {
  single,             ///< There must be one vector.
  block,              ///< There may be several.
  right_hand_sides,   ///< So there may, and a SuiteSparse archive has them in NAME/NAME_b.mtx.
  beside_the_matrix,  ///< Right-hand sides in the matrix's own file, so only that member will do.
};

/// At least one vector. Their length is not checked, except by `options.on_size`.
[[nodiscard]] std::vector<std::vector<double>> read_vector_file(const std::string& path,
                                                                vector_role role,
                                                                const read_options& options);

}  // namespace sharded::cli
