#pragma once

#include "spec/model/ranks.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

namespace sharded::test {

enum class verb : std::uint8_t {
  message,  ///< A `send` and its `recv`.
  all_reduce,
  reduce,
  broadcast,
  all_gather,
  gather,
  all_gather_v,
  gather_v,
  all_to_all,
  all_to_all_v,
};

inline constexpr std::size_t verb_count = 10;

/// The arguments of one verb on every rank, and what the model says that each then holds.
struct verb_case {
  verb kind;
  std::size_t count = 0;   ///< Of a verb that takes one for all ranks.
  std::size_t root = 0;    ///< Or the receiver of a message.
  std::size_t sender = 0;  ///< Of a message.
  model::per_rank<float> sent{};
  model::per_rank<float> before{};  ///< The receive buffers, which are longer than they need be.
  model::per_rank<float> after{};
  /// For a rank that works in place, where `sent` lies in `before`.
  std::vector<std::optional<std::size_t>> in_place{};
  model::per_rank<std::size_t> send_counts{};
  model::per_rank<std::size_t> send_displs{};
  model::per_rank<std::size_t> recv_counts{};
  model::per_rank<std::size_t> recv_displs{};
};

/// Counts are often zero, and listed parts have gaps and any order.
[[nodiscard]] verb_case draw_verb_case(verb kind, std::size_t ranks, std::mt19937_64& random);

}  // namespace sharded::test
