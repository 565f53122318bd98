#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/sums_then.hpp>
#include <sharded/sparse/spmv.hpp>

#include "amg/cycle.hpp"
#include "amg/row_kernels.hpp"
#include "sparse/distributed_rows.hpp"

#include <cmath>
#include <utility>
#include <vector>

// The smoother is two steps of Chebyshev's iteration, which from zero give S b = (s - p A) b. On a
// level with a next one, the cycle is
//
//     x = S b;  b -= A x;  t = P cycle(R b);  b -= A t;  x += t + S b
namespace sharded::detail::multigrid {
namespace {

/// The sum and the product of the two steps' lengths.
struct smoother {
  double sum;
  double product;

  /// The one that damps most evenly the eigenvalues from `least` to 1.
  [[nodiscard]] static smoother above(double least) {
    const double center = (1 + least) / 2;
    const double half_width = (1 - least) / 2;
    const double product = 1 / ((center * center) - (half_width * half_width / 2));
    return {2 * center * product, product};
  }
};

/// Long steps would amplify the complex eigenvalues of an unsymmetric matrix.
smoother smoother_for(bool is_symmetric) {
  return smoother::above(is_symmetric ? 0.125 : 0.5);
}

/// Each level of a V-cycle falls a little short, and without this the iterations would grow with
/// the levels. No positive factor can make the cycle of a definite matrix indefinite.
double overcorrection(bool is_symmetric, std::size_t level) {
  return is_symmetric && level != 0 ? 1.2 : 1;
}

/// Powers of two that bring the scaled residual to a size which leaves a float room on both sides.
struct normalization {
  double in;
  double out;
};

struct scaled_magnitude {
  template <sparse_value T>
  SHARDED_FN std::array<double, 1> operator()(T r, double left) const {
    return {std::fabs(static_cast<double>(r) * left)};
  }
};

struct choose_normalization {
  SHARDED_FN void operator()(const std::array<double, 1>& size, normalization& by) const {
    constexpr int wanted = 40;
    int exponent = 0;
    std::frexp(std::fmin(std::fmax(size[0], 0x1p-900), 0x1p1000), &exponent);
    by = {std::ldexp(1.0, wanted - exponent), std::ldexp(1.0, exponent - wanted)};
  }
};

struct load_residual {
  template <sparse_value Level, sparse_value T>
  SHARDED_FN void operator()(Level& b, Level& x, T r, double left, const normalization& by) const {
    b = static_cast<Level>(static_cast<double>(r) * left * by.in);
    x = b;
  }
};

/// The end of the second smoothing, whose product is in t already.
template <sparse_value Level>
struct add_correction {
  Level sum;

  SHARDED_FN void operator()(Level& x, Level t, Level b) const { x += t + (sum * b); }
};

template <sparse_value Level>
struct store_correction {
  add_correction<Level> last_step;

  template <sparse_value T>
  SHARDED_FN void operator()(T& z, double right, const normalization& by, Level x) const {
    z = static_cast<T>(static_cast<double>(x) * by.out * right);
  }
  template <sparse_value T>
  SHARDED_FN void operator()(T& z, double right, const normalization& by, Level x, Level t,
                             Level b) const {
    last_step(x, t, b);
    (*this)(z, right, by, x);
  }
};

/// In double, since the rounded inverse of a nearly singular matrix need not be definite.
template <sparse_value Level>
struct multiply_by_inverse {
  std::size_t n;

