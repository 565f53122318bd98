#include "sparse/distributed_algebra.hpp"

#include <sharded/detail/core/checks.hpp>
#include <sharded/sparse/algebra.hpp>
#include <sharded/sparse/transpose.hpp>

#include "core/element_types.hpp"
#include "sparse/assembly.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace sharded::detail {

/// Where a process's triplets go, and the matrix that those which come to it make.
template <sparse_value T>
struct triplet_route {
  std::vector<std::uint32_t> by_owner;
  std::vector<std::size_t> counts;
  index_map rows;
  std::optional<sharded_csr<T>> assembled{};

  template <class Value>
  [[nodiscard]] std::vector<Value> deliver(std::span<const Value> given,
                                           std::string_view call) const {
    std::vector<Value> sorted(given.size());
    std::ranges::transform(by_owner, sorted.begin(), [&](std::uint32_t k) { return given[k]; });
    return rows.owners()->processes().template deliver<Value>(sorted, counts, call).values;
  }
};

namespace {

template <sparse_value T>
const distribution* owners_of_any(std::span<const sharded_csr<T>* const> matrices) noexcept {
  for (const sharded_csr<T>* matrix : matrices) {
    if (const distributed_rows<T>* const rows = internals::distributed(*matrix)) {
      return &rows->whole().rows;
    }
  }
  return nullptr;
}

template <sparse_value T>
distributed_rows<T>& rows_of_operand(const sharded_csr<T>& matrix, const distribution& model,
                                     std::string_view call) {
  distributed_rows<T>* const rows = internals::distributed(matrix);
  if (rows == nullptr) {
    refuse(call, "one matrix is spread over processes and another is not; make all of them as a ",
           "distributed_csr");
  }
  rows->whole().rows.check_same_processes(model, call, "one matrix", "another");
  return *rows;
}

template <sparse_value T>
std::vector<local_matrix> local_operands(const setup_call& call,
                                         std::span<const sharded_csr<T>* const> matrices) {
  std::vector<local_matrix> operands;
  for (const sharded_csr<T>* matrix : matrices) {
    operands.push_back(
        rows_of_operand(*matrix, *owners_of_any(matrices), call.from.label).own().to_local(call));
  }
  return operands;
}

template <sparse_value T>
std::vector<std::shared_ptr<const pattern_token>> patterns_of(
    std::span<const sharded_csr<T>* const> matrices) {
  std::vector<std::shared_ptr<const pattern_token>> patterns;
  for (const sharded_csr<T>* matrix : matrices) {
    const distributed_rows<T>* const rows = internals::distributed(*matrix);
    patterns.push_back(rows != nullptr ? internals::state(rows->own().interior).pattern()
                                       : nullptr);
  }
  return patterns;
}

template <sparse_value T>
triplet_route<T> route_for(const distribution& rows, std::span<const std::int64_t> i) {
  triplet_route<T> route{std::vector<std::uint32_t>(i.size()), rows.counts_of(i), index_map(rows)};
  std::vector<std::size_t> next(route.counts.size());
  std::exclusive_scan(route.counts.begin(), route.counts.end(), next.begin(), std::size_t{0});
  for (std::uint32_t k = 0; k < i.size(); ++k) {
    route.by_owner[next[rows.owner(static_cast<std::size_t>(i[k]))]++] = k;
  }
  return route;
}

}  // namespace

template <sparse_value T>
distributed_formula<T> distributed_formula<T>::product(const sharded_csr<T>& A,
                                                       const sharded_csr<T>& B) {
  return {"spgemm",
          {&A, &B},
          [](const setup_call& step, std::vector<local_matrix> of, const csr_options& options) {
            local_matrix right = with_rows(step, std::move(of[1]), of[0].columns);
            const sharded_csr<T> made = spgemm(step.group, as_csr<T>(std::move(of[0].entries)),
                                               as_csr<T>(std::move(right.entries)), options);
            return local_matrix{internals::state(made).share(), of[0].rows, right.columns};
          }};
}

template <sparse_value T>
distributed_formula<T> distributed_formula<T>::sum(coefficient<T> alpha, const sharded_csr<T>& A,
                                                   coefficient<T> beta, const sharded_csr<T>& B) {
  return {"add",
          {&A, &B},
          [=](const setup_call& step, std::vector<local_matrix> of, const csr_options& options) {
            const distribution& owners = *of[0].columns.owners();
            of[1].columns.owners()->check_matches(owners, 1, step.from.label, "B's columns", "A's");
            const local_matrix right = with_rows(step, std::move(of[1]), of[0].rows);
            std::vector<std::int64_t> used;
            std::ranges::merge(of[0].columns.ghosts(), right.columns.ghosts(),
                               std::back_inserter(used));
            const splice_target both{of[0].rows, index_map(step, owners, std::move(used)),
                                     element_type::of<T>()};
            const sharded_csr<T> made =
                add<T>(step.group, alpha, as_csr<T>(splice(step, of[0], {}, both).entries), beta,
                       as_csr<T>(splice(step, right, {}, both).entries), options);
            return local_matrix{internals::state(made).share(), both.rows, both.columns};
          }};
}

