#pragma once

#include <sharded/mpi.hpp>

#include <optional>
#include <string>

namespace sharded::cli {

/// What one process would say of the whole matrix, on every rank. Collective.
[[nodiscard]] std::optional<std::string> find_asymmetry(const mpi_communicator& comm,
                                                        const row_block<double>& rows);

}  // namespace sharded::cli
