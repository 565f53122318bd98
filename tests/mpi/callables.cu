#include "tests/mpi/world.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/engine_checks.hpp"

namespace sharded::test {
namespace {

TEST_CASE("the engine tier runs over processes", "[MPI-3]") {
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

}  // namespace
}  // namespace sharded::test