  SHARDED_FN void operator()(std::size_t i, const double* inverse, const Level* b, Level* x) const {
    // A GPU's thread would otherwise wait for each load in turn.
    constexpr std::size_t batch = 32;
    double sum = 0;
    for (std::size_t first = 0; first < n; first += batch) {
      std::array<double, batch> terms;  // NOLINT(*-member-init)
      for (std::size_t k = 0; k < batch; ++k) {
        const std::size_t j = first + k < n ? first + k : first;
        terms[k] = inverse[(j * n) + i] * static_cast<double>(b[j]);
      }
      for (std::size_t k = 0; k < batch; ++k) {
        sum += first + k < n ? terms[k] : -0.0;
      }
    }
    x[i] = static_cast<Level>(sum);
  }
};

struct round_value {
  template <sparse_value Level>
  SHARDED_FN void operator()(Level& rounded, double value) const {
    rounded = static_cast<Level>(value);
  }
};

template <sparse_value Level>
class cycle_in final : public cycle {
 public:
  cycle_in(const setup_call& call, hierarchy_values values)
      : scales_(std::move(values.scales)),
        inverse_(std::move(values.inverse)),
        is_symmetric_(values.is_symmetric),
        by_(call.group) {
    // Each matrix of doubles is freed once it has been rounded.
    const auto take = [&](local_matrix doubles) { return rounded_matrix(call, doubles); };
    for (std::size_t l = 0; l < values.matrices.size(); ++l) {
      const index_split rows(values.matrices[l].entries);
      sharded_csr<Level> matrix = take(std::move(values.matrices[l]));
      const auto vector = [&] {
        return internals::distributed(matrix) != nullptr ? matrix.make_row_partitioned()
                                                         : rows.allocate<Level>(call);
      };
      if (l < values.prolongators.size()) {
        transfers_.push_back({take(std::move(values.prolongators[l])),
                              take(std::move(values.restrictors[l])), vector()});
      }
      levels_.push_back({vector(), vector(), std::move(matrix), rows});
    }
    for (std::size_t l = 0; l < levels_.size(); ++l) {
      if (l < transfers_.size() || !inverse_) {
        prepare(call.group, levels_[l].matrix, levels_[l].b, levels_[l].x);
      }
      if (l < transfers_.size()) {
        prepare(call.group, transfers_[l].restrictor, levels_[l].b, levels_[l + 1].b);
        prepare(call.group, transfers_[l].prolongator, levels_[l + 1].x, transfers_[l].t);
      }
    }
  }

  void apply(located<place_group> group, const sharded_array<float>& r,
             sharded_array<float>& z) override {
    apply_to(group, r, z);
  }
  void apply(located<place_group> group, const sharded_array<double>& r,
             sharded_array<double>& z) override {
    apply_to(group, r, z);
  }

  [[nodiscard]] bool update(const setup_call& call, const hierarchy_values& values) override {
    if (values.fits_float != std::same_as<Level, float> || values.is_symmetric != is_symmetric_ ||
        values.matrices.size() != levels_.size() ||
        values.scales.are_one_array != scales_.are_one_array) {
      return false;
    }
    copy(call.group, values.scales.left, scales_.left, blocking::no);
    copy(call.group, values.scales.right, scales_.right, blocking::no);
    if (inverse_ && values.inverse) {
      copy(call.group, *values.inverse, *inverse_, blocking::no);
    }
    for (std::size_t l = 0; l < levels_.size(); ++l) {
      round_into(call, values.matrices[l], levels_[l].matrix);
    }
    for (std::size_t l = 0; l < transfers_.size(); ++l) {
      round_into(call, values.prolongators[l], transfers_[l].prolongator);
      round_into(call, values.restrictors[l], transfers_[l].restrictor);
    }
    return true;
  }

  void outdate_graphs() const noexcept override {
    internals::raw(levels_.front().b).local().invalidate_graphs("refresh");
  }

  void wait() const override {
    for (const stored_level& own : levels_) {
      own.matrix.sync();
    }
  }

  [[nodiscard]] host_csr<double> download(std::size_t level, level_part part) const override {
    const sharded_csr<Level>& matrix =
        part == level_part::matrix ? levels_[level].matrix : transfers_[level].prolongator;
    if (const distributed_rows<Level>* const own = internals::distributed(matrix)) {
      check_fits_process(matrix.cols(), " columns", "amg");
      const place_group group = own->group();
      host_rows rows = own->download({group, {.label = "amg"}});
      return {rows.rows.size(),
              matrix.cols(),
              {rows.offsets.begin(), rows.offsets.end()},
              {rows.columns.begin(), rows.columns.end()},
              std::move(rows.values)};
    }
    host_csr<Level> stored = matrix.to_host();
    return {stored.rows, stored.cols, std::move(stored.offsets), std::move(stored.colinds),
            std::vector<double>(stored.values.begin(), stored.values.end())};
  }

 private:
  struct stored_level {
    sharded_array<Level> b;
    sharded_array<Level> x;
    sharded_csr<Level> matrix;
    index_split rows;
  };

  struct transfer {
    sharded_csr<Level> prolongator;
    sharded_csr<Level> restrictor;
    sharded_array<Level> t;
  };

