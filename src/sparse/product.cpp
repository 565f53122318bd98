#include "sparse/product.hpp"

#include <sharded/detail/core/checks.hpp>
#include <sharded/sparse/operands.hpp>
#include <sharded/sparse/spmv.hpp>

#include "core/element_types.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "sparse/distributed_rows.hpp"
#include "sparse/engine.hpp"

#include <bit>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace sharded::detail {
namespace {

/// One engine's plans for one shard.
template <sparse_value T>
using plans_by_shape = std::map<product_shape, std::unique_ptr<product_plan<T>>>;

/// Finds a product's plans, and makes those that the matrix lacks. It gets them only when all are
/// ready.
template <sparse_value T>
class planner {
 public:
  planner(const csr_state& matrix, const engine& kernels) noexcept
      : matrix_(&matrix), kernels_(&kernels) {}

  [[nodiscard]] product_plan<T>& plan_for(const plan_request& request) {
    const auto none = [] { return plans_by_shape<T>(); };
    std::unique_ptr<product_plan<T>>& kept = matrix_->plans().get<plans_by_shape<T>>(
        request.index, std::bit_cast<std::size_t>(kernels_), none)[request.shape];
    if (kept) {
      return *kept;
    }
    if (!scope_) {
      scope_.emplace(internals::state(*request.group), request.from.label,
                     "the product has no plan yet, so call prepare (prepare_spmm for an SpMM) with "
                     "the same arguments before the capture");
    }
    matrix_->verify_columns(request.index, request.from);
    return *made_.emplace_back(&kept, kernels_->plan(request, T{})).second;
  }

  void finish() {
    for (bool goes_on = !made_.empty(); goes_on;) {
      goes_on = false;
      for (const auto& [kept, plan] : made_) {
        goes_on = plan->continue_planning() || goes_on;
      }
    }
    for (auto& [kept, plan] : made_) {
      *kept = std::move(plan);
    }
  }

 private:
  using pointer = std::unique_ptr<product_plan<T>>;

  const csr_state* matrix_;
  const engine* kernels_;
  std::optional<eager_scope> scope_;
  std::vector<std::pair<pointer*, pointer>> made_;
};

template <sparse_value T>
access_mode output_mode(const coefficient<T>& beta) {
  const bool ignored = internals::raw(beta) == nullptr && internals::state(beta).is_zero();
  return ignored ? access_mode::write : access_mode::update;
}

}  // namespace

template <sparse_value T>
product<T>::product(const place_group& group, const csr_state& matrix,
                    const product_request<T>& request, const origin& from)
    : group_(&matrix.checked_group(group, from.label)),
      matrix_(&matrix),
      from_(from),
      x_(matrix, request.x,
         {.name = request.n_cols ? "B" : "x",
          .covers = coverage::all_columns,
          .mode = access_mode::read,
          .width = request.n_cols.value_or(1)},
         from),
      y_(matrix, request.y,
         {.name = request.n_cols ? "C" : "y",
          .covers = coverage::own_rows,
          .mode = output_mode(request.beta),
          .width = request.n_cols.value_or(1)},
         from),
      alpha_(take(request.alpha, "alpha")),
      beta_(take(request.beta, "beta")),
      plans_(matrix.shard_count()) {
  if (x_.overlaps(y_)) {
    refuse(from.label, request.n_cols ? "B and C" : "x and y",
           " overlap; write to another array and swap the two");
  }
  const engine& kernels = internals::state(request.engine);
  kernels.check(group, from.label);

  const std::size_t width = request.n_cols.value_or(1);
  const std::size_t alignment = kernels.alignment({width, x_.stride(), y_.stride()});
  planner<T> plans(matrix, kernels);
  for (std::size_t i = 0; i < plans_.size(); ++i) {
    const shard_matrix shard = matrix.shard(i);
    if (shard.rows != 0 && width != 0) {
      if (shard.nnz != 0) {
        x_.bind(i, alignment);
      }
      y_.bind(i, alignment);
      plans_[i] = &plans.plan_for(
          {&group, shard, {width, x_.stride(i), y_.stride(i)}, from, &matrix.plans(), i});
    }
  }
  plans.finish();
}

template <sparse_value T>
coefficient_view<T> product<T>::take(const coefficient<T>& factor, std::string_view name) {
  if (const raw_array* scalar = internals::raw(factor)) {
    scalar->check_group(*group_, from_.label, name);
    if (y_.overlaps(*scalar)) {
      refuse(from_.label, name, " overlaps the output; give it memory of its own");
    }
    scalars_.push_back(scalar->at(0).memory);
  }
  return internals::state(factor);
}

template <sparse_value T>
void product<T>::enqueue() const {
  const auto lock = group_->lock();  // No other thread may begin a capture between the stages.
  if (x_.is_staged() || y_.is_staged()) {
    std::vector<region> used = scalars_;
    for (const std::span<const region> parts : {x_.whole(), y_.whole()}) {
      used.insert(used.end(), parts.begin(), parts.end());
    }
    for (const extent& shard : matrix_->offsets().extents()) {
      used.push_back(shard.memory);
    }
    check_streams(*group_, from_.label, used);
  }
  stage_in();
  multiply(0, plans_.size());
  stage_out();
}

