#include <sharded/algorithm/copy.hpp>
#include <sharded/solve/amg.hpp>
#include <sharded/sparse.hpp>

#include "spec/model/krylov.hpp"
#include "tests/property/krylov_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <future>
#include <stdexcept>

namespace sharded::test::krylov_controls {
namespace {

using doubles = std::vector<double>;
using enum solver_method;

TEST_CASE("each iteration is reported with its x", "[KRY-11]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> A = generate_matrix<double>("gen:poisson5:5");
    const doubles b = random_values<double>(A.rows, 1);
    for (const solver_method method : {cg, minres, gmres, bicgstab}) {
      solve_options<double> options{.max_iterations = 7,
                                    .restart = method == gmres ? std::optional(3U) : std::nullopt,
                                    .method = method,
                                    .runs_to_limit = true};
      const solution<double> unwatched = solved(group, A, b, options);
      doubles history{1};
      std::vector<doubles> iterates;
      options.on_iteration = [&](const iteration_report<double>& report) {
        CHECK(report.iterations == history.size());
        history.push_back(report.relative_residual);
        iterates.push_back(report.x != nullptr ? report.x->to_host() : doubles());
      };
      const solution<double> watched = solved(group, A, b, options);
      CHECK((watched.result == unwatched.result && same_bits(watched.x, unwatched.x)));
      REQUIRE(history == watched.result.history);
      options.on_iteration = {};
      for (std::size_t k = 1; k <= 7; ++k) {
        options.max_iterations = k;
        const bool has_x = method != gmres || k % 3 == 0 || k == 7;
        CHECK(iterates[k - 1] == (has_x ? solved(group, A, b, options).x : doubles()));
      }
    }
  });
}

TEST_CASE("GMRES takes its preconditioner on the left", "[KRY-12][KRY-8]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> A = windy_grid<double>(6);
    const doubles b = random_values<double>(A.rows, 1);
    // It hides the first equations, so M r is small long before r is.
    model::open_rows<double> rows(A.rows);
    for (std::size_t row = 0; row < A.rows; ++row) {
      rows[row][row] = row < 5 ? 1e-6 : 1e-3;
    }
    const auto M = model::compressed<host_csr<double>>(rows, A.rows);
    const sharded_csr<double> placed(group, M);
    solve_options<double> options{.tolerance = 1e-4,
                                  .preconditioner = placed,
                                  .norm = residual_norm::plain,
                                  .restart = A.rows,
                                  .method = gmres,
                                  .side = preconditioner_side::left,
                                  .runs_to_limit = true};
    const solve_result whole = solved(group, A, b, options).result;
    CHECK((whole.converged() && whole.relative_residual <= 1e-4 && whole.restarts > 0));

    options.max_iterations = 4;
    const solution<double> early = solved(group, A, b, options);
    const sharded_csr<double> both = spgemm(group, placed, sharded_csr<double>(group, A));
    const solution<double> expected = solved<double>(group, both.to_host(), model::spmv(M, b),
                                                     {.max_iterations = 4,
                                                      .preconditioner = preconditioner_kind::none,
                                                      .norm = residual_norm::plain,
                                                      .method = gmres});
    CHECK(relative_error(early.x, expected.x) < 1e-10);
    const doubles left = model::spmv(M, model::plus_multiple(b, -1.0, model::spmv(A, early.x)));
    CHECK(std::abs((early.result.history.back() * model::norm2(b) / model::norm2(left)) - 1) <
          1e-9);

    const sharded_csr<double> nothing(group, from_dense(doubles(A.rows * A.rows)));
    options.preconditioner = nothing;
    CHECK(solved(group, A, b, options).result.reason == stop_reason::stagnation);
  });
  check_refused({"on the left side"},
                [] { gmres_solver<double>({.side = preconditioner_side::left}); });
}

TEST_CASE("a solve can be made to run to its limit", "[KRY-13]") {
  with_group(2, [](const place_group& group) {
    for (const bool runs_to_limit : {false, true}) {
      const solve_result turned = solved<double>(group, from_dense({0, 1, -1, 0}), {1, 0},
                                                 {.max_iterations = 9,
                                                  .preconditioner = preconditioner_kind::none,
                                                  .restart = 1,
                                                  .method = gmres,
                                                  .runs_to_limit = runs_to_limit})
                                      .result;
      CHECK(turned.iterations == (runs_to_limit ? 9 : 3));
      // The first step of BiCGSTAB makes this residual larger.
      const solve_result worse = solved<double>(group, from_dense({0.125, 1, -1, 0.25}), {1, 0},
                                                {.max_iterations = 1,
                                                 .preconditioner = preconditioner_kind::none,
                                                 .method = bicgstab,
                                                 .runs_to_limit = runs_to_limit})
                                     .result;
      CHECK(worse.returned_iteration == (runs_to_limit ? 1 : 0));
    }
  });
}

TEST_CASE("an eager function is applied no more than it must be", "[KRY-14]") {
  with_group(2, [](const place_group& group) {
    const sharded_csr<double> matrix(group, two_by_two(2, 0, 8));
    const sharded_csr<double> inverse(group, two_by_two(0.5, 0, 0.125));
    std::size_t products = 0;
    const linear_operator<double> A(
        [&](const place_group& on, const sharded_array<double>& x, sharded_array<double>& y) {
          ++products;
          spmv(on, matrix, x, y);
        },
        {.may_capture = false});
    for (const auto& [method, expected] :
         {std::pair(cg, 3U), {minres, 2U}, {gmres, 2U}, {bicgstab, 3U}}) {
      products = 0;
      sharded_array<double> x = matrix.make_vector();
      const solve_options<double> options{
          .preconditioner = inverse, .norm = residual_norm::plain, .method = method};
      CHECK(solve(group, A, upload(group, doubles{2, 16}), x, options).converged());
      CHECK(products == expected);
    }
  });
}

TEST_CASE("a set-up and a solve can be cancelled at any step", "[CANCEL-1]") {
  with_group(2, [](const place_group& group) {
    const sharded_csr<double> A(group, generate_matrix<double>("gen:poisson5:16"));
    const sharded_array<double> b = upload(group, random_values<double>(A.rows(), 1));
    const auto run = [&] {
      sharded_array<double> x = A.make_vector();
      static_cast<void>(solve(group, A, b, x, {.preconditioner = preconditioner_kind::amg}));
      return x.to_host();
    };
    const doubles expected = run();
    std::size_t polls = 0;
    group.set_cancellation_poll([&] {
      ++polls;
      // This would never end if the poll ran under the group's lock.
      std::async(std::launch::async, [&] { static_cast<void>(group.stream(0)); }).get();
    });
    CHECK(same_bits(run(), expected));
    REQUIRE(polls > 50);
    for (std::size_t allowed = 0; allowed < polls; allowed += polls / 23) {
      group.set_cancellation_poll([left = allowed]() mutable {
        if (left-- == 0) {
          throw std::domain_error("cancelled");
        }
      });
      CHECK_THROWS_AS(run(), std::domain_error);
    }
    group.set_cancellation_poll({});
    CHECK(same_bits(run(), expected));
  });
}

}  // namespace
}  // namespace sharded::test::krylov_controls