  [[nodiscard]] static sharded_csr<Level> rounded_matrix(const setup_call& call,
                                                         const local_matrix& doubles) {
    if (doubles.rows.owners() != nullptr) {
      return internals::make<sharded_csr<Level>>(std::make_unique<distributed_rows<Level>>(
          call, matrix_halves<Level>::from_local(call, doubles)));
    }
    sharded_csr<Level> rounded =
        as_csr<Level>(csr_state(doubles.entries.indices(), element_type::of<Level>(), call.from));
    round_into(call, doubles, rounded);
    return rounded;
  }

  static void round_into(const setup_call& call, const local_matrix& doubles,
                         const sharded_csr<Level>& rounded) {
    if (distributed_rows<Level>* const rows = internals::distributed(rounded)) {
      rows->own().take_values(call, doubles);
      return;
    }
    sharded_array<Level> to = as_array<Level>(internals::state(rounded).values());
    const sharded_array<double> from = as_array<double>(doubles.entries.values());
    for_each(call.group, zip(writes(to), reads(from)), round_value{}, blocking::no);
  }

  template <sparse_value T>
  void apply_to(located<place_group> group, const sharded_array<T>& r, sharded_array<T>& z) {
    stored_level& top = levels_.front();
    transform_sums_then(group, zip(reads(r), reads(scales_.left)), scaled_magnitude{},
                        zip(writes(by_)), choose_normalization{});
    for_each(group, zip(writes(top.b), writes(top.x), reads(r), reads(scales_.left), reads(by_)),
             load_residual{}, blocking::no);
    for (std::size_t l = 0; l < transfers_.size(); ++l) {
      descend(group, l);
    }
    solve_last(group);
    for (std::size_t l = transfers_.size(); l-- != 0;) {
      ascend(group, l);
    }
    const auto store = [&](const auto&... rest) {
      for_each(group,
               zip(writes(z), reads(scales_.right), reads(by_), reads(top.x), reads(rest)...),
               store_correction<Level>{{sum_of_steps_}}, blocking::no);
    };
    if (transfers_.empty()) {
      store();
    } else {
      store(transfers_.front().t, top.b);
    }
  }

  /// x = S b. The finest x is a copy of b already.
  void smooth(located<place_group> group, std::size_t l) {
    stored_level& own = levels_[l];
    if (l != 0) {
      copy(group, own.b, own.x, blocking::no);
    }
    spmv(group, own.matrix, own.b, own.x, -product_of_steps_, sum_of_steps_);
  }

  void descend(located<place_group> group, std::size_t l) {
    stored_level& own = levels_[l];
    smooth(group, l);
    spmv(group, own.matrix, own.x, own.b, Level{-1}, Level{1});
    spmv(group, transfers_[l].restrictor, own.b, levels_[l + 1].b);
  }

  /// On the finest level, the last addition is left to the kernel that writes z.
  void ascend(located<place_group> group, std::size_t l) {
    stored_level& own = levels_[l];
    sharded_array<Level>& t = transfers_[l].t;
    spmv(group, transfers_[l].prolongator, levels_[l + 1].x, t,
         static_cast<Level>(overcorrection(is_symmetric_, l)));
    spmv(group, own.matrix, t, own.b, Level{-1}, Level{1});
    spmv(group, own.matrix, own.b, t, -product_of_steps_, Level{1});
    if (l != 0) {
      for_each(group, zip(updates(own.x), reads(t), reads(own.b)),
               add_correction<Level>{sum_of_steps_}, blocking::no);
    }
  }

  void solve_last(located<place_group> group) {
    const stored_level& last = levels_.back();
    if (inverse_) {
      for_each_in({group, {.label = "amg", .where = group.where()}}, last.rows,
                  multiply_by_inverse<Level>{last.b.size()}, all_of(*inverse_), all_of(last.b),
                  own_part(last.x));
    } else {
      smooth(group, levels_.size() - 1);
    }
  }

  fine_scales scales_;
  std::optional<sharded_array<double>> inverse_;
  bool is_symmetric_;
  Level sum_of_steps_ = static_cast<Level>(smoother_for(is_symmetric_).sum);
  Level product_of_steps_ = static_cast<Level>(smoother_for(is_symmetric_).product);
  device_scalar<normalization> by_;
  std::vector<stored_level> levels_;
  std::vector<transfer> transfers_;  ///< From each level but the last.
};

}  // namespace

std::unique_ptr<cycle> make_cycle(const setup_call& call, hierarchy_values values) {
  if (values.fits_float) {
    return std::make_unique<cycle_in<float>>(call, std::move(values));
  }
  return std::make_unique<cycle_in<double>>(call, std::move(values));
}

}  // namespace sharded::detail::multigrid
