#include <sharded/algorithm/copy.hpp>

#include "tests/property/cg_support.hpp"
#include "tests/support/catch.hpp"

#include <cmath>
#include <limits>

// Systems on which a small residual does not mean a right answer, or a right answer is easily lost.
namespace sharded::test {
namespace {

template <sparse_value T>
double greatest_error(const std::vector<T>& x, const std::vector<T>& expected) {
  double error = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto difference = static_cast<double>(std::abs(x[i] - expected[i]));
    error = difference <= error ? error : difference;
  }
  return error;
}

template <sparse_value T>
T& diagonal_entry(host_csr<T>& A, std::size_t row) {
  return *std::max_element(A.values.begin() + A.offsets[row],
                           A.values.begin() + A.offsets[row + 1]);
}

template <sparse_value T>
host_csr<T> times(host_csr<T> A, T factor) {
  A.values = model::each_times(A.values, std::vector(A.nnz(), factor));
  return A;
}

template <sparse_value T>
std::vector<cg_options<T>> each_preconditioner() {
  const auto halve = [](const place_group& on, const sharded_array<T>& r, sharded_array<T>& z) {
    axpby(on, T{0.5}, r, T{0}, z, blocking::no);
  };
  return {{}, {.preconditioner = preconditioner_kind::none}, {.preconditioner = halve}};
}

/// A grid whose first edge is held at its values by a huge diagonal.
template <sparse_value T>
struct penalized {
  explicit penalized(T penalty) {
    for (std::size_t row = 0; row < 12; ++row) {
      diagonal_entry(matrix, row) = penalty;
    }
    b = model::spmv(matrix, x);
  }

