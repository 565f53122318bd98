#pragma once

#include <sharded/places/simulator.hpp>

#include "runtime/backend.hpp"

#include <iosfwd>
#include <memory>

namespace sharded::detail {

/// The simulator. Throws `error_code::invalid_argument` for options that make no sense. Its
/// destructor prints leaks, and failures that were never thrown, to standard error.
[[nodiscard]] std::unique_ptr<backend> make_sim_backend(const sim::options& options);

/// The same, printing to `log`, which must outlive it.
[[nodiscard]] std::unique_ptr<backend> make_sim_backend(const sim::options& options,
                                                        std::ostream& log);

}  // namespace sharded::detail
