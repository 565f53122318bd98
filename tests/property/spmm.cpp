#include <sharded/io/generators.hpp>
#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/spmv.hpp>

#include "sparse/engine.hpp"
#include "spec/model/spmv.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/drawn_spmm.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/product_checks.hpp"
#include "tests/support/settings.hpp"

#include <bit>
#include <optional>

namespace sharded::test {
namespace {

template <sparse_value T>
void spmm_matches_model(const place_group& group, sparse_engine engine) {
  const drawn_spmm<T> job(columns::any);
  PROPERTY_ASSERT(same_bits(
      job.run(group, engine),
      model::spmm(job.matrix, job.b, job.ldb, job.c, job.ldc, job.width, job.alpha, job.beta)));
}

TEST_CASE("SpMM has the model's bits for any operands",
          "[SPMM-1][SPMM-2][OPER-1][OPER-2][BITS-6]") {
  check_on_groups(
      [](const place_group& group) { spmm_matches_model<double>(group, native_engine()); }, 80);
  check_on_groups(
      [](const place_group& group) { spmm_matches_model<float>(group, native_engine()); }, 40);
}

/// Each column must be what `spmv` gives, which other tests hold to the model.
template <sparse_value T>
void check_columns_are_products(const place_group& group, const host_csr<T>& host,
                                std::size_t width) {
  CAPTURE(host.rows, width, sizeof(T));
  const sharded_csr matrix(group, host);
  const std::vector<T> b = random_values<T>(host.cols * width, width);
  sharded_array<T> C = matrix.make_row_partitioned(width);
  spmm(group, matrix, upload(group, b, backing::contiguous), C, width);
  const std::vector<T> c = C.to_host();
  const auto column_of = [width](const std::vector<T>& block, std::size_t column) {
    std::vector<T> vector;
    for (std::size_t i = column; i < block.size(); i += width) {
      vector.push_back(block[i]);
    }
    return vector;
  };
  sharded_array<T> y = matrix.make_row_partitioned();
  for (const std::size_t column : {std::size_t{0}, width / 2, width - 1}) {
    spmv(group, matrix, upload(group, column_of(b, column), backing::contiguous), y);
    CHECK(same_bits(column_of(c, column), y.to_host()));
  }
}

TEST_CASE("SpMM at the borders between ways of summing", "[BITS-6]") {
  const std::vector<std::size_t> lengths{0,    1,    4,    5,    32,   33,    40,
                                         255,  256,  257,  259,  1023, 1024,  1025,
                                         1056, 1057, 1280, 1281, 2048, 34'000};
  with_group(2, [&](const place_group& group) {
    for (const std::size_t width : {2U, 7U, 8U, 16U, 32U, 35U, 68U}) {
      check_columns_are_products(group, matrix_with_rows<double>(lengths, 300, 1), width);
      check_columns_are_products(group, matrix_with_rows<float>(lengths, 300, 2), width);
    }
    // Only a GPU has a limit to the panels of one launch.
    if (on_gpu()) {
      check_columns_are_products(group, matrix_with_rows<float>({2, 40, 1}, 3, 3), 1'048'577);
    }
  });
}

/// Each row comes several times with new values, and then once more with its last column moved.
template <sparse_value T>
host_csr<T> with_supernodes(const host_csr<T>& single) {
  host_csr<T> repeated{.rows = 0, .cols = single.cols, .offsets = {0}};
  for (std::size_t row = 0; row < single.rows; ++row) {
    for (std::size_t copy = 0; copy < 2 + (row % 7); ++copy, ++repeated.rows) {
      repeated.colinds.insert(repeated.colinds.end(), single.colinds.begin() + single.offsets[row],
                              single.colinds.begin() + single.offsets[row + 1]);
      repeated.offsets.push_back(std::ssize(repeated.colinds));
    }
    repeated.colinds.back() = repeated.colinds.back() == 0 ? 1 : 0;
  }
  repeated.values = random_values<T>(repeated.colinds.size(), 4);
  return repeated;
}

TEST_CASE("SpMM of supernodes", "[BITS-6]") {
  std::vector<std::size_t> lengths;
  for (const std::size_t length : {32U, 33U, 40U, 41U, 48U, 49U, 81U, 255U, 256U, 257U}) {
    lengths.insert(lengths.end(), 7, length);
  }
  with_group(2, [&](const place_group& group) {
    for (const std::size_t width : {2U, 7U, 8U, 24U, 32U, 68U}) {
      check_columns_are_products(group, with_supernodes(matrix_with_rows<double>(lengths, 300, 1)),
                                 width);
      check_columns_are_products(group, with_supernodes(matrix_with_rows<float>(lengths, 300, 2)),
                                 width);
    }
  });
}

TEST_CASE("SpMM of grids", "[BITS-6]") {
  with_group(2, [&](const place_group& group) {
    for (const std::size_t width : {7U, 8U, 32U}) {
      check_columns_are_products(group, generate_matrix<double>("gen:poisson5:71"), width);
      check_columns_are_products(group, generate_matrix<float>("gen:poisson27:21"), width);
    }
    // Only a GPU has strips.
    if (on_gpu()) {
      check_columns_are_products(group, generate_matrix<double>("gen:poisson7:67"), 32);
    }
  });
}

TEST_CASE("native SpMM at the edges, after edits and in flight", "[SPMM-3][OPER-1]") {
  with_group(2, [](const place_group& group) {
    for (const std::size_t width : {1U, 4U}) {
      check_product_edges(group, native_engine(), width);
      check_product_edits(group, native_engine(), width);
      check_odd_starts(group, native_engine(), width);
      check_product_in_flight(group, native_engine(), width);
    }
  });
}

template <class Count>
concept counts_columns =
    requires(const place_group& group, const sharded_csr<double>& A, double* data, Count count) {
      spmm(group, A, data, data, count, 0.0);
    };
static_assert(counts_columns<int> && !counts_columns<double>);

TEST_CASE("wrong blocks and scalars are refused", "[SPMM-4][SPMM-2][OPER-1]") {
  with_group(2, [](const place_group& group) {
    check_product_refusals(group, native_engine());
    const sharded_csr matrix(group, host_csr<double>{1, 1, {0, 1}, {0}, {3}});
    const sharded_array<double> x = upload(group, std::vector{5.0});
    device_scalar<double> y(group, 2);
    const device_scalar<double> foreign(place_group::simulated(1), 1);
    check_refused({"alpha overlaps the output"}, [&] { spmv(group, matrix, x, y.data(), y); });
    check_refused({"beta belongs"}, [&] { spmv(group, matrix, x, y.data(), 1, foreign); });
    y.sync();
    spmv(group, matrix, x, y.data(), 1, 1);
    matrix.sync();
    CHECK(y.get() == 17);
  });
}

TEST_CASE("the native engine can be prepared", "[PLAN-2][PLAN-3]") {
  with_group(3, [](const place_group& group) {
    check_prepared_products(group, native_engine());
    check_scaling_restores_bits(group, native_engine(), 1);
    check_scaling_restores_bits(group, native_engine(), 4);
  });
}

TEST_CASE("a plan takes memory of its shard's place", "[PLAN-5]") {
  const place_group group = make_group(2);
  check_plan_placement(group, native_engine(), 1);
  check_plan_placement(group, native_engine(), 4);
}

TEST_CASE("each prepare takes what its product takes", "[PLAN-2]") {
  with_group(2, [](const place_group& group) {
    const sharded_csr matrix(group, generate_matrix<double>("gen:poisson5:3"));
    const auto x = upload(group, std::vector<double>(9, 1));
    const auto B = upload(group, std::vector<double>(18, 1));
    sharded_array<double> y = matrix.make_row_partitioned();
    sharded_array<double> C = matrix.make_row_partitioned(2);
    check_refused({"prepare_spmm", "B has 9"}, [&] { prepare_spmm(group, matrix, x, C, 2); });
    check_refused({"C has 9"}, [&] { prepare_spmm(group, matrix, B, y, 2); });
    check_refused({"leading dimension"}, [&] { prepare_spmm(group, matrix, {x, 1}, y, 2); });
    check_refused({"x has 18"}, [&] { prepare(group, matrix, B, C, 2); });
    CHECK_NOTHROW(prepare(group, matrix, x, y, 2, 0));
    CHECK_NOTHROW(prepare(group, matrix, x, y, -1, 1));
    CHECK_NOTHROW(prepare(group, matrix, x, y, -1.0, 1, native_engine()));
    CHECK_NOTHROW(prepare_spmm(group, matrix, B, C, 2, 0));
    CHECK_NOTHROW(prepare_spmm(group, matrix, B, C, 2, 1, 0, native_engine()));
  });
}

/// The native engine, but it counts its plans and asks for aligned operands.
class fussy_engine final : public detail::engine {
 public:
  static constexpr std::size_t boundary = 64;
  struct plan_counts {
    int made = 0;
    int alive = 0;
    int misaligned = 0;
  };

  explicit fussy_engine(plan_counts& plans) : plans_(&plans) {}

  [[nodiscard]] std::string_view name() const noexcept override { return "fussy"; }
  void check(const place_group&, std::string_view) const override {}
  [[nodiscard]] std::size_t alignment(const detail::product_shape&) const override {
    return boundary;
  }
  [[nodiscard]] std::unique_ptr<detail::product_plan<float>> plan(
      const detail::plan_request& request, float) const override {
    return std::make_unique<counted<float>>(request, *plans_);
  }
  [[nodiscard]] std::unique_ptr<detail::product_plan<double>> plan(
      const detail::plan_request& request, double) const override {
    return std::make_unique<counted<double>>(request, *plans_);
  }

 private:
  template <class T>
  class counted final : public detail::product_plan<T> {
   public:
    counted(const detail::plan_request& request, plan_counts& plans)
        : inner_(detail::internals::state(native_engine()).plan(request, T{})), plans_(&plans) {
      const detail::product_shape& shape = request.shape;
      for (const std::size_t stride : {shape.x_stride, shape.y_stride}) {
        const bool used = request.shard.nnz != 0;
        plans.misaligned +=
            used && stride != shape.width && stride * sizeof(T) % boundary != 0 ? 1 : 0;
      }
      ++plans.made;
      ++plans.alive;
    }
    ~counted() override { --plans_->alive; }

    bool continue_planning() override { return inner_->continue_planning(); }

    void multiply(detail::step& work, const detail::product_arguments<T>& with) override {
      const auto bits =
          std::bit_cast<std::uintptr_t>(with.x) | std::bit_cast<std::uintptr_t>(with.y);
      plans_->misaligned += bits % boundary != 0 ? 1 : 0;
      inner_->multiply(work, with);
    }
    [[nodiscard]] std::size_t overhead_bytes() const noexcept override {
      return inner_->overhead_bytes();
    }

   private:
    std::unique_ptr<detail::product_plan<T>> inner_;
    plan_counts* plans_;
  };

  plan_counts* plans_;
};

TEST_CASE("plans are made once and end with the matrix", "[PLAN-1][PLAN-2]") {
  with_group(2, [](const place_group& group) {
    fussy_engine::plan_counts plans;
    const fussy_engine kernels(plans);
    const auto engine = detail::internals::make<sparse_engine>(kernels);
    std::optional matrix = sharded_csr(group, generate_matrix<double>("gen:poisson5:8"));
    const auto multiply = [&](std::size_t width, sparse_engine with) {
      const auto B = upload(group, std::vector<double>(64 * width, 1), backing::contiguous);
      spmm(group, *matrix, B, matrix->make_row_partitioned(width), width, 1, 0, with);
    };
    prepare_spmm(group, *matrix, upload(group, std::vector<double>(128)),
                 matrix->make_row_partitioned(2), 2, 1, 0, engine);
    CHECK(plans.made == 2);
    for (const std::size_t width : {2U, 1U, 2U, 1U}) {
      multiply(width, native_engine());
      multiply(width, engine);
    }
    CHECK((plans.made == 4 && plans.alive == 4));
    matrix->drop_plans();
    CHECK(plans.alive == 0);
    multiply(2, engine);
    CHECK((plans.made == 6 && plans.alive == 2));
    matrix.reset();
    CHECK(plans.alive == 0);
  });
}

TEST_CASE("an engine gets the alignment that it asks for", "[PLAN-4]") {
  fussy_engine::plan_counts plans;
  const fussy_engine kernels(plans);
  check_on_groups(
      [&](const place_group& group) {
        spmm_matches_model<float>(group, detail::internals::make<sparse_engine>(kernels));
      },
      30);
  with_group(2, [&](const place_group& group) {
    check_odd_starts(group, detail::internals::make<sparse_engine>(kernels), 2);
    check_product_refusals(group, detail::internals::make<sparse_engine>(kernels));
  });
  CHECK(plans.made > 0);
  CHECK(plans.misaligned == 0);
}

TEST_CASE("a wide product is timed and rebalanced as such", "[SPMM-5][serial]") {
  with_timed_group(2, [](const place_group& group) {
    const host_csr<double> host =
        generate_matrix<double>(on_gpu() ? "gen:two-region:262144" : "gen:two-region:8192");
    const std::size_t width = on_cpu() ? 256 : 16;  // Far past the noise of a shared CPU.
    sharded_csr matrix(group, host, {.boundaries = {1}});
    const auto B = upload(group, random_values<double>(host.cols * width, 1), backing::contiguous);
    sharded_array<double> C = matrix.make_row_partitioned(width);
    spmm(group, matrix, B, C, width);
    const std::vector<double> before = C.to_host();

    const split_timing narrow = spmv_shard_times(group, matrix, B.slice(0, host.cols));
    CHECK(spmm_shard_times(group, matrix, B, width).shard_seconds[1] > narrow.shard_seconds[1]);
    check_refused({"x has"}, [&] { rebalance(group, matrix, B); });
    const rebalance_report report = rebalance(group, matrix, B, {.n_cols = width});
    CHECK(report.trials.at(1).boundaries.at(0) > 1);
    CHECK((report.changed() || on_cpu()));  // Places that share a thread gain nothing.
    spmm(group, matrix, B, C, width);
    CHECK(same_bits(C.to_host(), before));
  });
}

}  // namespace
}  // namespace sharded::test
