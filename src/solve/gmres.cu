#include <sharded/algorithm/blocks.hpp>
#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/sum.hpp>

#include "core/element_types.hpp"
#include "solve/hessenberg.hpp"
#include "solve/krylov_method.hpp"

#include <array>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

// Restarted GMRES, preconditioned on the right, in the norm of the criterion's weights W. Each
// vector gets two passes of classical Gram-Schmidt. The second is put off to the next step, where
// it shares its reading of the basis V with the first pass of the next vector. So step j begins
// with a u that has had one pass, and is
//
//     z_j = M W^-1 u / |u|;  q = W A z_j;
//     the dots of (V, u) with (u, q);
//     v_j = u less its part in V, normalized;  u = q less its part in V and v_j
//
// At the end x gains a combination of the z_j. The flexible form keeps them. The other writes that
// combination in terms of V, and applies M once more.
//
// On the left it is the same method for M A and M r, with no weights and no other preconditioner.
namespace sharded::detail::gmres_steps {
namespace {

struct apply_weight {
  template <sparse_value T>
  SHARDED_FN void operator()(T& weighted, T value, T inverse, const row_factors<T>& row) const {
    weighted = multiply_rounded(row.weight(inverse), value);
  }
};

/// M W^-1 u times a scale, or for a caller's M what it is applied to.
struct unweight {
  template <sparse_value T>
  SHARDED_FN void operator()(T& z, T u, T inverse, const row_factors<T>& row, T scale) const {
    z = row.precondition(multiply_rounded(scale, u) / row.weight(inverse), inverse);
  }
};

/// One scalar step, as the body of a kernel of one thread.
template <sparse_value T>
struct small_step {
  enum class kind : std::uint8_t { begin, orthogonalize, judge, solve, solve_in_basis };

  kind what;
  std::size_t j;  ///< The step, or for a solve how many there were.
  hessenberg<T> matrix;
  const T* dots;
  T* coefficients;
  const T* squares_of_u;
  T* scale_of_u;
  run_monitor<T>* monitor;
  bool* stop;
  iteration_record* record;

  SHARDED_FN void operator()(std::size_t /*index*/) const {
    if (what == kind::solve || what == kind::solve_in_basis) {
      matrix.solve(j, coefficients);
      if (what == kind::solve_in_basis) {
        matrix.change_to_basis(j, coefficients);
      }
      *scale_of_u = 1;
    } else if (what == kind::orthogonalize) {
      if (!*stop && !matrix.orthogonalize(j, dots, coefficients)) {
        end_with(monitor->broken(stop_reason::max_iterations));  // As the cycle's end.
      }
    } else if (!*stop) {
      judge();
    }
  }

  /// From the last column with one pass, whose second changes only its last digits.
  SHARDED_FN void judge() const {
    const T norm = std::sqrt(*squares_of_u);
    *scale_of_u = 1 / norm;
    if (!std::isfinite(norm)) {
      end_with(monitor->broken(stop_reason::non_finite));
    } else if (what == kind::begin) {
      end_with(monitor->record(*squares_of_u, *squares_of_u, true));
    } else if (matrix.rotate(j, norm)) {
      const T squares = square(matrix.residuals()[j + 1]);
      end_with(monitor->record(squares, squares, false));
    } else {
      end_with(monitor->broken(stop_reason::stagnation));
    }
  }

  SHARDED_FN void end_with(const iteration_record& made) const {
    *record = made;
    *stop = made.stopped;
  }
};

template <sparse_value T>
class method final : public krylov_method<T> {
 public:
  method(located<place_group> group, const krylov_setup<T>& setup, const krylov_vectors<T>& v)
      : custom_(setup.preconditioner),
        restart_(setup.restart),
        is_left_(setup.is_left),
        keeps_z_(setup.is_flexible && custom_ && !is_left_),
        u_{vector_like(group, v.x), vector_like(group, v.x)},
        lists_(zeros(group, hessenberg<T>::list_count * (restart_ + 2))),
        triangle_(zeros(group, packed_column(restart_))),
        change_(zeros(group, packed_column(restart_))),
        dots_(zeros(group, 2 * restart_)),
        coefficients_(zeros(group, 2 * (restart_ + 1))),
        squares_of_u_(group, T{0}),
        scale_of_u_(group, T{0}),
        monitor_(group),
        factors_(group),
        stop_(group) {}

