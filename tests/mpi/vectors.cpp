#include "spec/model/random.hpp"
#include "spec/model/reductions.hpp"
#include "spec/model/rows.hpp"
#include "tests/mpi/wiretap.hpp"
#include "tests/mpi/world.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sharded::test {
namespace {

TEST_CASE("a distributed vector is scattered and gathered from any root", "[MPI-10]") {
  run_trials(9, [](trial& on) {
    const std::vector<double> whole = random_values<double>(on.draw(0, 3000), on.random());
    const std::vector<std::size_t> starts = on.draw_starts(whole.size());
    const std::vector<double> own = own_part(whole, starts);
    const std::size_t root = on.draw(0, world_size() - 1);
    const std::vector<double> on_root = world_rank() == root ? whole : std::vector<double>();
    const auto model = distributed_vector<int>::allocate(on.group, on.comm, own.size());
    auto vector = distributed_vector<double>::allocate_like(model);
    CHECK(vector.size() == whole.size());
    CHECK(vector.global_offset() == starts[world_rank()]);
    vector.scatter_from_host(on_root, static_cast<int>(root));
    CHECK(same_bits(vector.local().to_host(), own));
    CHECK(same_bits(vector.gather_to_host(static_cast<int>(root)), on_root));
  });
}

TEST_CASE("misuse of a distributed vector is refused on every rank", "[MPI-10][MPI-17][MPI-18]") {
  run_trials(1, [](trial& on) {
    const int last = on.comm.size() - 1;
    auto vector = distributed_vector<float>::allocate(on.group, on.comm, 2);
    check_all_throw(world_size() - 1, error_code::invalid_argument, {"host range 1"},
                    [&] { vector.scatter_from_host(std::vector<float>(1), last); });
    check_all_throw(0, error_code::invalid_argument, {"root is -1"},
                    [&] { static_cast<void>(vector.gather_to_host(-1)); });
    check_all_throw(world_size() - 1, error_code::too_large, {}, [&] {
      static_cast<void>(distributed_vector<float>::allocate(
          on.group, on.comm, is_last_rank() ? std::size_t{1} << 63U : 1));
    });
    const auto longer =
        distributed_vector<float>::allocate(on.group, on.comm, is_last_rank() ? 3 : 2);
    check_refused({"dot", "holds 3"}, [&] { static_cast<void>(dot(on.group, vector, longer)); });

    const distributed_vector<float> moved = std::move(vector);
    CHECK(moved.size() == 2 * world_size());
    // NOLINTBEGIN(bugprone-use-after-move, *.Move)
    CHECK(vector.size() == 0);
    check_refused({"moved from"}, [&] { static_cast<void>(vector.local()); });
    // NOLINTEND(bugprone-use-after-move, *.Move)
  });
}

template <sparse_value T>
void check_reductions(trial& on, const std::vector<T>& a, const std::vector<T>& b) {
  const std::vector<std::size_t> starts = on.draw_starts(a.size());
  const distributed_vector<T> x = spread(on, a, starts);
  const distributed_vector<T> y = spread(on, b, starts);
  const std::vector<T> found{sum(on.group, x), dot(on.group, x, y), norm2(on.group, x),
                             sharded::min(on.group, x), sharded::max(on.group, x)};
  CHECK(same_bits(
      found, {model::sum(a), model::dot(a, b), model::norm2(a), model::min(a), model::max(a)}));
  CHECK(same_bits<T>({sum(on.group, x.local())}, {model::sum(own_part(a, starts))}));
}

TEST_CASE("norms over processes neither overflow nor underflow", "[MPI-11]") {
  run_trials(3, [](trial& on) {
    for (const int exponent : {-1060, -500, 509, 1000}) {
      std::vector<double> a = random_values<double>(5000, 1);
      std::ranges::transform(a, a.begin(), [=](double v) { return std::ldexp(v, exponent); });
      const double norm = norm2(on.group, spread(on, a, on.draw_starts(a.size())));
      CHECK(norm == model::norm2(a));
      CHECK(std::abs(std::ldexp(norm, -exponent) - std::sqrt(5000.0 / 3)) < 1);
    }
  });
}

TEST_CASE("reductions over processes have the bits of one", "[MPI-11]") {
  run_trials(12, [](trial& on) {
    const std::size_t size = on.draw(0, on.index % 3 == 1 ? 10 : 60'000);
    check_reductions(on, random_values<float>(size, 1), random_values<float>(size, 2));
    check_reductions(on, random_values<double>(size, 3), random_values<double>(size, 4));
    check_reductions(on, std::vector(5, -0.0), std::vector(5, 1.0));
    check_reductions<double>(on, {}, {});
  });
  const std::vector<float> control = random_values<float>(60'000, 1);
  CHECK(model::sum(control) != model::sum(std::vector(control.rbegin(), control.rend())));
}

TEST_CASE("a rank sends few partial results of a long sum", "[MPI-11]") {
  run_trials(1, [](trial& on) {
    const std::vector<float> whole = random_values<float>(world_size() * 1'000'003, 1);
    const distributed_vector<float> x = spread(on, whole, even_starts(whole.size()));
    const wiretap tap;
    CHECK(sum(on.group, x) == model::sum(whole));
    constexpr std::size_t levels = 20;
    CHECK(tap.bytes_to.size() == world_size() - 1);
    CHECK(tap.longest_message <= 2 * levels * sizeof(detail::subtree_value<float>));
  });
}

TEST_CASE("random numbers over processes are those of one, and segments are refused",
          "[RAND-7][MPI-24]") {
  run_trials(3, [](trial& on) {
    const std::size_t size = on.draw(1, 500);
    const std::vector<std::size_t> starts = on.draw_starts(size);
    distributed_vector<double> x = spread(on, std::vector<double>(size), starts);
    generate_uniform(on.group, x, 5);
    CHECK(x.local().to_host() == own_part(model::uniform_reals(size, 5, 0.0, 1.0), starts));
    generate_normal(on.group, x, 5);
    CHECK(x.local().to_host() == own_part(model::normal(size, 5, 0.0, 1.0), starts));
    const auto offsets = sharded_array<int>::allocate(on.group, 2);
    auto out = sharded_array<double>::allocate(on.group, 1);
    check_refused({"segmented_sum", "spread over processes"},
                  [&] { segmented_sum(on.group, x, offsets, out); });
  });
}

TEST_CASE("row blocks are dealt out and transposed", "[MPI-12]") {
  run_trials(9, [](trial& on) {
    const std::size_t cols = on.draw(1, 200);
    const auto whole =
        matrix_with_rows<double>(std::vector(on.draw(0, 200), on.draw(0, 9)), cols, on.random());
    const auto inner = [](const std::vector<std::size_t>& starts) {
      return std::vector(starts.begin() + 1, starts.end() - 1);
    };
    const std::vector<std::size_t> starts = on.draw_starts(whole.rows);
    const auto root = static_cast<int>(on.draw(0, world_size() - 1));
    const host_csr<double> given = on.comm.rank() == root ? whole : host_csr<double>();
    const row_block<double> own = scatter_rows(on.comm, given, inner(starts), root);
    CHECK(own == own_rows(whole, starts));
    const row_block<double> balanced = scatter_rows(on.comm, given, {}, root);
    CHECK(balanced.nnz() <= (whole.nnz() / world_size()) + 10);

    const host_csr<double> mirror = model::transpose(whole);
    const std::vector<std::size_t> by_column = on.draw_starts(cols);
    CHECK(transpose(on.comm, own, inner(by_column)) == own_rows(mirror, by_column));
    CHECK(transpose(on.comm, balanced) == own_rows(mirror, even_starts(cols)));
  });
}

TEST_CASE("bad boundaries or a bad matrix on the root are refused on every rank", "[MPI-17]") {
  run_trials(1, [](trial& on) {
    host_csr<float> whole = matrix_with_rows<float>({1, 1, 1}, 3, 1);
    const row_block<float> own = scatter_rows(on.comm, whole);
    const std::vector<std::size_t> too_many(world_size(), 1);
    check_all_throw(0, error_code::invalid_argument, {"processes need"},
                    [&] { static_cast<void>(scatter_rows(on.comm, whole, too_many)); });
    check_all_throw(0, error_code::invalid_argument, {"processes need"},
                    [&] { static_cast<void>(transpose(on.comm, own, too_many)); });
    if (world_size() > 1) {
      const std::vector<std::size_t> differing(world_size() - 1, world_rank() == 0 ? 1 : 2);
      check_all_throw(0, error_code::invalid_argument, {"boundaries"},
                      [&] { static_cast<void>(transpose(on.comm, own, differing)); });
    }
    whole.colinds[1] = 3;
    check_all_throw(0, error_code::invalid_argument, {"colinds[1]"},
                    [&] { static_cast<void>(scatter_rows(on.comm, whole)); });
  });
}

}  // namespace
}  // namespace sharded::test
