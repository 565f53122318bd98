#include <sharded/detail/core/checks.hpp>
#include <sharded/sparse/spmv.hpp>

#include "tests/property/cg_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/matrices.hpp"

#include <array>
#include <bit>
#include <cmath>

namespace sharded::test {
namespace {

/// B + Bᵀ for a random B, with a diagonal that outweighs the rest. Its first row may be long.
template <sparse_value T>
host_csr<T> draw_positive_definite(std::size_t n) {
  std::vector<std::size_t> lengths(n, draw(0, 3));
  lengths.front() = draw(0, 300);
  const host_csr<T> half = matrix_with_rows<T>(lengths, n, draw_seed());
  const host_csr<T> mirror = model::transpose(half);
  host_csr<T> whole{.rows = n, .cols = n};
  for (std::size_t row = 0; row < n; ++row) {
    T weight = T{1} / 3;
    for (const host_csr<T>* part : {&half, &mirror}) {
      const auto last = static_cast<std::size_t>(part->offsets[row + 1]);
      for (auto k = static_cast<std::size_t>(part->offsets[row]); k < last; ++k) {
        whole.colinds.push_back(part->colinds[k]);
        whole.values.push_back(part->values[k]);
        weight += std::abs(part->values[k]);
      }
    }
    whole.colinds.push_back(static_cast<std::int32_t>(row));
    whole.values.push_back(weight);
    whole.offsets.push_back(static_cast<std::int64_t>(whole.nnz()));
  }
  return whole;
}

template <sparse_value T>
void cg_matches_model(const place_group& group) {
  const std::size_t n = draw(0, 1) == 0 ? draw(1, 8) : draw(1, 150);
  const host_csr<T> host = draw_positive_definite<T>(n);
  const host_csr<T> other = draw_positive_definite<T>(n);
  const sharded_csr<T> A(group, host, draw_csr_options(group, n));
  const sharded_csr<T> M(group, other, draw_csr_options(group, n));
  const std::vector<T> b = random_values<T>(n, draw_seed());
  const std::vector<T> guess = draw(0, 1) == 0 ? std::vector<T>(n) : random_values<T>(n, 7);

  model::cg_settings<T> settings{.tolerance = std::array{1e-3, 1e-7, 0.0}.at(draw(0, 2)),
                                 .max_iterations = draw(0, 2) == 2 ? draw(0, 9) : 60,
                                 .plain_only = draw(0, 3) == 3};
  cg_options<T> options{.tolerance = settings.tolerance,
                        .max_iterations = settings.max_iterations,
                        .preconditioner = preconditioner_kind::none,
                        .block_length = draw(1, 9),
                        .norm = settings.plain_only ? residual_norm::plain : residual_norm::both};
  if (const std::size_t kind = draw(0, 2); kind == 1) {
    settings.precondition = model::jacobi(host);
    options.preconditioner = preconditioner_kind::jacobi;
  } else if (kind == 2) {
    settings.precondition = [&](const std::vector<T>& r) { return model::spmv(other, r); };
    options.preconditioner = [&M](const place_group& on, const sharded_array<T>& r,
                                  sharded_array<T>& z) { spmv(on, M, r, z); };
  }
  sharded_array<T> x = draw_array(group, guess);
  const cg_result result = cg(group, A, draw_array(group, b), x, options);
  const model::cg_outcome<T> expected = model::cg(host, b, guess, settings);
  PROPERTY_ASSERT(matches<T>({result, x.to_host()}, expected));
  PROPERTY_ASSERT(result.converged() == (expected.attained <= settings.tolerance));
}

TEST_CASE("CG has the model's bits", "[CG-1][CG-3]") {
  check_on_groups(cg_matches_model<double>, 30);
  check_on_groups(cg_matches_model<float>, 20);
}

/// The iterations, and FNV-1a over the elements of x as doubles.
template <sparse_value T>
std::string solve_digest(const place_group& group, std::string_view name,
                         preconditioner_kind kind) {
  const host_csr<T> A = generate_matrix<T>(name);
  const solution<T> found =
      solve_once(group, A, random_values<T>(A.rows, 1), {.preconditioner = kind});
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const T value : found.x) {
    hash = (hash ^ std::bit_cast<std::uint64_t>(static_cast<double>(value))) * 0x100000001B3U;
  }
  return detail::concat(found.result.iterations, ' ', std::hex, hash);
}

TEST_CASE("generated problems have their recorded digests", "[CG-2]") {
  using enum preconditioner_kind;
  with_group(3, [](const place_group& group) {
    CHECK(solve_digest<double>(group, "gen:poisson7:24", jacobi) == "93 f6254d1425e08509");
    CHECK(solve_digest<double>(group, "gen:fem3:7", jacobi) == "27 859faad723f2a2f9");
    CHECK(solve_digest<double>(group, "gen:poisson5:40", none) == "122 c8cbe01e3fd7bc43");
    CHECK(solve_digest<float>(group, "gen:poisson27:14", jacobi) == "19 7c568c9ead4b3785");
  });
}

TEST_CASE("the units of b change nothing", "[CG-7]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> A = generate_matrix<double>("gen:poisson5:6");
    const std::vector<double> b = random_values<double>(A.rows, 1);
    for (const double unit : {0x1p-900, 0x1p900}) {
      const std::vector<double> units(A.rows, unit);
      model::cg_outcome<double> expected = modelled(A, b);
      expected.x = model::each_times(expected.x, units);
      CHECK(matches(solve_once(group, A, model::each_times(b, units)), expected));
    }
  });
}

}  // namespace
}  // namespace sharded::test
