#include <sharded/mpi.hpp>

#include "../caller.hpp"

#include <functional>
#include <span>
#include <vector>

namespace caller {

using spread = distributed_vector<double>;
using matrix = distributed_csr<double>;

static_assert(move_only<spread, matrix>);

void vectors(const place_group& group, const mpi_communicator& comm, std::span<const double> host) {
  spread x;
  x = spread::allocate(group, comm, 8);
  gives<spread>(spread::allocate(group, comm, {4, 4}, {.color = 1}), spread::allocate_like(x));
  gives<size_t>(x.size(), x.global_offset());
  gives<doubles>(x.local());
  x.scatter_from_host(host);
  x.scatter_from_host(host, 1);
  gives<std::vector<double>>(x.gather_to_host(), x.gather_to_host(1));
  gives<double>(sum(group, x), dot(group, x, x), norm2(group, x), min(group, x), max(group, x),
                transform_reduce(group, x, 0, std::plus<>(), std::negate<>()));
}

void making_matrices(const place_group& group, const mpi_communicator& comm,
                     const host_csr<double>& whole) {
  const row_block<double> rows{.cols = 1, .offsets = {0, 1}, .colinds = {0}, .values = {1}};
  gives<size_t>(rows.rows(), rows.nnz());
  gives<bool>(rows == to_row_block(whole));
  gives<row_block<double>>(scatter_rows(comm, whole), scatter_rows(comm, whole, {1}, 0),
                           transpose(comm, rows), transpose(comm, rows, {1}));
  const distributed_csr_options options{.local_cols = 1, .local = {.color = 1}};
  gives<matrix>(matrix(group, comm, rows), matrix(group, comm, rows, options),
                matrix(group, comm, to_row_block(whole)),
                matrix(group, comm, to_row_block(whole), options));
}

void assembling(const place_group& group, const mpi_communicator& comm,
                std::span<const std::int64_t> wide, std::span<const std::int32_t> narrow,
                std::span<const double> values) {
  const matrix A = matrix::from_triplets(group, comm, 2, 2, wide, wide, values, {.local_rows = 1});
  gives<matrix>(matrix::from_triplets(group, comm, 2, 2, narrow, narrow, values));
  gives<std::vector<double>>(rigid_body_modes(comm, values, 3));
  gives<row_block<double>>(to_row_block(group, spgemm(group, transpose(group, A), A)));
}

void asking_matrices(const matrix& A) {
  gives<size_t>(A.rows(), A.cols(), A.nnz(), A.local_rows(), A.local_cols(), A.local_nnz(),
                A.row_offset(), A.column_offset());
  gives<std::vector<size_t>>(A.boundaries());
  const auto halo = A.halo();
  gives<size_t>(halo.received, halo.sent, halo.neighbors, halo.waiting_rows);
  gives<spread>(A.make_row_partitioned(), A.make_row_partitioned(4), A.make_column_partitioned(),
                A.make_column_partitioned(4));
}

void products(const place_group& group, matrix& A, const spread& x, spread& y,
              const device_scalar<double>& beta) {
  spmv(group, A, x, y);
  spmv(group, A, x, y, 2, beta, native_engine());
  spmm(group, A, x, y, 4);
  spmm(group, A, x, y, 4, 2, beta, native_engine());
  diagonal(group, A, y);
  diagonal(group, A, y, blocking::no);
  gives<cg_result>(cg(group, A, x, y), cg(group, A, x, y, {.tolerance = 1e-6}));
  rebalance(group, A);
  const auto report = rebalance(group, A, {.rounds = 1});
  gives<rebalance_report>(report.interior, report.waiting);
  gives<bool>(report.changed());
}

}  // namespace caller
