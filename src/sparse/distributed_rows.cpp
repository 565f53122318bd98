#include "sparse/distributed_rows.hpp"

#include <sharded/algorithm/fill.hpp>
#include <sharded/detail/core/checks.hpp>

#include "core/element_types.hpp"
#include "core/split.hpp"
#include "runtime/group_state.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

namespace sharded::detail {
namespace {

/// This process's elements of an operand that must be split as `model` is.
raw_array own_elements(const dense_operand& operand, const distribution& model, std::size_t width,
                       std::string_view call, std::string_view name, std::string_view model_name) {
  if (operand.array == nullptr || !operand.array->owners() ||
      operand.leading_dimension.value_or(width) != width) {
    if (operand.array != nullptr) {
      static_cast<void>(operand.array->local().group(call));  // Refuses one that was moved from.
    }
    refuse(call, "the matrix is spread over processes, so ", name,
           " must be an array that is spread over processes too, with no gaps between its rows; "
           "make it with make_row_partitioned or make_column_partitioned");
  }
  operand.array->owners()->check_matches(model, width, call, name, model_name);
  return operand.array->local();
}

}  // namespace

template <sparse_value T>
distributed_rows<T>::distributed_rows(const setup_call& call, matrix_halves<T> own,
                                      provenance<T> made_from)
    : whole_{own.rows, own.columns, 0},
      own_(std::move(own)),
      halo_(*call.group, own_.columns, own_.remote_columns, call.from),
      made_from_(std::move(made_from)) {
  whole_.nnz = index_map(own_.rows).sum(call, nnz());
}

template <sparse_value T>
group_state& distributed_rows<T>::checked_group(const place_group& group,
                                                std::string_view call) const {
  return internals::state(own_.interior).checked_group(group, call);
}

template <sparse_value T>
place_group distributed_rows<T>::group() const {
  return internals::make<place_group>(
      internals::state(own_.interior).values().group("sharded_csr").shared_from_this());
}

template <sparse_value T>
void distributed_rows<T>::check_aligned(std::string_view call) const {
  if (whole_.rows.total() != whole_.columns.total()) {
    refuse(call, "the matrix is ", whole_.rows.total(), " x ", whole_.columns.total(),
           "; it must be square");
  }
  if (whole_.rows != whole_.columns) {
    refuse(call, "the matrix's columns are not split as its rows are; leave local_cols unset");
  }
}

template <sparse_value T>
auto distributed_rows<T>::workspace_for(located<place_group> group, std::size_t width)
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
    internals::raw(array).shrink(sizes);
  };
  workspace_->x.sync();
  cut(workspace_->x, x_layout);
  cut(workspace_->y, y_layout);
  workspace_->width = width;
  return *workspace_;
}

template <sparse_value T>
halo_summary distributed_rows<T>::summary() const {
  return {.received = halo_.received(),
          .sent = halo_.sent(),
          .neighbors = halo_.neighbors(),
          .waiting_rows = own_.waiting.rows()};
}

template <sparse_value T>
std::uint64_t distributed_rows<T>::revision() const {
  return std::max(own_.interior.revision(), own_.waiting.revision());
}

template <sparse_value T>
raw_array distributed_rows<T>::make_for_rows(std::size_t width, const origin& from) const {
  auto owners = std::make_shared<const distribution>(whole_.rows.widened(width, from.label));
  return raw_array::allocate(internals::state(own_.interior).row_layout(width, from.label),
                             element_type::of<T>(), backing::contiguous, from)
      .distributed(std::move(owners));
}

template <sparse_value T>
raw_array distributed_rows<T>::make_for_columns(std::size_t width, const origin& from) const {
  auto owners = std::make_shared<const distribution>(whole_.columns.widened(width, from.label));
  return raw_array::allocate(internals::state(own_.interior)
                                 .column_layout(width, whole_.columns == whole_.rows, from.label),
                             element_type::of<T>(), backing::contiguous, from)
      .distributed(std::move(owners));
}

