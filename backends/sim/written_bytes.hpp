#pragma once

#include "sim/byte_runs.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace sharded::detail::simulated {

/// Which bytes of an allocation have been written. Only a page that is partly written has a
/// bitmap, and once everything is written both calls take constant time.
class written_bytes {
 public:
  explicit written_bytes(interval whole);

  /// In both, `runs` lies within the whole.
  void add(const byte_runs& runs);
  [[nodiscard]] std::optional<address> first_missing(const byte_runs& runs) const;

 private:
  struct page {
    std::size_t missing = 0;
    std::vector<std::uint64_t> bits{};  // Empty if no byte is written, or all are.
  };

  void add_to_page(page& part, std::size_t begin, std::size_t end);

  address base_;
  std::size_t missing_;
  std::vector<page> pages_;
};

}  // namespace sharded::detail::simulated
