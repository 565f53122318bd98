#pragma once

#include <sharded/solve/krylov_driver.hpp>

namespace sharded::detail {

template <sparse_value T>
[[nodiscard]] krylov_driver<T> make_cg_driver(located<place_group> group,
                                              const linear_operator<T>& A,
                                              const cg_options<T>& options);

}  // namespace sharded::detail