template <sparse_value T>
void distributed_rows<T>::reserve(located<place_group> group, std::size_t width) {
  halo_.reserve(checked_bytes("spmm", width, sizeof(T)), workspace_for(group, width).arrivals(),
                {.label = "halo", .where = group.where()});
}

template <sparse_value T>
void distributed_rows<T>::keep_eager(std::optional<eager_scope>& scope, const place_group& group,
                                     std::string_view call) const {
  group_state& own = checked_group(group, call);
  if (!whole_.rows.streams().can_capture()) {
    scope.emplace(own, call, blocking_transport_remedy);
  }
}

template <sparse_value T>
struct distributed_rows<T>::planned_products {
  raw_array x;
  raw_array y;
  std::vector<product<T>> halves;
};

template <sparse_value T>
void distributed_rows<T>::plan(planned_products& products, located<place_group> group,
                               const origin& from, const product_request<T>& request) {
  const std::size_t width = request.n_cols.value_or(1);
  const bool is_block = request.n_cols.has_value();
  products.x = own_elements(request.x, whole_.columns, width, from.label, is_block ? "B" : "x",
                            "the matrix's columns");
  products.y = own_elements(request.y, whole_.rows, width, from.label, is_block ? "C" : "y",
                            "the matrix's rows");
  if (request.x.array == request.y.array) {
    refuse(from.label, is_block ? "B and C" : "x and y",
           " are the same vector; write to another and swap the two");
  }
  const auto plan_halves = [&] {
    reserve(group, width);
    const workspace& packed = workspace_for(group, width);
    const auto add = [&](const sharded_csr<T>& half, const raw_array& in, const raw_array& out) {
      product_request<T> part = request;
      part.x = {.array = &in};
      part.y = {.array = &out};
      products.halves.emplace_back(*group, internals::state(half), part, from);
    };
    products.halves.reserve(2);
    add(own_.interior, products.x, products.y);
    add(own_.waiting, internals::raw(packed.x), internals::raw(packed.y));
  };
  if (std::ranges::count(planned_, std::pair(width, request.engine)) == 0) {
    whole_.rows.processes().together(plan_halves);
    whole_.rows.processes().check_same(width, from.label, "the number of columns");
    planned_.emplace_back(width, request.engine);
  } else {
    plan_halves();
  }
}

template <sparse_value T>
void distributed_rows<T>::prepare(located<place_group> group, std::string_view name,
                                  const product_request<T>& request) {
  planned_products products;
  plan(products, group, {.label = name, .where = group.where()}, request);
}

template <sparse_value T>
void distributed_rows<T>::multiply(located<place_group> group, std::string_view name,
                                   const product_request<T>& request) {
  std::optional<eager_scope> scope;
  keep_eager(scope, *group, name);
  const origin from{.label = name, .where = group.where()};
  planned_products products;
  plan(products, group, from, request);
  const std::size_t width = request.n_cols.value_or(1);
  if (width == 0) {
    return;
  }

  const workspace& packed = workspace_for(group, width);
  const raw_array& packed_y = internals::raw(packed.y);
  batch work(internals::state(*group), from);
  const auto run_interior = [&] {
    own_.own_columns.add_gather(work, products.x, width, internals::raw(packed.x));
    if (!internals::state(request.beta).is_zero()) {
      // The interior product will scale these rows too, as it holds them empty.
      own_.waiting_rows.add_gather(work, products.y, width, packed_y);
    }
    work.run(blocking::no);
    products.halves.front().enqueue();
  };
  halo_.exchange(products.x, width, packed.arrivals(), run_interior, from);
  products.halves.back().enqueue();
  own_.waiting_rows.add_scatter(work, products.y, width, packed_y);
  work.run(blocking::no);
}

