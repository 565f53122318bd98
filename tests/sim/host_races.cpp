#include <sharded/array.hpp>
#include <sharded/places.hpp>

#include "tests/sim/check_hazard.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace sharded::test::host_races {
namespace {

using array = sharded_array<float>;
using floats = std::vector<float>;
using sim::hazard_kind;

std::string at_line(std::uint_least32_t line) {
  return "host_races.cpp:" + std::to_string(line);
}

/// The test returns a report, which must be the same under every schedule.
void check_on_every_seed(const std::function<std::string(const place_group&)>& test) {
  std::set<std::string> reports;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const place_group group = place_group::simulated(sim::options{.seed = seed});
    reports.insert(test(group));
    CHECK_NOTHROW(group.check());
  }
  CHECK(reports.size() == 1);
}

/// Lets most pending work run, and orders none of it.
void wait_for_other_work(const place_group& group) {
  const stream other = group.make_stream(0);
  for (int i = 0; i < 8; ++i) {
    launch(other, "other", 1, [](std::size_t) {});
  }
  other.sync();
}

/// Whether a read of the value would be stopped, or would give NaN.
bool is_implausible(const float& value) {
#if defined(__SANITIZE_ADDRESS__)
  return __asan_address_is_poisoned(&value) == 1;
#else
  return std::isnan(value);
#endif
}

/// An update that AddressSanitizer does not stop. It would leave a quiet NaN as it is.
template <class T>
[[gnu::no_sanitize_address, gnu::noinline]] void add_one(T* target) {
  *target += 1;
}

TEST_CASE("a source that is refilled before its upload has ended is reported", "[SIM-40]") {
  for (const bool uploads_again : {false, true}) {
    check_on_every_seed([uploads_again](const place_group& group) {
      array first = array::allocate(group, 8);
      array second = array::allocate(group, 8);
      floats staging(8, 1);
      const auto line = std::source_location::current().line() + 1;
      first.copy_from_host(staging, blocking::no);
      wait_for_other_work(group);
      std::ranges::fill(staging, 2.0F);
      return check_hazard(hazard_kind::write_after_read,
                          {"source of \"copy_from_host\"", at_line(line), "sync()"}, [&] {
                            if (uploads_again) {
                              second.copy_from_host(staging, blocking::no);
                            } else {
                              first.sync();
                            }
                          });
    });
  }
}

TEST_CASE("a write to the destination of a download in flight is reported", "[SIM-40]") {
  check_on_every_seed([](const place_group& group) {
    const array source = upload(group, floats(8, 1));
    floats result(8);
    source.copy_to_host(result, blocking::no);
    wait_for_other_work(group);
    add_one(&result[5]);
    const std::string report = check_hazard(
        hazard_kind::write_after_write,
        {"destination of \"copy_to_host\"", "bytes [6, 7) of the 16"}, [&] { group.sync(); });
    std::vector<double> wide(8);
    const auto wide_source = upload(group, wide);
    wide_source.copy_to_host(wide, blocking::no);
    add_one(&wide[1]);
    return report + check_hazard(hazard_kind::write_after_write, {}, [&] { group.sync(); });
  });
}

TEST_CASE("a download shows no data until the host has waited for it", "[SIM-41]") {
  check_on_every_seed([](const place_group& group) {
    array data = array::allocate(group, 8);
    floats host(8, 1);
    data.copy_from_host(host, blocking::no);
    data.copy_to_host(host, blocking::no);
    CHECK(std::ranges::all_of(host, is_implausible));
    wait_for_other_work(group);
    CHECK(std::ranges::all_of(host, is_implausible));
    data.shard(1).stream.record().sync();
    CHECK(is_implausible(host[3]));
    CHECK(host[4] == 1);
    data.sync();
    CHECK(host == floats(8, 1));
    return "";
  });
}

TEST_CASE("copies that share host memory in stream order raise no alarm", "[SIM-40][SIM-41]") {
  check_on_every_seed([](const place_group& group) {
    const array ones = upload(group, floats(8, 1));
    const array twos = upload(group, floats(8, 2));
    array first = array::allocate(group, 8);
    array second = array::allocate(group, 8);
    floats host(8, 7);
    for (int i = 0; i < 3; ++i) {
      first.copy_from_host(host, blocking::no);
    }
    CHECK(host[0] == 7);
    twos.copy_to_host(host, blocking::no);
    ones.copy_to_host(host, blocking::no);
    second.copy_from_host(host, blocking::no);
    CHECK(std::ranges::all_of(host, is_implausible));
    twos.copy_to_host(host);
    CHECK(first.to_host() == floats(8, 7));
    CHECK(second.to_host() == floats(8, 1));
    CHECK(host == floats(8, 2));
    return "";
  });
}

