#pragma once

#include <sharded/places/simulator.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <string>

namespace sharded::test {

/// Checks that `call` throws this hazard, with these phrases in its report. Returns the report.
inline std::string check_hazard(sim::hazard_kind kind,
                                std::initializer_list<std::string_view> phrases,
                                const std::function<void()>& call,
                                std::source_location where = std::source_location::current()) {
  std::string report;
  const auto noting_the_kind = [&] {
    try {
      call();
    } catch (const sim::hazard_error& hazard) {
      CHECK(to_string(hazard.kind()) == to_string(kind));
      report = hazard.what();
      throw;
    }
  };
  check_throws(error_code::hazard, phrases, noting_the_kind, where);
  return report;
}

}  // namespace sharded::test
