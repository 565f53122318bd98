#pragma once

#include "group.hpp"

namespace sharded::python {

void bind_solvers(nb::module_& core);

}  // namespace sharded::python