template <sparse_value T>
void distributed_rows<T>::for_rows(located<place_group> group, std::string_view name,
                                   const dense_operand& vector, access_mode use, blocking mode,
                                   const half_call& call) {
  std::optional<eager_scope> scope;
  keep_eager(scope, *group, name);
  const eager_scope waits(internals::state(*group), name, mode);
  const raw_array own =
      own_elements(vector, whole_.rows, 1, name, use == access_mode::read ? "factors" : "out",
                   "the matrix's rows");
  sharded_array<T> elements = as_array<T>(own);
  sharded_array<T>& packed = workspace_for(group, 1).y;
  call(own_.interior, elements);
  batch work(internals::state(*group), {.label = name, .where = group.where()});
  if (use == access_mode::read) {
    own_.waiting_rows.add_gather(work, own, 1, internals::raw(packed));
    work.run(blocking::no);
  }
  call(own_.waiting, packed);
  if (use != access_mode::read) {
    own_.waiting_rows.add_scatter(work, own, 1, internals::raw(packed));
    work.run(blocking::no);
  }
  if (mode == blocking::yes) {
    elements.sync();
    sync();
  }
}

template <sparse_value T>
void distributed_rows<T>::for_columns(located<place_group> group, std::string_view name,
                                      const dense_operand& vector, blocking mode,
                                      const half_call& call) {
  const eager_scope scope(checked_group(*group, name), name, blocking_transport_remedy);
  const origin from{.label = name, .where = group.where()};
  const raw_array own =
      own_elements(vector, whole_.columns, 1, name, "factors", "the matrix's columns");
  sharded_array<T> elements = as_array<T>(own);
  whole_.rows.processes().together([&] { reserve(group, 1); });
  workspace& packed = workspace_for(group, 1);
  const auto run_interior = [&] {
    batch work(internals::state(*group), from);
    own_.own_columns.add_gather(work, own, 1, internals::raw(packed.x));
    work.run(blocking::no);
    call(own_.interior, elements);
  };
  halo_.exchange(own, 1, packed.arrivals(), run_interior, from);
  call(own_.waiting, packed.x);
  if (mode == blocking::yes) {
    sync();
  }
}

template <sparse_value T>
void distributed_rows<T>::set_values(std::span<const T> values, const origin& from) {
  if (!made_from_.assemble) {
    own_.set_values(values, from);
    return;
  }
  const place_group places = group();
  const eager_scope scope(internals::state(places), from.label);
  const setup_call call{{places, from.where}, from};
  collectively(&whole_.rows, [&] { own_.take_values(call, made_from_.assemble(call, values)); });
}

template <sparse_value T>
host_rows distributed_rows<T>::download(const setup_call& call) const {
  std::vector<std::int32_t> all(whole_.rows.own_size());
  std::iota(all.begin(), all.end(), 0);
  return download_rows(call, own_.to_local(call), all);
}

template <sparse_value T>
void distributed_rows<T>::drop_plans() {
  made_from_.operands.clear();
  own_.interior.drop_plans();
  own_.waiting.drop_plans();
}

template <sparse_value T>
void distributed_rows<T>::sync() const {
  own_.interior.sync();
  own_.waiting.sync();
}

template <sparse_value T>
void distributed_rows<T>::end_by_assignment() const noexcept {
  internals::state(own_.interior).end_by_assignment();
}

template <sparse_value T>
std::pair<rebalance_report, rebalance_report> distributed_rows<T>::rebalance(
    located<place_group> group, const rebalance_options& options) {
  const eager_scope scope(checked_group(*group, "rebalance"), "rebalance");
  workspace_.reset();
  planned_.clear();
  const auto balance = [&](sharded_csr<T>& half) {
    auto x = sharded_array<T>::allocate_contiguous(
        group, checked_bytes("rebalance", half.cols(), options.n_cols.value_or(1)));
    fill(group, x, T{1}, blocking::no);
    return sharded::rebalance(group, half, x, options);
  };
  std::pair<rebalance_report, rebalance_report> reports;
  whole_.rows.processes().together(
      [&] { reports = {balance(own_.interior), balance(own_.waiting)}; });
  return reports;
}

SHARDED_INSTANTIATE_CLASS(REAL, distributed_rows);

}  // namespace sharded::detail