  host_csr<T> matrix = neumann_grid<T>(12);
  std::vector<T> x = random_values<T>(matrix.rows, 3);
  std::vector<T> b;
};

template <sparse_value T>
void check_penalties(const place_group& group, std::initializer_list<T> penalties, double error) {
  for (const T penalty : penalties) {
    CAPTURE(penalty);
    const penalized<T> system(penalty);
    CHECK(solve_once(group, system.matrix, system.b).result.converged());
    for (const cg_options<T>& options : each_preconditioner<T>()) {
      const solution<T> found = solve_once(group, system.matrix, system.b, options);
      CHECK((!found.result.converged() || greatest_error(found.x, system.x) < error));
    }
  }
}

TEST_CASE("a huge diagonal does not hide the other equations", "[CG-17]") {
  with_group(3, [](const place_group& group) {
    check_penalties<double>(group, {1e8, 1e15, 1e30, 1e200}, 1e-6);
    check_penalties<float>(group, {1e6F, 1e20F, 1e30F}, 1e-2);

    const penalized<double> system(1e30);
    const solution<double> plain =
        solve_once(group, system.matrix, system.b, {.norm = residual_norm::plain});
    CHECK(plain.result.converged());
    CHECK(plain.result.iterations == 1);
    CHECK(plain.result.scaled_residual > 0.1);
  });
}

TEST_CASE("a penalty beside a stiff spring hides nothing either", "[CG-17]") {
  with_group(2, [](const place_group& group) {
    for (const double penalty : {1e20, 1e30}) {
      for (const double stiff : {1e5, 1e9, 1e11}) {
        CAPTURE(penalty, stiff);
        const host_csr<double> A{
            4,
            4,
            {0, 2, 5, 8, 10},
            {0, 1, 0, 1, 2, 1, 2, 3, 2, 3},
            {penalty, -1, -1, 1 + stiff, -stiff, -stiff, 1 + stiff, -1, -1, penalty}};
        const solution<double> found = solve_once(group, A, {penalty, 0, 0, penalty});
        CHECK(greatest_error(found.x, {1, 1, 1, 1}) < 1e-14 * stiff);
        CHECK(found.result.converged());
      }
    }
  });
}

/// A chain of six with a load of 1 on each, whose middle two are tied 1 apart.
template <sparse_value T>
solution<T> solve_tied(const place_group& group, T tie) {
  const host_csr<T> A{
      6,
      6,
      {0, 2, 5, 8, 11, 14, 16},
      {0, 1, 0, 1, 2, 1, 2, 3, 2, 3, 4, 3, 4, 5, 4, 5},
      {2, -1, -1, 2, -1, -1, 2 + tie, -1 - tie, -1 - tie, 2 + tie, -1, -1, 2, -1, -1, 2}};
  return solve_once(group, A, {1, 1, 1 + tie, 1 - tie, 1, 1});
}

TEST_CASE("a penalty that ties two unknowns with a gap hides nothing", "[CG-17]") {
  with_group(2, [](const place_group& group) {
    const auto check_ties = [&]<sparse_value T>(const std::vector<T>& fair, T huge, double error) {
      const std::vector<T> x{T{19} / 6, T{32} / 6, T{39} / 6, T{33} / 6, T{28} / 6, T{17} / 6};
      for (const T tie : fair) {
        CAPTURE(tie);
        const solution<T> found = solve_tied(group, tie);
        CHECK(found.result.converged());
        CHECK(greatest_error(found.x, x) < error);
      }
      CHECK(!solve_tied(group, huge).result.converged());
    };
    // Here all that is left once the tie holds is a force on the pair, which no scaled residual
    // sees.
    const double tie = 1e10;
    const host_csr<double> A{
        5,
        5,
        {0, 2, 6, 9, 13, 15},
        {0, 1, 0, 1, 2, 3, 1, 2, 3, 1, 2, 3, 4, 3, 4},
        {2, -1, -1, 2 + tie, -1, -tie, -1, 2, -1, -tie, -1, 2 + tie, -1, -1, 2}};
    CHECK(greatest_error(solve_once(group, A, {1, 1 + tie, 1, 1 - tie, 1}).x,
                         {2.75, 4.5, 4.5, 3.5, 2.25}) < 1e-4);
    check_ties(std::vector{1e6, 1e9, 1e10}, 1e20, 1e-4);
    check_ties(std::vector{1e3F, 1e4F}, 1e10F, 3e-2);
  });
}

TEST_CASE("a matrix that is singular but for its 15 printed digits gives a small x", "[CG-19]") {
  with_group(2, [](const place_group& group) {
    for (const double slip : {7e-16, -3e-15, -1e-14}) {
      CAPTURE(slip);
      host_csr<double> A = neumann_grid<double>(8);
      for (std::size_t row = 0; row < A.rows; ++row) {
        diagonal_entry(A, row) *= 1 + slip;
      }
      const auto [result, x] = solve_once(group, A, nearly_balanced<double>(A.rows, 1e-6));
      CHECK(result.reason == stop_reason::stagnation);
      CHECK(result.relative_residual < 1e-5);
      CHECK(greatest_error(x, std::vector<double>(A.rows)) < 10);
    }
  });
}

TEST_CASE("a scaled residual at the level of rounding is small enough", "[CG-17]") {
  with_group(2, [](const place_group& group) {
    // One equation dominates |b|, and the others cancel six digits.
    host_csr<double> A = neumann_grid<double>(6);
    diagonal_entry(A, 0) = 1e30;
    for (std::size_t k = 1; k <= 2; ++k) {
      A.values[k] = 0;
      A.values[static_cast<std::size_t>(A.offsets[static_cast<std::size_t>(A.colinds[k])])] = 0;
      diagonal_entry(A, static_cast<std::size_t>(A.colinds[k])) += 1e-6 - 1;
    }
    std::vector<double> b(A.rows, 1);
    b[0] = 1e30;
    const solution<double> found = solve_once(group, A, b, {.tolerance = 1e-12});
    CHECK(found.result.converged());
    CHECK(found.result.scaled_residual > 1e-12);
    CHECK(found.result.attained_tolerance <= 1e-12);
  });
}

TEST_CASE("an absolute tolerance ends a solve too", "[CG-18]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> A = generate_matrix<double>("gen:poisson5:12");
    const std::vector<double> b(A.rows, 1000);  // Its norm is 12,000.
    const cg_result result =
        solve_once(group, A, b, {.tolerance = 0, .absolute_tolerance = 1}).result;
    CHECK(result.converged());
    CHECK(result.relative_residual < 1.0 / 12000);
    CHECK(result.history[result.iterations - 1] >= 1.0 / 12000);
    CHECK(matches(solve_once(group, A, b, {.absolute_tolerance = 1e-30}), modelled(A, b)));
  });
}

template <sparse_value T>
void check_inconsistent(const place_group& group, const host_csr<T>& A, T mean) {
  const std::vector<T> b = nearly_balanced<T>(A.rows, mean);
  for (cg_options<T> options : each_preconditioner<T>()) {
    CAPTURE(A.rows, mean, options.preconditioner.index());
    const auto [result, x] = solve_once(group, A, b, options);
    CHECK(result.reason == stop_reason::stagnation);
    CHECK(result.iterations < 300);
    CHECK(result.relative_residual < 20 * static_cast<double>(mean));
    CHECK(greatest_error(x, std::vector<T>(A.rows)) < 10);
    const std::vector<T> r = model::plus_multiple(b, T{-1}, model::spmv(A, x));
    CHECK(result.relative_residual ==
          static_cast<double>(std::sqrt(model::dot(r, r)) / std::sqrt(model::dot(b, b))));

    // A limit that falls while the residual climbs.
    options.max_iterations = result.iterations - 2;
    CHECK(solve_once(group, A, b, options).x == x);
    options.tolerance = 1.5 * result.attained_tolerance;
    CHECK(solve_once(group, A, b, options).result.converged());
  }
}

