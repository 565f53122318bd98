#include "../processes.hpp"

#include <sharded/mpi.hpp>

#include "../matrix.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <optional>
#include <string_view>

namespace sharded::python {
namespace {

using namespace nb::literals;

class python_processes {
 public:
  /// `handle` is Fortran's for the communicator, which mpi4py gives with no header of its own.
  python_processes(python_group group, MPI_Fint handle, transport_kind transport)
      : group_(std::move(group)),
        comm_(group_.hold(
            mpi_communicator(group_.places(), MPI_Comm_f2c(handle), {.transport = transport}))) {}

  [[nodiscard]] transport_kind transport() const noexcept { return comm_->transport(); }

  /// The matrix of which each process gives its own rows.
  [[nodiscard]] python_matrix join(const python_matrix& rows,
                                   std::optional<std::size_t> local_cols) const {
    return rows.visit([&]<class T>(const sharded_csr<T>& own) {
      row_block<T> block;
      fail_together(comm_->native_handle(), [&] { block = to_row_block(group_.places(), own); });
      return python_matrix(group_,
                           sharded_csr<T>(distributed_csr<T>(group_.places(), *comm_,
                                                             std::move(block), {local_cols})),
                           extent::processes);
    });
  }

  /// The converse.
  [[nodiscard]] python_matrix own_rows(const python_matrix& whole) const {
    return whole.visit([&]<class T>(const sharded_csr<T>& A) {
      const row_block<T> block = to_row_block(group_.places(), A);
      const std::vector<std::int32_t> columns(block.colinds.begin(), block.colinds.end());
      return python_matrix(group_, sharded_csr<T>(group_.places(), block.rows(), block.cols,
                                                  block.offsets, columns, block.values));
    });
  }

 private:
  python_group group_;
  held<mpi_communicator> comm_;
};

}  // namespace

void bind_processes(nb::module_& core) {
  nb::class_<python_processes>(core, "Processes")
      .def(nb::init<python_group, MPI_Fint, transport_kind>(), without_gil())
      .def_prop_ro("transport", &python_processes::transport)
      .def("join", &python_processes::join, "rows"_a, "local_cols"_a.none(), without_gil())
      .def("own_rows", &python_processes::own_rows, without_gil());
}

}  // namespace sharded::python
