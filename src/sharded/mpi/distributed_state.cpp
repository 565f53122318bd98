#include <sharded/algorithm/fill.hpp>
#include <sharded/core/checked.hpp>
#include <sharded/core/split.hpp>
#include <sharded/mpi/distributed_state.hpp>
#include <sharded/mpi/process_set.hpp>
#include <sharded/sparse/product.hpp>
#include <sharded/sparse/rows.hpp>

#include <algorithm>

namespace sharded::detail {

template <sparse_value T>
group_state& distributed_state<T>::checked_group(const place_group& group,
                                                 std::string_view call) const {
  return csr_access::state(own_.interior).checked_group(group, call);
}

template <sparse_value T>
void distributed_state<T>::check_aligned(std::string_view call) const {
  if (whole_.rows.total() != whole_.columns.total()) {
    refuse(call, "the matrix is ", whole_.rows.total(), " x ", whole_.columns.total(),
           "; it must be square");
  }
  if (whole_.rows != whole_.columns) {
    refuse(call, "the matrix's columns are not split as its rows are; leave local_cols unset");
  }
}

template <sparse_value T>
auto distributed_state<T>::workspace_for(located<place_group> group, std::size_t width)
    -> workspace& {
  if (workspace_ && workspace_->width == width) {
    return *workspace_;
  }
  const std::vector<shard_spec> y_layout = own_.waiting.row_layout(width);
  std::vector<shard_spec> x_layout = y_layout;
  const std::vector<std::size_t> shares = even_sizes(own_.own_columns.size(), x_layout.size());
  for (std::size_t i = 0; i < x_layout.size(); ++i) {
    x_layout[i].size = checked_bytes("spmm", shares[i], width);
  }
  x_layout.push_back(x_layout.back());
  x_layout.back().size = checked_bytes("spmm", halo_.received(), width);
  if (!workspace_ || workspace_->widest < width) {
    workspace_ = workspace{.x = sharded_array<T>::allocate_contiguous(group, x_layout),
                           .y = sharded_array<T>::allocate(group, y_layout),
                           .width = width,
                           .widest = width};
    return *workspace_;
  }
  const auto cut = [](sharded_array<T>& array, std::span<const shard_spec> layout) {
    std::vector<std::size_t> sizes(layout.size());
    std::ranges::transform(layout, sizes.begin(), &shard_spec::size);
    array_access::raw(array).shrink(sizes);
  };
  workspace_->x.sync();
  cut(workspace_->x, x_layout);
  cut(workspace_->y, y_layout);
  workspace_->width = width;
  return *workspace_;
}

template <sparse_value T>
void distributed_state<T>::reserve(located<place_group> group, std::size_t width) {
  static_cast<void>(workspace_for(group, width));
  static_cast<void>(halo_.reserve(width, {.label = "halo", .where = group.where()}));
}

template <sparse_value T>
void distributed_state<T>::multiply(located<place_group> group, const raw_array& x,
                                    const raw_array& y, std::optional<std::size_t> n_cols,
                                    coefficient<T> alpha, coefficient<T> beta,
                                    sparse_engine engine) {
  const origin from{.label = n_cols ? "spmm" : "spmv", .where = group.where()};
  const std::size_t width = n_cols.value_or(1);
  std::vector<product<T>> products;
  const auto plan = [&] {
    reserve(group, width);
    const workspace& packed = workspace_for(group, width);
    const auto add = [&](const sharded_csr<T>& matrix, const raw_array& in, const raw_array& out) {
      products.emplace_back(
          *group, csr_access::state(matrix),
          product_request<T>{{.array = &in}, {.array = &out}, n_cols, alpha, beta, engine}, from);
    };
    products.reserve(2);
    add(own_.interior, x, y);
    add(own_.waiting, array_access::raw(packed.x), array_access::raw(packed.y));
  };
  if (std::ranges::count(planned_, std::pair(width, engine)) == 0) {
    whole_.rows.processes().check_same(width, from.label, "the number of columns");
    whole_.rows.processes().together(plan);
    planned_.emplace_back(width, engine);
  } else {
    plan();
  }
  if (width == 0) {
    return;
  }

  const workspace& packed = workspace_for(group, width);
  const raw_array& packed_x = array_access::raw(packed.x);
  const raw_array& packed_y = array_access::raw(packed.y);
  batch work(group_access::state(*group), from);
  const auto run_interior = [&] {
    own_.own_columns.add_gather(work, x, width, packed_x);
    if (!coefficient_access::view(beta).is_zero()) {
      // The interior product will scale these rows too, as it holds them empty.
      own_.waiting_rows.add_gather(work, y, width, packed_y);
    }
    work.run(blocking::no);
    products.front().enqueue();
  };
  halo_.exchange(x, width, packed_x.extents().back().memory, run_interior, from);
  products.back().enqueue();
  own_.waiting_rows.add_scatter(work, y, width, packed_y);
  work.run(blocking::no);
}

template <sparse_value T>
void distributed_state<T>::diagonal(located<place_group> group, const raw_array& out) {
  sharded_array<T>& packed = workspace_for(group, 1).y;
  sharded::diagonal(group, own_.interior, array_access::make<T>(out), blocking::no);
  sharded::diagonal(group, own_.waiting, packed, blocking::no);
  batch work(group_access::state(*group), {.label = "diagonal", .where = group.where()});
  own_.waiting_rows.add_scatter(work, out, 1, array_access::raw(packed));
  work.run(blocking::no);
}

template <sparse_value T>
distributed_rebalance_report distributed_state<T>::rebalance(located<place_group> group,
                                                             const rebalance_options& options) {
  workspace_.reset();
  planned_.clear();
  const auto balance = [&](sharded_csr<T>& half) {
    auto x = sharded_array<T>::allocate_contiguous(
        group, checked_bytes("rebalance", half.cols(), options.n_cols.value_or(1)));
    fill(group, x, T{1}, blocking::no);
    return sharded::rebalance(group, half, x, options);
  };
  distributed_rebalance_report report;
  whole_.rows.processes().together(
      [&] { report = {.interior = balance(own_.interior), .waiting = balance(own_.waiting)}; });
  return report;
}

template class distributed_state<float>;
template class distributed_state<double>;

}  // namespace sharded::detail
