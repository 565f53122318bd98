#include "caller.hpp"

#include <span>
#include <vector>

namespace caller {

using matrix = sharded_csr<double>;
using indices = std::span<const std::int32_t>;

static_assert(move_only<matrix>);

void making_matrices(const place_group& group, indices narrow, std::span<const std::int64_t> wide,
                     indices colinds, std::span<const double> values, size_t n, const stream& on) {
  const host_csr<double> host{
      .rows = 1, .cols = 1, .offsets = {0, 1}, .colinds = {0}, .values = {1}};
  gives<size_t>(host.nnz());
  gives<bool>(host == host_csr<double>{});
  const csr_options options{.boundaries = {1}, .backing = backing::contiguous, .color = 1};
  gives<matrix>(sharded_csr(group, host), matrix(group, host, options));
  gives<matrix>(matrix(group, n, n, narrow, colinds, values),
                matrix(group, n, n, narrow, colinds, values, options));
  gives<matrix>(matrix(group, n, n, wide, colinds, values),
                matrix(group, n, n, wide, colinds, values, options));
  const std::int32_t* const columns = colinds.data();
  gives<matrix>(
      matrix::from_device(group, n, n, n, narrow.data(), columns, values.data(), on),
      matrix::from_device(group, n, n, n, narrow.data(), columns, values.data(), on, options));
  gives<matrix>(
      matrix::from_device(group, n, n, n, wide.data(), columns, values.data(), on),
      matrix::from_device(group, n, n, n, wide.data(), columns, values.data(), on, options));
}

void adopting_matrices(const place_group& group, const std::int32_t* narrow,
                       const std::int64_t* wide, std::int32_t* colinds, double* values, size_t n,
                       const stream& on) {
  gives<matrix>(matrix::adopt(group, n, n, n, narrow, colinds, values, on),
                matrix::adopt(group, n, n, n, narrow, colinds, values, on, {.color = 1}));
  gives<matrix>(matrix::adopt(group, n, n, n, wide, colinds, values, on),
                matrix::adopt(group, n, n, n, wide, colinds, values, on, {.color = 1}));
}

void using_matrices(const place_group& group, matrix& A, const matrix& fixed, const stream& on) {
  gives<size_t>(fixed.rows(), fixed.cols(), fixed.nnz(), fixed.shard_count());
  gives<std::span<const std::int64_t>>(fixed.host_offsets());
  gives<std::vector<size_t>>(
      fixed.boundaries(), matrix::time_balanced_boundaries(fixed.host_offsets(), {1}, {0.5, 0.25}));
  gives<std::uint64_t>(fixed.revision());
  gives<int>(fixed.lib_state<int>(0), fixed.lib_state<int>(0, [] { return 1; }));
  gives<bool>(fixed.is_contiguous(), fixed.has_canonical_format());
  gives<doubles>(fixed.make_row_partitioned(), fixed.make_row_partitioned(2, backing::separate));
  gives<std::vector<shard_spec>>(fixed.row_layout(), fixed.row_layout(2));
  gives<host_csr<double>>(fixed.to_host());

  const auto shard = A.shard(0);
  gives<double*>(shard.values, A.contiguous_values());
  gives<const double*>(fixed.shard(0).values, fixed.contiguous_values());
  gives<std::int32_t*>(shard.colinds, A.contiguous_colinds());
  gives<const std::int32_t*>(shard.offsets, fixed.shard(0).colinds, fixed.contiguous_colinds());
  gives<size_t>(shard.rows, shard.cols, shard.nnz, shard.row_offset, shard.nnz_offset, shard.place);
  gives<stream>(shard.stream);

  A.repartition(group, {1});
  A.drop_plans();
  fixed.fork_from(on);
  fixed.join_into(on);
  fixed.sync();
}

void new_values(matrix& A, std::span<const double> values) {
  A.set_values(values);
  gives<doubles>(A.make_column_partitioned(), A.make_column_partitioned(4));
}

void for_solvers(const place_group& group, matrix& A, matrix& transposed, const doubles& in,
                 doubles& out) {
  diagonal(group, A, out);
  diagonal(group, A, out, blocking::no);
  gives<norm_kind>(norm_kind::one, norm_kind::two);
  row_norms(group, A, out);
  row_norms(group, A, out, norm_kind::infinity, blocking::no);
  scale_rows(group, A, in);
  scale_rows(group, A, in, blocking::no);
  scale_columns(group, A, in);
  scale_columns(group, A, in, blocking::no);
  gives<matrix>(transpose(group, A), transpose(group, A, {.color = 1}));
  refresh_transpose(group, A, transposed);
  refresh_transpose(group, A, transposed, blocking::no);
}

}  // namespace caller
