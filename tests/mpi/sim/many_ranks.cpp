#include <sharded/algorithm/blocks.hpp>

#include "comm/join_rounds.hpp"
#include "tests/mpi/wiretap.hpp"
#include "tests/mpi/world.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"

namespace sharded::test {
namespace {

TEST_CASE("reductions that take several rounds have the bits of one process", "[MPI-33][sim]") {
  CHECK(world_size() > detail::join_radix);
  run_trials(4, [](trial& on) {
    const std::vector<float> whole = random_values<float>(on.draw(1, on.index == 0 ? 5 : 9000), 1);
    const sharded_array<float> alone = upload(on.group, whole);
    const distributed_vector<float> x = spread(on, whole, on.draw_starts(whole.size()));
    const wiretap tap;
    CHECK(sum(on.group, x) == sum(on.group, alone));
    CHECK(tap.bytes_to.size() <= 2 * detail::join_radix);
    CHECK(norm2(on.group, x) == norm2(on.group, alone));
    CHECK(block_dots(on.group, x, x) == block_dots(on.group, alone, alone));
    CHECK(histogram_even(on.group, x, -1.0F, 1.0F, 7) ==
          histogram_even(on.group, alone, -1.0F, 1.0F, 7));
  });
}

}  // namespace
}  // namespace sharded::test
