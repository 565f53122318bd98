#include <sharded/comm/clashes.hpp>

#include <algorithm>
#include <functional>

namespace sharded::detail {

std::optional<clash> find_clash(std::vector<rank_use> uses) {
  std::erase_if(uses, [](const rank_use& use) { return use.memory.bytes == 0; });
  std::ranges::sort(uses, {}, [](const rank_use& use) { return use.memory.data; });
  const auto end = [](const rank_use& use) { return use.memory.data + use.memory.bytes; };
  // Of the uses so far, those that reach furthest.
  rank_use used;
  rank_use written;
  for (const rank_use& use : uses) {
    if (use.mode == access_mode::write) {
      if (overlap(use.memory, used.memory)) {
        return clash{.writer = use, .other = used};
      }
      written = use;
    } else if (overlap(use.memory, written.memory)) {
      return clash{.writer = written, .other = use};
    }
    used = std::less<>()(end(used), end(use)) ? use : used;
  }
  return std::nullopt;
}

}  // namespace sharded::detail
