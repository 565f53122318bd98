#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/sums_then.hpp>
#include <sharded/places/graph.hpp>

#include "spec/model/reductions.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

#include <array>
#include <vector>

namespace sharded::test {
namespace {

struct double_it {
  SHARDED_FN std::array<double, 2> operator()(double& value) const {
    value *= 2;
    return {value, value * value};
  }
};

struct count_down {
  SHARDED_FN void operator()(const std::array<double, 2>& sums, int& left, bool& stop,
                             std::array<double, 2>& kept) const {
    kept = sums;
    stop = --left == 0;
  }
};

/// Each step doubles `a` in a reduction that counts down, and then `b` and `c` unless that stopped.
struct stopping_loop {
  stopping_loop(const place_group& places, const std::vector<double>& values)
      : group(&places),
        a(draw_array(places, values)),
        b(draw_array(places, values)),
        c(places, 1),
        left(places),
        kept(draw_array(places, std::vector<std::array<double, 2>>(3))),
        stop(places) {}

  void step() {
    transform_sums_then(*group, zip(updates(a)).unless(stop), double_it{},
                        zip(updates(left), writes(stop), writes(kept.slice(1, 2))), count_down{});
    for_each(*group, zip(updates(b)).unless(stop), double_it{}, blocking::no);
    evaluate(*group, zip(updates(c)).unless(stop), double_it{});
  }

  const place_group* group;
  sharded_array<double> a;
  sharded_array<double> b;
  device_scalar<double> c;
  device_scalar<int> left;
  sharded_array<std::array<double, 2>> kept;
  stop_flag stop;
};

void loop_stops_in_time(const place_group& group) {
  const std::vector<double> values =
      random_values<double>(draw(0, 1) == 0 ? draw(0, 9) : draw(0, 20000), draw_seed());
  const auto times = [&](double factor) {
    std::vector<double> scaled = values;
    for (double& value : scaled) {
      value *= factor;
    }
    return scaled;
  };
  stopping_loop loop(group, values);
  PROPERTY_ASSERT(!loop.stop.is_raised());
  loop.stop.raise();
  loop.left.set(-1);
  loop.step();
  PROPERTY_ASSERT(loop.stop.is_raised() && loop.left.get() == -1);

  const std::size_t steps = draw(1, 4);
  loop.left.set(static_cast<int>(steps));
  loop.stop.lower();
  const graph twice = capture(group, [&] {
    loop.step();
    loop.step();
  });
  loop.step();
  twice.launch();
  twice.launch();
  loop.step();

  const auto factor = static_cast<double>(1U << steps);
  const std::vector<double> last = times(factor);
  PROPERTY_ASSERT(loop.stop.is_raised() && loop.left.get() == 0);
  PROPERTY_ASSERT(loop.a.to_host() == last);
  PROPERTY_ASSERT(loop.b.to_host() == times(factor / 2) && loop.c.get() == factor / 2);
  const std::array<double, 2> sums{model::sum(last), model::dot(last, last)};
  PROPERTY_ASSERT(loop.kept.to_host() == std::vector<std::array<double, 2>>{{}, sums, {}});
}

TEST_CASE("a raised flag freezes a loop", "[STOP-1][STOP-2]") {
  check_on_groups(loop_stops_in_time, 25);
}

struct keep_sum {
  SHARDED_FN void operator()(const std::array<double, 2>& sums, double& kept) const {
    kept = sums[0];
  }
  SHARDED_FN void operator()(const std::array<double, 2>& /*sums*/,
                             const double& /*unused*/) const {}
};

TEST_CASE("a scalar step refuses what it cannot take", "[STOP-2][STOP-3]") {
  with_group(2, [](const place_group& group) {
    sharded_array<double> a = upload<double>(group, {1, 2, 3});
    sharded_array<double> out = upload<double>(group, {0, 0});
    const stop_flag foreign(place_group::simulated(1));
    const auto run = [&](const auto& operands, const auto& scalars) {
      transform_sums_then(group, operands, double_it{}, scalars, keep_sum{});
    };
    check_refused({"stop flag", "group"},
                  [&] { run(zip(updates(a)).unless(foreign), zip(writes(out.slice(0, 1)))); });
    check_refused({"group"},
                  [&] { for_each(group, zip(updates(a)).unless(foreign), double_it{}); });
    check_refused({"2 elements"}, [&] { run(zip(updates(a)), zip(writes(out.slice(0, 2)))); });
    check_refused({"no scalar is written"},
                  [&] { run(zip(updates(a)), zip(reads(out.slice(0, 1)))); });
    run(zip(updates(a)), zip(writes(out.slice(0, 1))));
    CHECK(out.to_host() == std::vector<double>{12, 0});
  });
}

}  // namespace
}  // namespace sharded::test
