#pragma once

#include <nanobind/nanobind.h>

namespace sharded::python {

/// Defined only in a build with MPI.
void bind_processes(nanobind::module_& core);

}  // namespace sharded::python
