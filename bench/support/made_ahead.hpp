#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <future>
#include <type_traits>
#include <vector>

namespace sharded::bench {

/// Calls `visit(source, future)` for each source in order, where the future holds `make(source)`.
/// Making a matrix takes far longer than timing it, so several are made at once. None is visited
/// meanwhile: the threads that make them would slow whatever is timed on the host, such as a plan.
template <
    class Source, std::invocable<const Source&> Make,
    std::invocable<const Source&, std::future<std::invoke_result_t<Make, const Source&>>> Visit>
void for_each_made_ahead(const std::vector<Source>& sources, const Make& make, const Visit& visit) {
  constexpr std::size_t batch = 8;
  for (std::size_t first = 0; first < sources.size(); first += batch) {
    std::vector<std::future<std::invoke_result_t<Make, const Source&>>> futures;
    for (std::size_t i = first; i < std::min(sources.size(), first + batch); ++i) {
      futures.push_back(std::async(std::launch::async, make, sources[i]));
    }
    std::ranges::for_each(futures, [](const auto& future) { future.wait(); });
    for (std::size_t i = 0; i < futures.size(); ++i) {
      visit(sources[first + i], std::move(futures[i]));
    }
  }
}

}  // namespace sharded::bench
