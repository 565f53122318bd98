#include <sharded/algorithm/fill.hpp>
#include <sharded/places/launch.hpp>

#include "tests/sim/check_hazard.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/rig.hpp"

#include <algorithm>
#include <iterator>

namespace sharded::test {
namespace {

using sim::hazard_kind;
using word_array = sharded_array<word>;

// Its first shard holds everything, and is still being filled.
word_array busy_array(const place_group& group, backing kind) {
  word_array made = kind == backing::separate ? word_array::allocate(group, {8, 0})
                                              : word_array::allocate_contiguous(group, {8, 0});
  fill(group, made, 1, blocking::no);
  return made;
}

void peek(const stream& on, const word* data) {
  launch(on, "peek", 1, [](std::size_t) {}, reads(data, 1));
}

TEST_CASE("a busy array's memory is freed where the program frees it", "[SIM-33]") {
  for (const backing kind : {backing::separate, backing::contiguous}) {
    const place_group group = place_group::simulated(2);
    word_array data = busy_array(group, kind);
    const word* first = nullptr;
    const auto use = [&] { peek(group.stream(0), first); };
    first = data.shard(0).data;
    CHECK_NOTHROW(use());
    data.repartition(group, {4, 4});
    check_hazard(hazard_kind::use_after_free, {}, use);
    data = busy_array(group, kind);
    first = data.shard(0).data;
    data = {};
    check_hazard(hazard_kind::use_after_free, {}, use);
    CHECK_NOTHROW(group.check());
  }
}

TEST_CASE("a destructor that races a use is named, with a fix that works", "[SIM-33][SIM-35]") {
  for (const backing kind : {backing::separate, backing::contiguous}) {
    const place_group group = place_group::simulated(2);
    const stream own = group.make_stream(0);
    const auto used_on_own = [&] {
      word_array data = busy_array(group, kind);
      data.join_into(own);
      peek(own, data.shard(0).data);
      return data;
    };
    static_cast<void>(used_on_own());
    const std::string report = check_hazard(
        hazard_kind::free_during_use,
        {R"(nothing makes "container destruction" wait for "peek")", "fork_from(earlier)"},
        [&] { group.check(); });
    // No location follows the row of the free.
    CHECK(report.find('\n', report.find("  free  ")) == report.find("\n  memory"));
    used_on_own().fork_from(own);
    CHECK_NOTHROW(group.check());
  }
}

TEST_CASE("the library's polls hide no race, and a group's sync covers them", "[SIM-34][SIM-35]") {
  const place_group group = place_group::simulated(2);
  word_array data = busy_array(group, backing::separate);
  const stream own = group.make_stream(0);
  static_cast<void>(busy_array(group, backing::contiguous));
  for (int polls = 0; polls < 8; ++polls) {
    static_cast<void>(word_array::allocate(group, 2, {.color = 1}));
  }
  REQUIRE(group.memory_usage(0).bytes == 8 * sizeof(word));
  check_hazard(hazard_kind::read_after_write, {}, [&] { peek(own, data.shard(0).data); });

  // Enough streams follow this one for the group to find it idle, and forget it.
  group.sync();
  peek(group.make_stream(0), data.shard(0).data);
  std::vector<stream> later;
  std::generate_n(std::back_inserter(later), 64, [&group] { return group.make_stream(0); });
  const auto overwrite = [&] { launch(own, "set", 1, [](std::size_t) {}, writes(data.shard(0))); };
  check_hazard(hazard_kind::write_after_read, {"user stream 1", "user stream 2"}, overwrite);
  group.sync();
  CHECK_NOTHROW(overwrite());
  group.check();
}

}  // namespace
}  // namespace sharded::test