TEST_CASE("the end of a group delivers its downloads, unless an exception ends it", "[SIM-41]") {
  floats host(8);
  const auto download = [&host](bool throws) {
    const place_group group = place_group::simulated(2);
    upload(group, floats(8, 3)).copy_to_host(host, blocking::no);
    if (throws) {
      throw std::runtime_error("the program's own");
    }
  };
  download(false);
  CHECK(host == floats(8, 3));
  CHECK_THROWS_AS(download(true), std::runtime_error);
  CHECK(std::isnan(host[0]));
}

TEST_CASE("an exception that ends a pinned array touches no other buffer", "[SIM-41]") {
  floats host(8);
  const auto fails = [&host] {
    const place_group group = place_group::simulated(2);
    const auto unrelated = pinned_array<float>::allocate(group, 8);
    upload(group, floats(8, 3)).copy_to_host(host, blocking::no);
    throw std::runtime_error("the program's own");
  };
  CHECK_THROWS_AS(fails(), std::runtime_error);
  CHECK(std::isnan(host[0]));
}

TEST_CASE("an early use of a pinned array is reported with both lines", "[SIM-42]") {
  check_on_every_seed([](const place_group& group) {
    array data = array::allocate(group, 8);
    auto staging = pinned_array<float>::allocate(group, 8);
    std::ranges::fill(staging.write(), 1.0F);
    const auto line = std::source_location::current().line();
    data.copy_from_host(staging, blocking::no);
    const auto refill = [&] { staging[7] = 2; };
    const auto download = [&] { data.copy_to_host(staging, blocking::no); };
    const auto read = [&] { static_cast<void>(staging.read()); };

    CHECK(staging[0] == 1);
    std::string reports = check_hazard(
        hazard_kind::write_after_read,
        {"the host has not waited", at_line(line + 1), at_line(line + 2), "bytes [28, 32)"},
        refill);
    download();
    wait_for_other_work(group);
    reports += check_hazard(hazard_kind::read_after_write,
                            {at_line(line + 3), at_line(line + 4), "on the host", "sync()"}, read);
    data.shard(0).stream.sync();
    CHECK(staging.slice(0, 4).read()[3] == 1);
    reports += check_hazard(hazard_kind::write_after_write, {"pinned_array::write"},
                            [&] { static_cast<void>(staging.slice(3, 5).write()); });
    data.sync();
    refill();
    return reports;
  });
}

TEST_CASE("a pinned array is checked against kernels, and through a span that was kept",
          "[SIM-42]") {
  check_on_every_seed([](const place_group& group) {
    auto staging = pinned_array<float>::allocate(group, 4);
    const std::span<float> kept = staging.write();
    float* const mapped = staging.data();
    array data = array::allocate(group, {4, 0});
    launch(
        group.stream(0), "produce", 4, [mapped](std::size_t i) { mapped[i] = 5; },
        writes(mapped, 4));
    std::string reports = check_hazard(hazard_kind::read_after_write, {"produce"},
                                       [&] { static_cast<void>(std::as_const(staging)[1]); });
    launch(
        group.stream(0), "double", 4, [mapped](std::size_t i) { mapped[i] *= 2; },
        updates(mapped, 4));
    data.copy_from_host(staging, blocking::no);
    kept[0] = 6;
    reports += check_hazard(hazard_kind::write_after_read, {"source"}, [&] { data.sync(); });
    CHECK(data.to_host() == floats(4, 10));
    return reports;
  });
}

TEST_CASE("with checks off, the host's races are not looked for", "[SIM-13]") {
  const place_group group = place_group::simulated({.hazard_checks = sim::checks::off});
  auto staging = pinned_array<float>::allocate(group, 8);
  array data = array::allocate(group, 8);
  data.copy_from_host(staging, blocking::no);
  std::ranges::fill(staging.write(), 2.0F);
  CHECK(data.to_host() == floats(8, 2));
}

}  // namespace
}  // namespace sharded::test::host_races
