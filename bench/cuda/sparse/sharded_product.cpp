#include "bench/cuda/sparse/sharded_product.hpp"

#include <sharded/places/graph.hpp>
#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/spmv.hpp>

#include "core/element_types.hpp"
#include "sparse/product.hpp"

#include <string>

namespace sharded::bench {

template <sparse_value T>
sharded_product<T>::sharded_product(contest<T>& both, std::optional<std::size_t> n_cols,
                                    sparse_engine engine)
    : both_(&both),
      group_(&both.gpu->group),
      n_cols_(n_cols),
      width_(n_cols.value_or(1)),
      engine_(engine),
      x_(sharded_array<T>::allocate_contiguous(*group_, both.matrix.cols() * width_)) {
  follow_split();
  both.answer.fill({x_.contiguous_data(), both.matrix.cols(), width_});
}

template <sparse_value T>
double sharded_product<T>::time(effort runs) {
  return check_and_time(repeated([this] { multiply(); }), runs);
}

template <sparse_value T>
double sharded_product<T>::time_replayed(int products, effort runs) {
  plan();
  multiply();  // So that its kernels are loaded outside the capture.
  const enqueuer body = repeated([this] { multiply(); });
  const graph recorded = capture(*group_, [&] { body(products); });
  return check_and_time(repeated([&] { recorded.launch(); }), runs) / products;
}

template <sparse_value T>
double sharded_product<T>::time_chained() {
  y_ = both_->matrix.make_vector();
  sharded_array<T> z = both_->matrix.make_vector();
  const auto next = [this](const sharded_array<T>& in, sharded_array<T>& out) {
    spmv(*group_, both_->matrix, in, out, T{1}, T{0}, engine_);
  };
  return check_and_time(chained(x_, y_, z, next), {});
}

template <sparse_value T>
void sharded_product<T>::record(double microseconds, measurement& row) {
  const sharded_csr<T>& A = both_->matrix;
  const detail::product<T> planned(
      *group_, detail::internals::state(A),
      {dense_input<T>(x_), dense_output<T>(y_), n_cols_, T{1}, T{0}, engine_},
      {.label = "bench_sparse"});
  const std::size_t dense = (x_.size() + y_.size()) * sizeof(T);
  const auto moved = static_cast<double>((A.nnz() * sizeof(T)) + planned.overhead_bytes() + dense);
  const auto plain = static_cast<double>(both_->storage_bytes() + dense);
  const double copied_meanwhile = both_->gpu->bytes_per_microsecond * microseconds;
  row.figures[figure::rows] = static_cast<double>(A.rows());
  row.figures[figure::nonzeros] = static_cast<double>(A.nnz());
  row.figures[figure::sharded_us] = microseconds;
  row.figures[figure::bytes_moved] = moved;
  row.figures[figure::csr_bytes] = plain;
  row.figures[figure::floor_fraction] = moved / copied_meanwhile;
  row.figures[figure::csr_floor_fraction] = plain / copied_meanwhile;
}

template <sparse_value T>
void sharded_product<T>::plan() {
  if (n_cols_) {
    prepare_spmm(*group_, both_->matrix, x_, y_, *n_cols_, T{1}, T{0}, engine_);
  } else {
    prepare(*group_, both_->matrix, x_, y_, T{1}, T{0}, engine_);
  }
  group_->sync();
}

template <sparse_value T>
void sharded_product<T>::split_at(std::size_t boundary) {
  both_->matrix.repartition(*group_, {boundary});
  follow_split();
}

template <sparse_value T>
void sharded_product<T>::split_by_default() {
  both_->matrix.repartition(*group_, {});
  follow_split();
}

template <sparse_value T>
void sharded_product<T>::split_by_rebalance() {
  rebalance(*group_, both_->matrix, x_, {.n_cols = n_cols_, .timing = {.engine = engine_}});
  follow_split();
}

template <sparse_value T>
void sharded_product<T>::multiply() {
  if (n_cols_) {
    spmm(*group_, both_->matrix, x_, y_, *n_cols_, T{1}, T{0}, engine_);
  } else {
    spmv(*group_, both_->matrix, x_, y_, T{1}, T{0}, engine_);
  }
}

template <sparse_value T>
void sharded_product<T>::follow_split() {
  y_ = both_->matrix.make_row_partitioned(width_);
  // Allocation is ordered on the places' streams, and the checks use another.
  group_->sync();
}

template <sparse_value T>
double sharded_product<T>::check_and_time(const enqueuer& on_places, effort runs) {
  std::vector<dense_block<T>> output;
  for (std::size_t i = 0; i < y_.shard_count(); ++i) {
    if (const array_shard<T> part = y_.shard(i); part.size != 0) {
      output.push_back({.data = part.data,
                        .rows = part.size / width_,
                        .width = width_,
                        .first_row = part.global_offset / width_});
    }
  }
  const auto enqueue = [&](int calls) {
    group_->fork_from(both_->gpu->stream.get());
    on_places(calls);
    group_->join_into(both_->gpu->stream.get());
  };
  // An earlier product could otherwise write the answer after the check has spoilt it.
  group_->sync();
  return both_->check_and_time(output, enqueue, "the " + std::string(engine_.name()) + " engine",
                               runs);
}

SHARDED_INSTANTIATE_CLASS(REAL, sharded_product);

}  // namespace sharded::bench
