#include <sharded/core/fail.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/stopwatch.hpp>
#include <sharded/sparse/product.hpp>
#include <sharded/sparse/timing.hpp>

namespace sharded {

template <sparse_value T>
split_timing detail::time_product(const place_group& group, const csr_state& matrix,
                                  const dense_operand& x, std::optional<std::size_t> n_cols,
                                  const timing_options& options, const origin& from) {
  if (options.samples == 0 || options.repeats == 0) {
    refuse(from.label, "samples is ", options.samples, " and repeats is ", options.repeats,
           "; both must be at least 1");
  }
  const eager_scope scope(group_access::state(group), from.label);
  const raw_array y = raw_array::allocate(matrix.row_layout(n_cols.value_or(1), from.label),
                                          element_type::of<T>(), backing::separate, from);
  const product<T> call(group, matrix, {x, {.array = &y}, n_cols, T{1}, T{0}, options.engine},
                        from);
  const stopwatch clock(group_access::state(group), options.samples, options.repeats);
  call.stage_in();
  group.sync();

  const std::span<const std::size_t> boundaries = matrix.boundaries();
  split_timing timing{.boundaries = {boundaries.begin(), boundaries.end()},
                      .source = clock.source()};
  std::vector<stream> streams;
  for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
    const shard_matrix shard = matrix.shard(i);
    streams.push_back(shard.home);
    timing.shard_seconds.push_back(
        shard.rows == 0 ? 0 : clock.time({shard.home}, [&] { call.multiply(i, i + 1); }));
  }
  timing.product_seconds = clock.time(streams, [&] { call.enqueue(); });
  return timing;
}

template <sparse_value T>
split_timing spmv_shard_times(located<place_group> group, const sharded_csr<T>& matrix,
                              std::type_identity_t<dense_input<T>> x,
                              const timing_options& options) {
  return detail::time_product<T>(*group, detail::csr_access::state(matrix),
                                 detail::operand_access::get(x), {}, options,
                                 {.label = "spmv_shard_times", .where = group.where()});
}

template <sparse_value T>
split_timing spmm_shard_times(located<place_group> group, const sharded_csr<T>& matrix,
                              std::type_identity_t<dense_input<T>> B, std::size_t n_cols,
                              const timing_options& options) {
  return detail::time_product<T>(*group, detail::csr_access::state(matrix),
                                 detail::operand_access::get(B), n_cols, options,
                                 {.label = "spmm_shard_times", .where = group.where()});
}

template split_timing detail::time_product<float>(const place_group&, const csr_state&,
                                                  const dense_operand&, std::optional<std::size_t>,
                                                  const timing_options&, const origin&);
template split_timing spmv_shard_times<float>(located<place_group>, const sharded_csr<float>&,
                                              dense_input<float>, const timing_options&);
template split_timing spmm_shard_times<float>(located<place_group>, const sharded_csr<float>&,
                                              dense_input<float>, std::size_t,
                                              const timing_options&);
template split_timing detail::time_product<double>(const place_group&, const csr_state&,
                                                   const dense_operand&, std::optional<std::size_t>,
                                                   const timing_options&, const origin&);
template split_timing spmv_shard_times<double>(located<place_group>, const sharded_csr<double>&,
                                               dense_input<double>, const timing_options&);
template split_timing spmm_shard_times<double>(located<place_group>, const sharded_csr<double>&,
                                               dense_input<double>, std::size_t,
                                               const timing_options&);

}  // namespace sharded
