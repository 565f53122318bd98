#include <sharded/algorithm/copy.hpp>
#include <sharded/sparse/spmv.hpp>

#include "tests/property/cg_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <limits>
#include <tuple>

namespace sharded::test {
namespace {

TEST_CASE("the true residual decides", "[CG-3]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> A = generate_matrix<double>("gen:poisson5:8");
    const std::vector<double> b = random_values<double>(A.rows, 1);
    // So far from the answer that the recurrence loses it in rounding.
    const std::vector<double> far(A.rows, 1e6);
    const auto restarted = solve_once(group, A, b, {.tolerance = 1e-12}, far);
    CHECK(matches(restarted,
                  model::cg(A, b, far, {.precondition = model::jacobi(A), .tolerance = 1e-12})));
    CHECK(restarted.result.restarts > 0);
    CHECK(restarted.result.reason == stop_reason::converged);

    const auto stuck = solve_once(group, A, b, {.tolerance = 1e-18});
    CHECK(matches(stuck, modelled(A, b, 1e-18)));
    CHECK(stuck.result.reason == stop_reason::stagnation);
    CHECK_FALSE(stuck.result.converged());

    // The residual after one step is about 1e-200, whose square underflows.
    const auto tiny =
        solve_once(group, two_by_two(1, 0, 3), {1, 1e-200},
                   {.tolerance = 1e-250, .preconditioner = preconditioner_kind::none});
    CHECK_FALSE(tiny.result.converged());
    CHECK(tiny.result.relative_residual > 1e-201);
  });
}

TEST_CASE("the defaults of CG, and its limit", "[CG-4]") {
  with_group(2, [](const place_group& group) {
    const host_csr<float> A = generate_matrix<float>("gen:fem3:3");
    const std::vector<float> b = random_values<float>(A.rows, 1);
    CHECK(matches(solve_once(group, A, b), modelled(A, b, 1e-4)));
    for (const std::size_t limit : {0U, 3U}) {
      const cg_result result = solve_once(group, A, b, {.max_iterations = limit}).result;
      CHECK(result.reason == stop_reason::max_iterations);
      CHECK(result.iterations == limit);
    }
    // The residual of this matrix, which is not symmetric, grows too slowly to overflow.
    const host_csr<double> turning{2, 2, {0, 2, 4}, {0, 1, 0, 1}, {1, 1, -1, 1}};
    CHECK(solve_once(group, turning, {1, 0}).result.iterations == 1000);
  });
}

TEST_CASE("a zero right-hand side gives zero", "[CG-5]") {
  with_group(3, [](const place_group& group) {
    const auto found = solve_once(group, two_by_two(2, 1, 2), {0, -0.0}, {}, {3, 4});
    CHECK(found.result == cg_result{.reason = stop_reason::zero_rhs, .history = {0}});
    CHECK(found.result.converged());
    CHECK(found.x == std::vector<double>{0, 0});
    CHECK(solve_once<double>(group, {}, {}).result.reason == stop_reason::zero_rhs);
    CHECK(solve_once(group, two_by_two(2, 1, 2), {0, 1e-320}).result.iterations > 0);
  });
}

