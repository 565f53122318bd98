#include <sharded/places/segment.hpp>

#include <functional>

namespace sharded::detail {

bool overlap(const region& a, const region& b) noexcept {
  const std::less<> before;
  return a.bytes != 0 && b.bytes != 0 && before(a.data, b.data + b.bytes) &&
         before(b.data, a.data + a.bytes);
}

}  // namespace sharded::detail
