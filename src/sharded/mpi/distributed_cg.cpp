#include <sharded/mpi/distributed_cg.hpp>
#include <sharded/mpi/distributed_reductions.hpp>
#include <sharded/mpi/distributed_state.hpp>
#include <sharded/mpi/process_set.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/solve/cg_recurrence.hpp>

#include <memory>
#include <optional>
#include <utility>
#include <variant>

namespace sharded {
namespace detail {

/// A matrix of which this process holds some rows. It borrows the matrix and the group.
template <sparse_value T>
class distributed_operator final : public linear_operator<T> {
 public:
  distributed_operator(const place_group& group, distributed_state<T>& matrix,
                       sparse_engine engine) noexcept
      : group_(&group), matrix_(&matrix), engine_(engine) {}

  [[nodiscard]] std::size_t rows() const override { return matrix_->whole().rows.total(); }
  [[nodiscard]] std::size_t nnz() const override { return matrix_->whole().nnz; }
  [[nodiscard]] std::size_t first_row() const override { return matrix_->whole().rows.own_first(); }
  [[nodiscard]] std::vector<shard_spec> layout() const override {
    return matrix_->own().interior.row_layout();
  }
  [[nodiscard]] backing output_backing() const override { return backing::contiguous; }

  void apply(located<place_group> group, const sharded_array<T>& x,
             sharded_array<T>& y) const override {
    matrix_->multiply(group, array_access::raw(x), array_access::raw(y), std::nullopt, T{1}, T{0},
                      engine_);
  }
  void diagonal(located<place_group> group, sharded_array<T>& out) const override {
    matrix_->diagonal(group, array_access::raw(out));
  }

  void combine(const std::function<void()>& reduce) const override {
    reduce_across(*group_, matrix_->whole().rows, "cg", reduce);
  }
  [[nodiscard]] bool can_capture() const override { return false; }

 private:
  const place_group* group_;
  distributed_state<T>* matrix_;
  sparse_engine engine_;
};

}  // namespace detail

namespace {

/// What decides the calls that a rank makes.
struct cg_course {
  double tolerance = 0;
  double absolute_tolerance = 0;
  residual_norm norm = residual_norm::both;
  std::optional<std::size_t> max_iterations{};
  std::optional<std::size_t> block_length{};
  std::optional<preconditioner_kind> preconditioner{};  ///< Unset for the caller's own.
  bool is_native = true;

  friend bool operator==(const cg_course&, const cg_course&) = default;
};

template <sparse_value T>
cg_course course_of(const cg_options<T>& options) {
  const auto* const kind = std::get_if<preconditioner_kind>(&options.preconditioner);
  return {.tolerance = options.tolerance,
          .absolute_tolerance = options.absolute_tolerance,
          .norm = options.norm,
          .max_iterations = options.max_iterations,
          .block_length = options.block_length,
          .preconditioner = kind != nullptr ? std::optional(*kind) : std::nullopt,
          .is_native = options.engine == native_engine()};
}

}  // namespace

template <sparse_value T>
cg_result cg(located<place_group> group, const distributed_csr<T>& A,
             const distributed_vector<T>& b, distributed_vector<T>& x,
             const std::type_identity_t<cg_options<T>>& options) {
  constexpr std::string_view call = "cg";
  detail::distributed_state<T>& state = detail::distributed_access::state(A);
  const detail::process_set& processes = state.whole().rows.processes();
  const detail::eager_scope scope(detail::group_access::state(*group), call);
  const detail::distributed_operator<T> matrix(*group, state, options.engine);
  std::unique_ptr<detail::krylov_driver<T>> driver;
  processes.together([&] {
    const detail::group_state& places = state.checked_group(*group, call);
    detail::check_options(options);
    state.check_aligned(call);
    for (const auto& [name, vector] : {std::pair("b", &b), std::pair("x", &std::as_const(x))}) {
      const detail::raw_vector& raw = detail::vector_access::raw(*vector);
      raw.owners(call).check_matches(state.whole().rows, 1, call, name, "the matrix's rows");
      raw.local().check_group(places, call, name);
    }
    state.reserve(group, 1);
    driver =
        std::make_unique<detail::krylov_driver<T>>(detail::make_cg_driver(group, matrix, options));
  });
  processes.check_same(course_of(options), call, "their options");

  cg_options<T> shared = options;
  shared.on_progress = [&](std::size_t iterations, double residual) {
    processes.together([&] {
      if (options.on_progress) {
        options.on_progress(iterations, residual);
      }
    });
  };
  sharded_array<T> solution = x.local();
  return driver->solve(group, matrix, shared, b.local(), solution);
}

template cg_result cg<float>(located<place_group>, const distributed_csr<float>&,
                             const distributed_vector<float>&, distributed_vector<float>&,
                             const cg_options<float>&);
template cg_result cg<double>(located<place_group>, const distributed_csr<double>&,
                              const distributed_vector<double>&, distributed_vector<double>&,
                              const cg_options<double>&);

}  // namespace sharded