TEST_CASE("a system that defeats CG is named", "[CG-6]") {
  with_group(2, [](const place_group& group) {
    using enum stop_reason;
    const auto check_ends =
        [&](stop_reason reason, const host_csr<double>& A, const std::vector<double>& b,
            const cg_options<double>& options = {}, const std::vector<double>& guess = {}) {
          const cg_result result = solve_once(group, A, b, options, guess).result;
          CHECK(to_string(result.reason) == to_string(reason));
          CHECK(result.converged() == (reason == converged));
          CHECK(result.iterations <= 2);
          CHECK(result.history.size() == result.iterations + 1);
        };
    const host_csr<double> good = two_by_two(2, 1, 3);
    const host_csr<double> unused_column{2, 2, {0, 1, 1}, {0}, {1}};
    for (const double unused : {0.0, std::numeric_limits<double>::quiet_NaN()}) {
      check_ends(unused == 0 ? converged : non_finite, unused_column, {1, 0},
                 {.preconditioner = preconditioner_kind::none}, {1, unused});
    }
    const cg_options<double> plain{.preconditioner = preconditioner_kind::none};
    const auto times = [](double factor) {
      return cg_options<double>{.preconditioner = [factor](const place_group& on,
                                                           const sharded_array<double>& r,
                                                           sharded_array<double>& z) {
        axpby(on, factor, r, 0.0, z, blocking::no);
      }};
    };
    for (const cg_options<double>& options : {cg_options<double>(), plain, times(3)}) {
      check_ends(converged, good, {1, 0}, options);
      check_ends(indefinite, two_by_two(1, 2, 1), {1, 0}, options);
      check_ends(indefinite, two_by_two(1, 0, -1), {1, 1}, options);
      check_ends(indefinite, two_by_two(-1, 2, -1), {1, 0}, options);
      check_ends(stagnation, two_by_two(1, 1, 1), {1, -1}, options);
    }
    check_ends(zero_diagonal, two_by_two(2, 1, 0), {1, 0});
    check_ends(zero_diagonal, two_by_two(2, 1, 0), {0, 0});
    check_ends(zero_diagonal, {2, 2, {0, 1, 1}, {0}, {1}}, {1, 1});
    check_ends(indefinite_preconditioner, good, {1, 0}, times(0));
    const sharded_csr<double> both_signs(group, two_by_two(1, 0, -1));
    check_ends(indefinite_preconditioner, good, {1, 0},
               {.preconditioner = [&](const place_group& on, const sharded_array<double>& r,
                                      sharded_array<double>& z) { spmv(on, both_signs, r, z); }});
    check_ends(non_finite, two_by_two(1e-300, 0, 1e-300), {1e300, 1});
    using limits = std::numeric_limits<double>;
    for (const double bad : {limits::quiet_NaN(), limits::infinity()}) {
      check_ends(non_finite, two_by_two(2, bad, 3), {1, 0});
      check_ends(non_finite, two_by_two(bad, 1, 3), {0, 0});
      check_ends(non_finite, good, {1, bad}, plain);
      check_ends(non_finite, good, {1, 0}, {}, {bad, 0});
      check_ends(non_finite, good, {1, 0}, times(bad));
    }
    // x is the last iterate before the breakdown.
    CHECK(solve_once(group, two_by_two(1, 2, 1), {1, 0}).x == std::vector<double>{1, 0});
  });
}

TEST_CASE("CG refuses what it cannot take", "[CG-8]") {
  with_group(2, [](const place_group& group) {
    const sharded_csr<double> A(group, two_by_two(2, 1, 3));
    const sharded_array<double> b = upload<double>(group, {3, 4});
    sharded_array<double> x = upload<double>(group, {7, 8});
    sharded_array<double> longer = upload<double>(group, {1, 2, 3});
    const place_group other = place_group::simulated(1);
    const sharded_csr<double> wide(group, host_csr<double>{2, 3, {0, 0, 0}});
    check_refused({"cg", "2 x 3", "square"}, [&] { std::ignore = cg(group, wide, b, x); });
    check_refused({"b has 3", "2 rows"}, [&] { std::ignore = cg(group, A, longer, x); });
    check_refused({"x has 3", "2 rows"}, [&] { std::ignore = cg(group, A, b, longer); });
    check_refused({"cg", "group"}, [&] { std::ignore = cg(other, A, b, x); });
    check_refused({"cg", "group"},
                  [&] { std::ignore = cg(group, A, upload<double>(other, {3, 4}), x); });
    const auto check_options = [&](std::string_view word, const cg_options<double>& options) {
      check_refused({"cg", word}, [&] { std::ignore = cg(group, A, b, x, options); });
    };
    check_options("tolerance", {.tolerance = -1});
    check_options("tolerance", {.tolerance = std::numeric_limits<double>::quiet_NaN()});
    check_options("absolute tolerance", {.absolute_tolerance = -1});
    check_options("block length", {.block_length = 0});
    check_options("block length", {.block_length = max_block_length + 1});
    check_options("empty function", {.preconditioner = operator_function<double>()});
    CHECK(x.to_host() == std::vector<double>{7, 8});
    CHECK(cg(group, A, b, longer.slice(1, 3), {.block_length = 1}).converged());
  });
}

}  // namespace
}  // namespace sharded::test