  [[nodiscard]] method_traits traits() const noexcept override { return {.cycle = restart_}; }

  void reserve(located<place_group> group, const krylov_vectors<T>& v, std::size_t steps) override {
    while (basis_.size() < steps) {
      basis_.push_back(vector_like(group, v.x));
    }
    while (keeps_z_ && z_.size() < steps) {
      z_.push_back(vector_like(group, v.p));
    }
  }

  void start(located<place_group> group, krylov_vectors<T>& v, const run_start<T>& run,
             sharded_array<iteration_record> record) override {
    run_limits<T> limits = run.limits;
    limits.norm_b = limits.scaled_norm_b = run.weighted_unit;
    unscale_ = run.unscale;
    factors_.set(run.factors, group.where());
    stop_.lower(group.where());
    if (is_left_) {
      limits = start_on_left(group, v, run);
    } else {
      weigh(group, v, v.r, u_[0]);
    }
    monitor_.set({limits, run.watch}, group.where());
    dot_into(group, u_[0], u_[0], squares_of_u_);
    take(group, small_step<T>::kind::begin, 0, &record);
  }

  void iterate(located<place_group> group, const linear_operator<T>& A, krylov_vectors<T>& v,
               std::size_t j, sharded_array<iteration_record> record) override {
    const sharded_array<T>& u = u_[j % 2];
    sharded_array<T>& next_u = u_[1 - (j % 2)];
    sharded_array<T>& z = keeps_z_ ? z_[j] : v.p;
    const std::span<const sharded_array<T>> earlier = std::span(basis_).first(j);
    precondition(group, v, u, z);
    if (is_left_) {
      A.apply(group, z, v.r);
      custom_->apply(group, v.r, v.q);
    } else {
      A.apply(group, z, v.q);
      weigh(group, v, v.q, v.q);
    }
    block_dots_into(group, {earlier, u}, {u, v.q}, dots_.slice(0, 2 * (j + 1)));
    take(group, small_step<T>::kind::orthogonalize, j, &record);
    block_combine(group, {earlier, u, v.q}, coefficients_.slice(0, 2 * (j + 2)), T{0},
                  {basis_[j], next_u}, blocking::no);
    dot_into(group, next_u, next_u, squares_of_u_);
    take(group, small_step<T>::kind::judge, j, &record);
  }

  void finish(located<place_group> group, krylov_vectors<T>& v, std::size_t steps) override {
    if (steps == 0) {
      return;
    }
    using kind = small_step<T>::kind;
    take(group, keeps_z_ ? kind::solve : kind::solve_in_basis, steps, nullptr);
    block_combine(group, std::span(keeps_z_ ? z_ : basis_).first(steps),
                  coefficients_.slice(0, steps), T{0}, keeps_z_ ? v.p : u_[0], blocking::no);
    if (!keeps_z_) {
      precondition(group, v, u_[0], v.p);
    }
    axpby(group, unscale_, v.p, T{1}, v.x, blocking::no);
  }

 private:
  /// On the first place, where the scalars are.
  [[nodiscard]] static sharded_array<T> zeros(located<place_group> group, std::size_t count) {
    auto array = sharded_array<T>::allocate(group, {shard_spec{.size = count}});
    fill(group, array, T{0}, blocking::no);
    return array;
  }

  /// Sets u to M r, normalized. The run must lower that by as much as r has to fall. Blocks.
  [[nodiscard]] run_limits<T> start_on_left(located<place_group> group, krylov_vectors<T>& v,
                                            const run_start<T>& run) {
    custom_->apply(group, v.r, v.q);
    const T size = norm2(group, v.q);
    const bool vanishes = size < std::numeric_limits<T>::min();
    axpby(group, vanishes ? T{0} : 1 / size, v.q, T{0}, u_[0], blocking::no);
    unscale_ *= size;
    run_limits<T> limits = run.limits;
    if (!vanishes) {
      const T gain = size / norm2(group, v.r);
      limits.norm_b = limits.scaled_norm_b = limits.norm_b / run.scales.plain / size;
      limits.target *= gain;
      limits.absolute_target *= gain;
    }
    return limits;
  }

