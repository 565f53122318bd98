#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/places/graph.hpp>
#include <sharded/sparse/rows.hpp>
#include <sharded/sparse/spmv.hpp>

#include "tests/property/cg_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <tuple>

namespace sharded::test {
namespace {

using doubles = sharded_array<double>;

/// A stored matrix, offered as functions that count their calls.
struct hidden_matrix {
  hidden_matrix(const place_group& on, host_csr<double> given)
      : group(on), host(std::move(given)), matrix(on, host) {}

  [[nodiscard]] operator_function<double> product() {
    return [this](const place_group& on, const doubles& x, doubles& y) {
      ++products;
      spmv(on, matrix, x, y);
    };
  }
  [[nodiscard]] linear_operator<double> with_diagonal(operator_function<double> apply,
                                                      bool may_capture = true) const {
    const auto read = [this](const place_group& on, doubles& out) { diagonal(on, matrix, out); };
    return linear_operator<double>(std::move(apply),
                                   {.diagonal = read, .may_capture = may_capture});
  }
  [[nodiscard]] solution<double> solve(const linear_operator<double>& A,
                                       const cg_options<double>& options = {}) const {
    doubles x = upload(group, std::vector<double>(b.size()));
    const cg_result result = cg(group, A, upload(group, b), x, options);
    return {result, x.to_host()};
  }

  const place_group& group;
  host_csr<double> host;
  sharded_csr<double> matrix;
  std::vector<double> b = random_values<double>(host.rows, 1);
  std::size_t products = 0;
};

TEST_CASE("a matrix-free operator gives the bits of its matrix", "[CG-30]") {
  with_group(3, [](const place_group& group) {
    hidden_matrix system(group, generate_matrix<double>("gen:poisson5:12"));
    const solution<double> found =
        system.solve(system.with_diagonal(system.product()), {.block_length = 4});
    CHECK(matches(found, modelled(system.host, system.b)));
    CHECK(system.products == 2 + 4);  // Two true residuals, and the capture of a block.
    CHECK(matches(system.solve(system.matrix), modelled(system.host, system.b)));

    const solution<double> bare =
        system.solve(linear_operator<double>(system.product()), {.norm = residual_norm::plain});
    const auto expected = model::cg(system.host, system.b, std::vector<double>(system.b.size()),
                                    {.plain_only = true});
    CHECK(bare.x == expected.x);
    CHECK(bare.result.history == expected.history);
  });
}

TEST_CASE("without a diagonal, a huge row still hides no other", "[CG-30][CG-17]") {
  with_group(2, [](const place_group& group) {
    hidden_matrix system(group, two_by_two(1e30, -1, 1));
    system.b = {1e30, 0};
    const solution<double> found = system.solve(linear_operator<double>(system.product()));
    CHECK(found.result.converged());
    CHECK(std::abs(found.x[1] - 1) < 1e-8);
  });
}

TEST_CASE("a matrix or an operator serves as the preconditioner", "[CG-30]") {
  with_group(2, [](const place_group& group) {
    hidden_matrix system(group, generate_matrix<double>("gen:poisson5:5"));
    const auto product = [&](const std::vector<double>& r) { return model::spmv(system.host, r); };
    const auto expected =
        model::cg(system.host, system.b, std::vector<double>(system.b.size()), {product});
    CHECK(matches(system.solve(system.matrix, {.preconditioner = system.matrix}), expected));
    CHECK(matches(
        system.solve(system.matrix, {.preconditioner = linear_operator<double>(system.product())}),
        expected));
  });
}

TEST_CASE("an operator or a preconditioner that cannot be captured runs eagerly", "[CG-12]") {
  with_group(2, [](const place_group& group) {
    hidden_matrix system(group, generate_matrix<double>("gen:poisson5:6"));
    const model::cg_outcome<double> expected = modelled(system.host, system.b);
    CHECK(matches(system.solve(system.with_diagonal(system.product(), false)), expected));
    CHECK(system.products == expected.iterations() + 1);

    const auto on_host = [](const model::preconditioner<double>& function) {
      return [function](const place_group& /*on*/, const doubles& in, doubles& out) {
        out.copy_from_host(function(in.to_host()));
      };
    };
    const auto product = [&](const std::vector<double>& x) { return model::spmv(system.host, x); };
    CHECK(matches(system.solve(system.with_diagonal(on_host(product))), expected));
    cg_solver<double> solver({.preconditioner = on_host(model::jacobi(system.host))});
    for (int round = 0; round < 2; ++round) {
      CHECK(matches(solve_with(solver, group, system.matrix, system.b), expected));
    }
  });
}

TEST_CASE("a solver follows the operator and the size that it is given", "[CG-30][CG-10]") {
  with_group(2, [](const place_group& group) {
    const auto times = [](double factor) {
      return linear_operator<double>([factor](const place_group& on, const doubles& x, doubles& y) {
        axpby(on, factor, x, 0, y, blocking::no);
      });
    };
    const linear_operator<double> twice = times(2);
    cg_solver<double> solver;
    const auto solve = [&](const linear_operator<double>& A, const std::vector<double>& b) {
      doubles x = upload(group, std::vector<double>(b.size()));
      CHECK(solver.solve(group, A, upload(group, b), x).converged());
      return x.to_host();
    };
    CHECK(solve(twice, {2, 4}) == std::vector<double>{1, 2});
    CHECK(solve(twice, {2, 4, 8}) == std::vector<double>{1, 2, 4});
    CHECK(solve(times(4), {2, 4, 8}) == std::vector<double>{0.5, 1, 2});
    double factor = 2;
    const linear_operator<double> changing(
        [&factor](const place_group& on, const doubles& x, doubles& y) {
          axpby(on, factor, x, 0, y, blocking::no);
        });
    CHECK(solve(changing, {2, 4}) == std::vector<double>{1, 2});
    factor = 8;
    CHECK(solve(changing, {2, 4}) == std::vector<double>{0.25, 0.5});

    doubles x = upload<double>(group, {0});
    check_refused({"x has 1", "2 rows"},
                  [&] { std::ignore = cg(group, twice, upload<double>(group, {1, 2}), x); });
    check_refused({"diagonal", "has no diagonal"}, [&] { twice.diagonal(group, x); });
    check_refused({"empty"}, [] { linear_operator<double>{operator_function<double>()}; });
  });
}

TEST_CASE("new values keep a matrix's plans and graphs", "[CG-9][CSR-40]") {
  with_group(3, [](const place_group& group) {
    host_csr<double> host = generate_matrix<double>("gen:poisson5:6");
    sharded_csr<double> A(group, host);
    doubles x = A.make_column_partitioned();
    doubles y = A.make_row_partitioned();
    const std::vector<double> values = random_values<double>(host.cols, 1);
    x.scatter_from_host(values);
    prepare(group, A, x, y);
    const graph product = capture(group, [&] { spmv(group, A, x, y); });
    host.values = random_values<double>(host.nnz(), 2);
    A.set_values(host.values);
    product.launch();
    CHECK(y.gather_to_host() == model::spmv(host, values));
    CHECK(std::vector{A.row_offset(), A.column_offset(), A.local_rows(), A.local_cols(),
                      A.local_nnz(), y.global_offset()} ==
          std::vector<std::size_t>{0, 0, host.rows, host.cols, host.nnz(), 0});
    CHECK(A.halo() == halo_summary());
    check_refused({"set_values", "36 values"}, [&] { A.set_values(values); });
    check_refused({"root is 1"}, [&] { std::ignore = y.gather_to_host(1); });
  });
}

}  // namespace
}  // namespace sharded::test
