#pragma once

#include <sharded/mpi/distributed_csr.hpp>
#include <sharded/solve/cg.hpp>

#include <type_traits>

namespace sharded {

/// `cg` over all processes, run eagerly. With the native engine, x and the result have the bits
/// that one process gives, and the result is the same on every rank.
///
/// It is collective, and every rank gives the same options. What it refuses, and what `on_progress`
/// throws, is a `collective_error`. A preconditioner of the caller's is given this process's
/// elements of r and z, and is called equally often on every rank.
template <sparse_value T>
[[nodiscard]] cg_result cg(located<place_group> group, const distributed_csr<T>& A,
                           const distributed_vector<T>& b, distributed_vector<T>& x,
                           const std::type_identity_t<cg_options<T>>& options = {});

}  // namespace sharded
