#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <future>
#include <type_traits>
#include <vector>

namespace sharded::bench {

/// Calls `visit(source, future)` for each source in order, where the future holds `make(source)`.
/// Making a matrix takes far longer than timing it, so the next few are made meanwhile.
template <
    class Source, std::invocable<const Source&> Make,
    std::invocable<const Source&, std::future<std::invoke_result_t<Make, const Source&>>> Visit>
void for_each_made_ahead(const std::vector<Source>& sources, const Make& make, const Visit& visit) {
  constexpr std::size_t made_ahead = 6;
  std::vector<std::future<std::invoke_result_t<Make, const Source&>>> futures;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    while (futures.size() < std::min(sources.size(), i + 1 + made_ahead)) {
      futures.push_back(std::async(std::launch::async, make, sources[futures.size()]));
    }
    visit(sources[i], std::move(futures[i]));
  }
}

}  // namespace sharded::bench