template <sparse_value T>
distributed_formula<T> distributed_formula<T>::transpose(const sharded_csr<T>& A) {
  return {"transpose",
          {&A},
          [](const setup_call& step, std::vector<local_matrix> of, const csr_options& options) {
            csr_state own =
                internals::state(sharded::transpose(step.group, as_csr<T>(std::move(of[0].entries)),
                                                    {.color = options.color}))
                    .share();
            return join_transposes(step, {std::move(own), of[0].columns, of[0].rows}, 1);
          }};
}

template <sparse_value T>
sharded_csr<T> distributed_formula<T>::evaluate(located<place_group> group,
                                                const csr_options& options) const {
  const setup_call step{group, {.label = call, .where = group.where()}};
  const eager_scope scope(internals::state(*group), call);
  std::unique_ptr<distributed_rows<T>> made;
  collectively(owners_of_any<T>(operands), [&] {
    matrix_halves<T> own = matrix_halves<T>::from_local(
        step, compute(step, local_operands<T>(step, operands), options), options.boundaries);
    made = std::make_unique<distributed_rows<T>>(step, std::move(own),
                                                 provenance<T>{call, patterns_of<T>(operands)});
  });
  return internals::make<sharded_csr<T>>(std::move(made));
}

template <sparse_value T>
void distributed_formula<T>::refresh(const setup_call& call_of_refresh,
                                     sharded_csr<T>& result) const {
  const std::string_view name = call_of_refresh.from.label;
  const eager_scope scope(internals::state(*call_of_refresh.group), name);
  std::vector<const sharded_csr<T>*> all = operands;
  all.push_back(&result);
  collectively(owners_of_any<T>(all), [&] {
    distributed_rows<T>& rows = rows_of_operand(result, *owners_of_any<T>(all), name);
    if (rows.made_from().call != call || rows.made_from().operands != patterns_of<T>(operands)) {
      refuse(name, "the result matrix was not made from the others, in this order, by ", call,
             ", or drop_plans has since been called on one of them; make it again");
    }
    rows.own().take_values(
        call_of_refresh,
        compute(call_of_refresh, local_operands<T>(call_of_refresh, operands), {}));
  });
}

template <sparse_value T>
std::unique_ptr<distributed_rows<T>> assemble_across(
    const setup_call& call, const distribution& rows, const distribution& columns,
    std::span<const std::int64_t> i, std::span<const std::int64_t> j, std::span<const T> values,
    const csr_options& options) {
  const std::string_view name = call.from.label;
  check_triplets({rows.own_size(), columns.own_size()}, i.size(), j.size(), values.size(),
                 call.from);
  for (std::size_t k = 0; k < i.size(); ++k) {
    // A negative index wraps around to a large one.
    if (static_cast<std::size_t>(i[k]) >= rows.total() ||
        static_cast<std::size_t>(j[k]) >= columns.total()) {
      refuse_triplet(k, i[k], j[k], {rows.total(), columns.total()}, call.from);
    }
  }
  const auto route = std::make_shared<triplet_route<T>>(route_for<T>(rows, i));
  const std::vector<std::int32_t> own_i = route->rows.local_indices(route->deliver(i, name));
  std::vector<std::int64_t> global_j = route->deliver(j, name);
  const index_map used(call, columns, global_j);
  const std::vector<std::int32_t> own_j = used.local_indices(std::exchange(global_j, {}));
  const sharded_csr<T>& assembled = route->assembled.emplace(
      sharded_csr<T>::from_triplets(call.group, rows.own_size(), used.size(), own_i, own_j,
                                    route->deliver(values, name), options));

  const auto assemble = [route, used](const setup_call& later, std::span<const T> new_values) {
    check_value_count(new_values.size(), route->by_owner.size(), later.from);
    route->assembled->set_values(route->deliver(new_values, later.from.label), later.from.where);
    return local_matrix{internals::state(*route->assembled).share(), route->rows, used};
  };
  return std::make_unique<distributed_rows<T>>(
      call,
      matrix_halves<T>::from_local(call, {internals::state(assembled).share(), route->rows, used}),
      provenance<T>{.assemble = assemble});
}

SHARDED_INSTANTIATE_CLASS(REAL, distributed_formula);
SHARDED_INSTANTIATE(REAL, assemble_across);

}  // namespace sharded::detail
