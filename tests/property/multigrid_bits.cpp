#include <sharded/sparse.hpp>

#include "amg/cycle.hpp"
#include "tests/property/multigrid_support.hpp"
#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/matrices.hpp"

#include <bit>
#include <limits>
#include <tuple>

namespace sharded::test::multigrid {
namespace {

bool has_levels_of(const amg<double>& M, const by_model::hierarchy& expected) {
  const auto is_stored = [&](const host_csr<double>& found, const by_model::rows& exact) {
    auto wanted = model::compressed<host_csr<double>>(exact, found.cols);
    for (double& value : wanted.values) {
      value = expected.fits_float ? static_cast<double>(static_cast<float>(value)) : value;
    }
    return found == wanted;
  };
  bool same = M.summary().levels.size() == expected.levels.size() &&
              to_string(M.summary().end) == expected.end &&
              M.summary().has_float_levels == expected.fits_float;
  for (std::size_t l = 0; same && l < expected.levels.size(); ++l) {
    same = is_stored(M.level_matrix(l), expected.levels[l].a) &&
           (l == expected.steps.size() || is_stored(M.prolongator(l), expected.steps[l].p));
  }
  return same;
}

TEST_CASE("the hierarchy and the cycle have the model's bits", "[AMG-1]") {
  std::size_t cases = 0;
  check_on_groups(
      [&](const place_group& group) {
        const auto [host, block, modes] = problem_of_kind(cases++ % kinds, draw(15, 42));
        const by_model::hierarchy expected =
            by_model::build(host, block, by_rows(modes, host.rows));
        const sharded_csr<double> A(group, host, draw_csr_options(group, host.rows));
        amg_options<double> options{.block_size = block};
        if (!modes.empty()) {
          options.near_null_space = draw_array(group, modes);
        }
        const amg<double> M(group, A, options);
        PROPERTY_ASSERT(expected.levels.size() > 1 && has_levels_of(M, expected));
        const doubles r = random_values<double>(host.rows, draw_seed());
        sharded_array<double> z = draw_array<double>(group, host.rows);
        M.apply(group, draw_array(group, r), z);
        PROPERTY_ASSERT(z.to_host() == by_model::cycle(expected, r));
      },
      2 * kinds);
}

TEST_CASE("a matrix of floats with unsorted rows has the model's cycle", "[AMG-1]") {
  with_group(3, [](const place_group& group) {
    host_csr<float> host = generate_matrix<float>("gen:poisson7:8");
    std::swap(host.colinds[0], host.colinds[1]);
    std::swap(host.values[0], host.values[1]);
    const std::vector<float> modes(host.rows, 3);
    const amg<float> M(group, sharded_csr<float>(group, host), {.near_null_space = modes});
    const std::vector<float> r = random_values<float>(host.rows, 1);
    CHECK(cycled(group, M, r) ==
          by_model::cycle(by_model::build(host, 1, by_model::dense(host.rows, {3})), r));
  });
}

TEST_CASE("coarse levels that stay spread have the same bits", "[AMG-1]") {
  namespace inner = detail::multigrid;
  with_group(3, [](const place_group& group) {
    for (const std::size_t kind : {1U, 4U}) {
      const auto [host, block, modes] = problem_of_kind(kind, 42);
      const sharded_csr<double> A(group, host, {.boundaries = {301, 301}});
      const detail::setup_call call{group, {.label = "amg"}};
      const detail::index_map rows(host.rows);
      const detail::local_matrix whole{detail::internals::state(A).share(), rows, rows};
      inner::hierarchy_values values =
          inner::hierarchy(inner::pattern_of(whole), {block, block, {}}, 0)
              .compute(call, whole.share());
      CHECK((values.matrices.size() > 2 && values.matrices.back().entries.shard(2).rows != 0));
      const doubles r = random_values<double>(host.rows, 1);
      sharded_array<double> z = A.make_vector();
      inner::make_cycle(call, std::move(values))->apply(group, upload(group, r), z);
      CHECK(z.to_host() == by_model::cycle(by_model::build(host, block), r));
    }
  });
}

TEST_CASE("a solve with multigrid gives its recorded digest", "[AMG-1]") {
  for (const std::size_t places : {1U, 8U}) {
    with_group(places, [](const place_group& group) {
      const solution<double> found =
          solved_with_amg(group, generate_matrix<double>("gen:poisson7:16"));
      std::uint64_t digest = 0;
      for (const double value : found.x) {
        digest = (digest * 1'000'003) ^ std::bit_cast<std::uint64_t>(value);
      }
      CHECK(found.result.iterations == 7);
      CHECK(digest == 0x89e7aeaa55b6ed16);
    });
  }
}

/// The greatest difference of two entries.
double distance(const by_model::rows& a, const by_model::rows& b) {
  double greatest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (const auto& [j, value] : a[i]) {
      greatest = std::max(greatest, std::abs(value - by_model::entry(b, i, j)));
    }
  }
  return by_model::nonzeros(a) == by_model::nonzeros(b) ? greatest : 1;
}

TEST_CASE("each coarse matrix is R A P", "[AMG-2]") {
  with_group(2, [](const place_group& group) {
    const amg<double> M(group, sharded_csr<double>(group, patchy_grid(42, 100)));
    CHECK(M.summary().levels.size() > 2);
    for (std::size_t l = 1; l < M.summary().levels.size(); ++l) {
      const std::size_t n = M.summary().levels[l].rows;
      const by_model::rows P = by_model::opened(M.prolongator(l - 1));
      const by_model::rows ap = by_model::product(by_model::opened(M.level_matrix(l - 1)), P, n);
      CHECK(distance(by_model::product(by_model::transposed(P, n), ap, n),
                     by_model::opened(M.level_matrix(l))) < 1e-4);
    }
  });
}

// The library has the model's bits, so what holds of the model's steps holds of its own.
TEST_CASE("the tentative prolongator reproduces the modes", "[AMG-2]") {
  for (std::size_t kind = 0; kind < kinds; ++kind) {
    CAPTURE(kind);
    const auto [host, block, modes] = problem_of_kind(kind, 20);
    const by_model::hierarchy built = by_model::build(host, block, by_rows(modes, host.rows));
    const by_model::tentative& first = built.steps.at(0).before_smoothing;
    double greatest = 0;
    std::size_t left_out = 0;
    for (std::size_t i = 0; i < host.rows; ++i) {
      const doubles& wanted = built.levels[0].modes[i];
      left_out += first.t[i].empty() ? 1U : 0U;
      for (std::size_t m = 0; m < wanted.size() && !first.t[i].empty(); ++m) {
        double found = 0;
        for (const auto& [column, value] : first.t[i]) {
          found += value * first.coarse_modes[column][m];
        }
        greatest =
            std::max(greatest, by_model::over(std::abs(found - wanted[m]), model::norm2(wanted)));
      }
    }
    CHECK(greatest < 1e-12);
    CHECK(left_out <= 1);
  }
}

TEST_CASE("the cycle is symmetric, definite and free of units", "[AMG-3]") {
  with_group(2, [](const place_group& group) {
    for (const std::size_t kind : {0U, 5U, 7U}) {
      CAPTURE(kind);
      const host_csr<double> host = problem_of_kind(kind, 42).matrix;
      const amg<double> M(group, sharded_csr<double>(group, host));
      doubles u = random_values<double>(host.rows, 1);
      const doubles v = random_values<double>(host.rows, 2);
      const doubles of_v = cycled(group, M, v);
      const double sizes = model::dot(u, cycled(group, M, u)) * model::dot(v, of_v);
      CHECK(std::abs(model::dot(u, of_v) - model::dot(v, cycled(group, M, u))) <
            1e-4 * std::sqrt(sizes));
      const doubles tiny(host.rows, 0x1p-700);
      CHECK(cycled(group, M, model::each_times(v, tiny)) == model::each_times(of_v, tiny));
      // The power method on I - M A would find any error that the cycle makes grow.
      double before = std::numeric_limits<double>::infinity();
      for (int step = 0; step < 12; ++step) {
        const doubles r = model::spmv(host, u);
        const doubles z = cycled(group, M, r);
        CHECK((model::dot(r, z) > 0 && model::dot(u, r) < before));
        before = model::dot(u, r);
        u = model::plus_multiple(u, -1.0, z);
      }
    }
  });
}

TEST_CASE("a refresh keeps the structure, and the graphs that it can", "[AMG-8]") {
  with_group(3, [](const place_group& group) {
    const host_csr<double> first = patchy_grid(24, 2);
    const by_model::hierarchy built = by_model::build(first);
    sharded_csr<double> A(group, first);
    amg<double> M(group, A);
    const doubles host_r = random_values<double>(first.rows, 1);
    const sharded_array<double> r = upload(group, host_r);
    sharded_array<double> z = A.make_vector();
    const graph cycle = capture(group, [&] { M.apply(group, r, z); });

    const host_csr<double> second = patchy_grid(24, 1000);
    A.set_values(second.values);
    M.refresh(group, A);
    const by_model::hierarchy refreshed = by_model::build(second, 1, {}, &built);
    CHECK((has_levels_of(M, refreshed) && !has_levels_of(M, by_model::build(second))));
    cycle.launch();
    CHECK(z.to_host() == by_model::cycle(refreshed, host_r));

    const host_csr<double> third = flow_grid(24, 3);
    M.refresh(group, sharded_csr<double>(group, third, {.boundaries = {0, 500}}));
    CHECK(cycle.is_stale());
    CHECK(cycled(group, M, host_r) ==
          by_model::cycle(by_model::build(third, 1, {}, &built), host_r));
  });
}

TEST_CASE("multigrid refuses what it cannot take", "[AMG-9]") {
  with_group(2, [](const place_group& group) {
    const host_csr<double> host = grid(16);
    const sharded_csr<double> A(group, host);
    const auto check = [&](std::string_view words, const host_csr<double>& matrix,
                           const amg_options<double>& options) {
      check_refused({"amg", words}, [&] {
        std::ignore = amg<double>(group, sharded_csr<double>(group, matrix), options);
      });
    };
    host_csr<double> broken = host;
    broken.values[7] = std::numeric_limits<double>::quiet_NaN();
    check("NaN", broken, {});
    check("square", {1, 2, {0, 1}, {0}, {1}}, {});
    for (const std::size_t block : {0U, 3U, 32U}) {
      check("block size", host, {.block_size = block});
    }
    for (const std::size_t count : {0U, 255U, 17U * 256}) {
      check("near-null space has", host, {.near_null_space = doubles(count, 1)});
    }
    check("near-null space holds", host, {.near_null_space = doubles(256, broken.values[7])});
    check_refused({"dimensions"}, [] { std::ignore = rigid_body_modes(doubles(7), 3); });

    amg<double> M(group, A);
    const doubles r = random_values<double>(host.rows, 1);
    const doubles before = cycled(group, M, r);
    host_csr<double> moved = host;
    ++moved.colinds[2];
    check_refused({"another sparsity pattern"},
                  [&] { M.refresh(group, sharded_csr<double>(group, moved)); });
    check_refused({"NaN"}, [&] { M.refresh(group, sharded_csr<double>(group, broken)); });
    check_refused({"225 rows"}, [&] { M.refresh(group, sharded_csr<double>(group, grid(15))); });
    check_refused({"3 elements"}, [&] { std::ignore = cycled(group, M, doubles(3)); });
    check_refused({"level 1"}, [&] { std::ignore = M.prolongator(1); });
    CHECK(cycled(group, M, r) == before);

    sharded_array<double> x = A.make_vector();
    const sharded_array<double> b = upload(group, r);
    check_refused({"choose amg as the preconditioner"},
                  [&] { std::ignore = cg(group, A, b, x, {.multigrid = {.block_size = 2}}); });
    check_refused({"function"}, [&] {
      std::ignore = cg(group, M, b, x, {.preconditioner = preconditioner_kind::amg});
    });
  });
}

}  // namespace
}  // namespace sharded::test::multigrid
