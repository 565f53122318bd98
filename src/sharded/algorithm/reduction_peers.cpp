#include <sharded/algorithm/reduction_peers.hpp>

#include <utility>

namespace sharded::detail {
namespace {

reduction_peers*& newest_peers() noexcept {
  thread_local reduction_peers* newest = nullptr;  // NOLINT(*-non-const-global-variables)
  return newest;
}

}  // namespace

reduction_peers::reduction_peers() noexcept : outer_(std::exchange(newest_peers(), this)) {}

reduction_peers::~reduction_peers() {
  newest_peers() = outer_;
}

reduction_peers* reduction_peers::current() noexcept {
  return newest_peers();
}

std::size_t count_terms(std::size_t own) noexcept {
  const reduction_peers* const peers = newest_peers();
  return peers != nullptr ? peers->all_terms() : own;
}

}  // namespace sharded::detail