TEST_CASE("a residual that turns away gives the best x", "[CG-19]") {
  with_group(3, [](const place_group& group) {
    check_inconsistent(group, neumann_grid<double>(16), 1e-7);
    check_inconsistent(group, times(neumann_grid<double>(11), -1.1), 1e-3);
    check_inconsistent(group, neumann_grid<float>(16), 1e-3F);
  });
}

TEST_CASE("a residual that climbs and comes back does not end the solve", "[CG-19]") {
  with_group(2, [](const place_group& group) {
    host_csr<double> A = neumann_grid<double>(16);
    diagonal_entry(A, 0) += 1e-9;
    const cg_result result = solve_once(group, A, nearly_balanced<double>(A.rows, 1e-7)).result;
    CHECK(result.converged());
    double least = 1;
    double rise = 1;
    for (const double residual : result.history) {
      least = std::min(least, residual);
      rise = std::max(rise, residual / least);
    }
    CHECK(rise > 1000);
  });
}

TEST_CASE("a negative definite system is solved as its negative is", "[CG-20]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> A = generate_matrix<double>("gen:fem3:3");
    const std::vector<double> b = random_values<double>(A.rows, 1);
    for (const cg_options<double>& options : each_preconditioner<double>()) {
      const solution<double> positive = solve_once(group, A, b, options);
      const solution<double> negative = solve_once(group, times(A, -1.0), b, options);
      CHECK(negative.result.converged());
      CHECK(negative.result == positive.result);
      CHECK(negative.x == model::each_times(positive.x, std::vector(A.rows, -1.0)));
    }
  });
}

TEST_CASE("an equation 0 = 0 leaves its x at the guess", "[CG-20]") {
  with_group(3, [](const place_group& group) {
    // The second row is empty, and the last holds a zero.
    const host_csr<double> A{4, 4, {0, 2, 2, 4, 5}, {0, 2, 0, 2, 3}, {2, -1, -1, 2, 0}};
    for (const double sign : {1.0, -1.0}) {
      for (const cg_options<double>& options : each_preconditioner<double>()) {
        const auto found =
            solve_once(group, times(A, sign), {sign, 0, sign, 0}, options, {0, 7, 0, 8});
        CHECK(found.result.converged());
        CHECK(found.x == std::vector<double>{1, 7, 1, 8});
      }
    }
    // A row whose entries cancel is not a zero row.
    const host_csr<double> hollow{3, 3, {0, 2, 4, 6}, {0, 1, 0, 2, 1, 2}, {2, 1, 1, -1, -1, 2}};
    CHECK(solve_once(group, hollow, {1, 0, 1}).result.reason == stop_reason::zero_diagonal);
  });
}

template <sparse_value T>
void check_far_guesses(const place_group& group) {
  const host_csr<T> A = generate_matrix<T>("gen:poisson5:7");
  const std::vector<T> b = random_values<T>(A.rows, 1);
  const solution<T> from_zero = solve_once(group, A, b);
  for (const T far : {T{1e10}, T{1e30F}, std::numeric_limits<T>::max()}) {
    const solution<T> found = solve_once(group, A, b, {}, std::vector(A.rows, far));
    CHECK(found.result.converged());
    CHECK(found.x == from_zero.x);
  }
}

TEST_CASE("a guess far worse than zero is dropped", "[CG-21]") {
  with_group(2, [](const place_group& group) {
    check_far_guesses<double>(group);
    check_far_guesses<float>(group);
    const host_csr<double> singular = neumann_grid<double>(8);
    const std::vector<double> b = model::spmv(singular, random_values<double>(singular.rows, 1));
    for (const double far : {1e12, 1e20}) {
      const auto found = solve_once(group, singular, b, {}, std::vector(singular.rows, far));
      CHECK(found.result.converged());
      CHECK(found.x == solve_once(group, singular, b).x);
    }
  });
}

TEST_CASE("the units of the matrix change nothing", "[CG-7]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> A = generate_matrix<double>("gen:poisson5:6");
    const std::vector<double> b = random_values<double>(A.rows, 1);
    for (const auto kind : {preconditioner_kind::jacobi, preconditioner_kind::none}) {
      const solution<double> expected = solve_once(group, A, b, {.preconditioner = kind});
      for (const double unit : {0x1p-900, 0x1p900}) {
        const solution<double> found =
            solve_once(group, times(A, unit), b, {.preconditioner = kind});
        CHECK(found.result == expected.result);
        CHECK(model::each_times(found.x, std::vector(A.rows, unit)) == expected.x);
      }
    }
  });
}

}  // namespace
}  // namespace sharded::test
