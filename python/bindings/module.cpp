#include "group.hpp"
#include "matrix.hpp"
#include "processes.hpp"
#include "solvers.hpp"

NB_MODULE(_core, core) {  // NOLINT: nanobind's macro
  // A daemon thread may still refer to a matrix at exit, which is no leak.
  nanobind::set_leak_warnings(false);
  core.attr("version") = SHARDED_VERSION;
  sharded::python::bind_group(core);
  sharded::python::bind_matrix(core);
  sharded::python::bind_solvers(core);
#if defined(SHARDED_HAS_MPI)
  sharded::python::bind_processes(core);
#endif
}
