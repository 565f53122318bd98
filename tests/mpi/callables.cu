#include "spec/model/reductions.hpp"
#include "tests/mpi/world.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/rank_algorithm_checks.hpp"

namespace sharded::test {
namespace {

TEST_CASE("the rank algorithms run over processes", "[MPI-3]") {
  run_trials(9, [](trial& on) {
    const local_ranks<mpi_communicator> ranks{
        &on.group, {on.comm}, {place_environment(on.group, on.group.stream(0))}};
    const std::vector<std::size_t> starts =
        on.draw_starts(on.draw(0, on.index % 3 == 2 ? 9 : 9000));
    std::vector<std::size_t> sizes(world_size());
    std::transform(starts.begin() + 1, starts.end(), starts.begin(), sizes.begin(), std::minus());
    const engine_trial<mpi_communicator> engine(ranks, sizes, on.random());
    CHECK(engine.reduces());
    CHECK(engine.scans());
    CHECK(engine.transforms_and_sorts());
  });
}

struct as_affine_map {
  SHARDED_FN affine_map operator()(unsigned value) const { return {value | 1U, value}; }
};

TEST_CASE("transform_reduce over processes keeps the order of its terms", "[MPI-11]") {
  run_trials(6, [](trial& on) {
    constexpr affine_map init{3, 5};
    std::vector<unsigned> values(on.draw(0, 20'000));
    affine_map expected = init;
    for (unsigned& value : values) {
      value = static_cast<unsigned>(on.random());
      expected = compose_maps()(expected, as_affine_map()(value));
    }
    const distributed_vector<unsigned> vector = spread(on, values, on.draw_starts(values.size()));
    CHECK(transform_reduce(on.group, vector, init, compose_maps(), as_affine_map()) == expected);
  });
}

struct weigh_by_index {
  SHARDED_FN std::array<double, 2> operator()(double& y, double x, std::size_t i) const {
    y = multiply_rounded(x, static_cast<double>(i));
    return {x, y};
  }
};

struct keep_difference {
  SHARDED_FN void operator()(const std::array<double, 2>& sums, double& out) const {
    out = sums[1] - sums[0];
  }
};

struct is_positive {
  SHARDED_FN bool operator()(double value) const { return value > 0; }
};

TEST_CASE("every form of reduction works over processes", "[MPI-23]") {
  run_trials(6, [](trial& on) {
    const std::vector<double> values =
        random_values<double>(on.draw(1, on.index == 1 ? 3 : 9000), on.random());
    std::vector<double> weighed = values;
    for (std::size_t i = 0; i < values.size(); ++i) {
      weighed[i] *= static_cast<double>(i);
    }
    const std::vector<std::size_t> starts = on.draw_starts(values.size());
    const distributed_vector<double> x = spread(on, values, starts);
    auto y = distributed_vector<double>::allocate_like(x);
    const std::array sums{model::sum(values), model::sum(weighed)};
    CHECK(transform_sums(on.group, zip(writes(y), reads(x), global_index), weigh_by_index()) ==
          sums);
    CHECK(y.local().to_host() == own_part(weighed, starts));

    device_scalar<double> result(on.group);
    transform_sums_then(on.group, zip(writes(y), reads(x), global_index), weigh_by_index(),
                        zip(writes(result)), keep_difference());
    CHECK(result.get() == sums[1] - sums[0]);
    dot_into(on.group, x, y, result);
    CHECK(result.get() == model::dot(values, weighed));
    max_into(on.group, x, result);
    CHECK(result.get() == model::max(values));
    reduce_into(on.group, x, 5, std::plus<>(), result);
    CHECK(result.get() == 5 + sums[0]);
    CHECK(std::cmp_equal(count_if(on.group, x, is_positive()),
                         std::ranges::count_if(values, is_positive())));
    CHECK(count(on.group, x, values.back()) == 1);
    CHECK(histogram_even(on.group, x, -0.5, 1.0, 7) == model::histogram_even(values, -0.5, 1.0, 7));
  });
}

TEST_CASE("elementwise calls number a distributed array as a whole, and others refuse it",
          "[MPI-24]") {
  run_trials(3, [](trial& on) {
    const std::vector<std::size_t> starts = on.draw_starts(on.draw(1, 500));
    std::vector<double> expected(starts.back());
    distributed_vector<double> x = spread(on, expected, starts);
    auto y = sharded_array<double>::allocate_like(x);
    sequence(on.group, x, 1, 2);
    fill(on.group, y, 10);
    axpby(on.group, 3, x, 1, y);
    copy(on.group, y, x, blocking::no);
    x.sync();
    std::ranges::generate(expected, [next = 7.0]() mutable { return next += 6; });
    CHECK(x.local().to_host() == own_part(expected, starts));
    CHECK(y.shard(0).global_offset == starts[world_rank()]);

    check_refused({"spread over processes"}, [&] { copy(on.group, x.local(), y); });
    for (const std::function<void()>& call : std::vector<std::function<void()>>{
             [&] { inclusive_sum(on.group, x); }, [&] { adjacent_difference(on.group, x, y); },
             [&] { sort(on.group, x); }, [&] { unique(on.group, y); }, [&] { copy_between(x, y); },
             [&] { static_cast<void>(x.to_host()); }, [&] { static_cast<void>(x.slice(0, 0)); },
             [&] { x.repartition(on.group, x.size()); },
             [&] { replicated_array<double>(on.group, x); }}) {
      check_refused({"spread over processes", "local()"}, call);
    }
  });
}

}  // namespace
}  // namespace sharded::test
