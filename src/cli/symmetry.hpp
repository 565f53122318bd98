#pragma once

#include <sharded/core/host_csr.hpp>

#include <optional>
#include <string>

namespace sharded::cli {

/// The first entry that differs from its mirror image, in words, if there is one. An entry that is
/// not stored is zero. The matrix is square, and each row's columns ascend.
[[nodiscard]] std::optional<std::string> find_asymmetry(const host_csr<double>& matrix);

}  // namespace sharded::cli