  void weigh(located<place_group> group, const krylov_vectors<T>& v, const sharded_array<T>& in,
             sharded_array<T>& out) const {
    for_each(group, zip(writes(out), reads(in), reads(v.inverse_diagonal), reads(factors_)),
             apply_weight{}, blocking::no);
  }

  void precondition(located<place_group> group, krylov_vectors<T>& v, const sharded_array<T>& u,
                    sharded_array<T>& z) const {
    if (is_left_) {
      axpby(group, scale_of_u_, u, T{0}, z, blocking::no);
      return;
    }
    for_each(group,
             zip(writes(custom_ ? v.r : z), reads(u), reads(v.inverse_diagonal), reads(factors_),
                 reads(scale_of_u_)),
             unweight{}, blocking::no);
    if (custom_) {
      custom_->apply(group, v.r, z);
    }
  }

  /// A solve has no record.
  void take(located<place_group> group, small_step<T>::kind what, std::size_t j,
            sharded_array<iteration_record>* record) {
    const auto memory = [](const auto& container) {
      return internals::raw(container).at(0).memory;
    };
    const small_step<T> body{
        what,
        j,
        {lists_.shard(0).data, restart_ + 2, triangle_.shard(0).data, change_.shard(0).data},
        dots_.shard(0).data,
        coefficients_.shard(0).data,
        squares_of_u_.data(),
        scale_of_u_.data(),
        monitor_.data(),
        stop_.data(),
        record != nullptr ? record->shard(0).data : nullptr};
    batch work(internals::state(*group), {.label = "gmres", .where = group.where()});
    step& task = work.add(lists_.shard(0).stream, make_index_entries(1, body));
    for (const region& part : {memory(lists_), memory(coefficients_), memory(scale_of_u_),
                               memory(monitor_), memory(stop_)}) {
      task.updates(part);
    }
    task.reads(memory(dots_)).reads(memory(squares_of_u_));
    // A step uses two columns of the triangles, and a solve all so far.
    const std::size_t first = record != nullptr && j != 0 ? packed_column(j - 1) : 0;
    const std::size_t last = packed_column(record != nullptr ? j + 1 : j);
    for (const region& all : {memory(triangle_), memory(change_)}) {
      task.updates(all.part(first * sizeof(T), (last - first) * sizeof(T)));
    }
    if (record != nullptr) {
      task.updates(memory(*record));
    }
    work.run(blocking::no);
  }

  std::optional<linear_operator<T>> custom_;
  std::size_t restart_;
  bool is_left_;
  bool keeps_z_;
  T unscale_ = 1;
  std::vector<sharded_array<T>> basis_;  ///< These two grow with the steps that a solve takes.
  std::vector<sharded_array<T>> z_;
  std::array<sharded_array<T>, 2> u_;  ///< Of the even and of the odd steps.
  sharded_array<T> lists_;
  sharded_array<T> triangle_;
  sharded_array<T> change_;
  sharded_array<T> dots_;
  sharded_array<T> coefficients_;
  device_scalar<T> squares_of_u_;
  device_scalar<T> scale_of_u_;
  device_scalar<run_monitor<T>> monitor_;
  device_scalar<row_factors<T>> factors_;
  stop_flag stop_;
};

}  // namespace
}  // namespace sharded::detail::gmres_steps

namespace sharded::detail {

template <sparse_value T>
method_pointer<T> make_gmres(located<place_group> group, const krylov_setup<T>& setup,
                             const krylov_vectors<T>& vectors) {
  return std::make_unique<gmres_steps::method<T>>(group, setup, vectors);
}

SHARDED_INSTANTIATE(REAL, make_gmres);

}  // namespace sharded::detail
