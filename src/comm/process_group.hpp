#pragma once

#include <sharded/detail/core/checks.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <numeric>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace sharded::detail {

/// Host memory that goes to a rank if it is const, and otherwise comes from one.
template <class Byte>
struct host_message {
  std::size_t peer;
  std::span<Byte> bytes;
};

/// What has come from each rank, in rank order.
template <class T>
struct rank_parts {
  std::vector<T> values{};
  std::vector<std::size_t> counts{};
};

/// What the hosts of several processes tell each other, to build containers and to agree on a
/// failure. Every call but the first two is collective, and blocks.
class process_group {
 public:
  process_group() = default;
  process_group(const process_group&) = delete;
  process_group& operator=(const process_group&) = delete;
  virtual ~process_group() = default;

  [[nodiscard]] virtual std::size_t rank() const noexcept = 0;
  [[nodiscard]] virtual std::size_t size() const noexcept = 0;

  /// Runs a step that makes no collective call. If it throws on any rank, all of them throw
  /// `collective_error`.
  virtual void together(const std::function<void()>& step) const = 0;
  /// Each rank gives as many bytes.
  virtual void all_gather_equal(std::span<const std::byte> own, std::span<std::byte> all,
                                std::string_view call) const = 0;
  /// From this rank's number for each rank, the number that each has for this one.
  [[nodiscard]] virtual std::vector<std::size_t> all_to_all(std::span<const std::size_t> own,
                                                            std::string_view call) const = 0;
  /// The messages between two ranks match in order. Nothing passes for an empty one.
  virtual void exchange(std::span<const host_message<const std::byte>> sends,
                        std::span<const host_message<std::byte>> receives,
                        std::string_view call) const = 0;

  /// The value of each rank.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  [[nodiscard]] std::vector<T> all_gather(const T& own, std::string_view call) const {
    std::vector<T> all(size());
    all_gather_equal(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(all)),
                     call);
    return all;
  }

  /// Sends each rank its part of `outgoing` and fills in its part of `incoming`. The parts lie in
  /// rank order, with these counts.
  template <class T>
  void exchange_parts(std::span<const std::type_identity_t<T>> outgoing,
                      std::span<const std::size_t> sent, std::span<T> incoming,
                      std::span<const std::size_t> received, std::string_view call) const {
    std::vector<host_message<const std::byte>> sends;
    std::vector<host_message<std::byte>> receives;
    for (std::size_t peer = 0; peer < size(); ++peer) {
      sends.push_back({peer, std::as_bytes(outgoing.first(sent[peer]))});
      receives.push_back({peer, std::as_writable_bytes(incoming.first(received[peer]))});
      outgoing = outgoing.subspan(sent[peer]);
      incoming = incoming.subspan(received[peer]);
    }
    exchange(sends, receives, call);
  }

  /// The same where the ranks do not know how much will come. It begins with a `together`.
  template <class T>
  [[nodiscard]] rank_parts<T> deliver(std::span<const T> outgoing,
                                      std::span<const std::size_t> sent,
                                      std::string_view call) const {
    together([] {});
    rank_parts<T> incoming{.counts = all_to_all(sent, call)};
    together([&] {
      incoming.values.resize(std::reduce(incoming.counts.begin(), incoming.counts.end()));
    });
    exchange_parts(outgoing, sent, std::span(incoming.values), incoming.counts, call);
    return incoming;
  }

  /// Throws `collective_error` unless every rank has the same value.
  template <std::equality_comparable T>
  void check_same(const T& own, std::string_view call, std::string_view name) const {
    const std::vector<T> all = all_gather(own, call);
    for (std::size_t other = 1; other < all.size(); ++other) {
      if (all[other] != all[0]) {
        throw collective_error(error_code::invalid_argument,
                               concat(call, ": rank 0 and rank ", other, " differ in ", name,
                                      "; give every rank the same"),
                               static_cast<int>(other));
      }
    }
  }

  /// Throws `collective_error` unless all name the same rank.
  [[nodiscard]] std::size_t agreed_root(int root, std::string_view call) const {
    check_same(root, call, "the root");
    if (root < 0 || std::cmp_greater_equal(root, size())) {
      throw collective_error(
          error_code::invalid_argument,
          concat(call, ": the root is ", root, "; use a rank from 0 to ", size() - 1), 0);
    }
    return static_cast<std::size_t>(root);
  }
};

}  // namespace sharded::detail
