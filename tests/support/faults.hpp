#pragma once

#include <sharded/places/place_group.hpp>

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace sharded::test {

/// Runs the operation under test, and runs it again if an injected fault makes it throw. An
/// operation that reads what it writes must therefore set its input itself.
using attempt = std::function<void(const std::function<void()>& operation)>;

/// Makes operands on the group, passes one operation to `attempt`, and returns whether the result
/// is right. It must let exceptions out, so keep calls on the group out of `CHECK`.
using scenario = std::function<bool(place_group& group, const attempt& attempt)>;

/// What the operation does when nothing fails.
struct fault_sites {
  std::size_t allocations = 0;
  std::size_t submits = 0;
  std::size_t waits = 0;
  std::size_t needed_waits = 0;  ///< Those whose loss is a hazard.
};

/// Plays the scenario on a fresh simulated group of three places, once with no fault and once for
/// each allocation, submit and wait of its operation. A failed allocation or submit must throw,
/// leak nothing and let the retry succeed; but while a destroyed contiguous container still holds
/// memory, the library must get over the allocation by itself. A dropped wait must be reported if
/// and only if the oracle says that it was needed.
///
///     check_faults([](place_group& group, const attempt& attempt) {
///       auto a = sharded_array<int>::allocate(group, 10);
///       attempt([&] { fill(group, a, 7); });
///       return a.to_host() == std::vector(10, 7);
///     });
fault_sites check_faults(const scenario& play);

/// The same, but it lists what is wrong instead of failing the test.
fault_sites try_faults(const scenario& play, std::vector<std::string>& problems);

}  // namespace sharded::test