template <sparse_value T>
void product<T>::stage_in() const {
  batch work(*group_, from_);
  x_.stage_in(work);
  y_.stage_in(work);
  work.run(blocking::no);
}

template <sparse_value T>
void product<T>::multiply(std::size_t first, std::size_t last) const {
  batch work(*group_, from_);
  for (std::size_t i = first; i < last; ++i) {
    if (plans_[i] != nullptr) {
      step& task = matrix_->add_step(work, i, access_mode::read).uses(scalars_, access_mode::read);
      y_.declare(task, i);
      x_.declare(task, i);
      plans_[i]->multiply(
          task, {.x = x_.data<const T>(i), .y = y_.data<T>(i), .alpha = alpha_, .beta = beta_});
    }
  }
  work.run(blocking::no);
}

template <sparse_value T>
void product<T>::stage_out() const {
  batch work(*group_, from_);
  y_.stage_out(work);
  work.run(blocking::no);
}

template <sparse_value T>
std::size_t product<T>::overhead_bytes() const noexcept {
  std::size_t bytes = 0;
  for (const product_plan<T>* plan : plans_) {
    bytes += plan == nullptr ? 0 : plan->overhead_bytes();
  }
  return bytes;
}

SHARDED_INSTANTIATE_CLASS(REAL, product);

}  // namespace sharded::detail

namespace sharded {
namespace {

enum class product_step : std::uint8_t { plan, run };

template <sparse_value T>
void run_product(product_step step, std::string_view call, located<place_group> group,
                 const sharded_csr<T>& matrix, const detail::product_request<T>& request) {
  detail::distributed_rows<T>* const rows = detail::internals::distributed(matrix);
  if (rows == nullptr) {
    const detail::product<T> planned(*group, detail::internals::state(matrix), request,
                                     {.label = call, .where = group.where()});
    if (step == product_step::run) {
      planned.enqueue();
    }
  } else if (step == product_step::run) {
    rows->multiply(group, call, request);
  } else {
    rows->prepare(group, call, request);
  }
}

}  // namespace

template <sparse_value T>
void spmv(located<place_group> group, const sharded_csr<T>& matrix,
          std::type_identity_t<dense_input<T>> x, std::type_identity_t<dense_output<T>> y,
          std::type_identity_t<coefficient<T>> alpha, std::type_identity_t<coefficient<T>> beta,
          sparse_engine engine) {
  run_product(product_step::run, "spmv", group, matrix, {x, y, {}, alpha, beta, engine});
}

template <sparse_value T>
void prepare(located<place_group> group, const sharded_csr<T>& matrix,
             std::type_identity_t<dense_input<T>> x, std::type_identity_t<dense_output<T>> y,
             std::type_identity_t<coefficient<T>> alpha, std::type_identity_t<coefficient<T>> beta,
             sparse_engine engine) {
  const detail::eager_scope scope(detail::internals::state(*group), "prepare");
  run_product(product_step::plan, "prepare", group, matrix, {x, y, {}, alpha, beta, engine});
}

template <sparse_value T>
void spmm(located<place_group> group, const sharded_csr<T>& matrix,
          std::type_identity_t<dense_input<T>> B, std::type_identity_t<dense_output<T>> C,
          std::size_t n_cols, std::type_identity_t<coefficient<T>> alpha,
          std::type_identity_t<coefficient<T>> beta, sparse_engine engine) {
  run_product(product_step::run, "spmm", group, matrix, {B, C, n_cols, alpha, beta, engine});
}

template <sparse_value T>
void prepare_spmm(located<place_group> group, const sharded_csr<T>& matrix,
                  std::type_identity_t<dense_input<T>> B, std::type_identity_t<dense_output<T>> C,
                  std::size_t n_cols, std::type_identity_t<coefficient<T>> alpha,
                  std::type_identity_t<coefficient<T>> beta, sparse_engine engine) {
  const detail::eager_scope scope(detail::internals::state(*group), "prepare_spmm");
  run_product(product_step::plan, "prepare_spmm", group, matrix,
              {B, C, n_cols, alpha, beta, engine});
}

template <sparse_value T>
using spmm_signature = void(located<place_group>, const sharded_csr<T>&, dense_input<T>,
                            dense_output<T>, std::size_t, coefficient<T>, coefficient<T>,
                            sparse_engine);

SHARDED_INSTANTIATE(REAL, spmv);
SHARDED_INSTANTIATE(REAL, prepare);
SHARDED_INSTANTIATE_OVERLOAD(REAL, spmm, spmm_signature);
SHARDED_INSTANTIATE_OVERLOAD(REAL, prepare_spmm, spmm_signature);

std::string_view sparse_engine::name() const noexcept {
  return engine_->name();
}

}  // namespace sharded
