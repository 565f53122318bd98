#pragma once

#include <sharded/algorithm/bind_engine.hpp>
#include <sharded/array/sharded_array.hpp>
#include <sharded/comm/communicator.hpp>

#include "spec/model/ranks.hpp"

#include <cstddef>
#include <vector>

namespace sharded::test {

/// The ranks that one caller drives: all of a set, or those of one process. A check on them takes a
/// seed, which every caller must share, and returns whether the local ranks got the right result.
template <communicator Comm>
struct local_ranks {
  const place_group* group;
  std::vector<Comm> communicators;
  std::vector<place_environment> environments{};

  [[nodiscard]] std::size_t count() const { return communicators.size(); }
  [[nodiscard]] std::size_t world() const {
    return static_cast<std::size_t>(communicators.front().size());
  }
  [[nodiscard]] std::size_t rank(std::size_t local) const {
    return static_cast<std::size_t>(communicators[local].rank());
  }

  /// The buffers of the local ranks, back to back.
  template <class T>
  [[nodiscard]] std::vector<T> own(const model::per_rank<T>& buffers) const {
    std::vector<T> values;
    for (std::size_t i = 0; i < count(); ++i) {
      values.insert(values.end(), buffers[rank(i)].begin(), buffers[rank(i)].end());
    }
    return values;
  }

  /// Room for those buffers, with a shard on each local rank's stream.
  template <class T>
  [[nodiscard]] sharded_array<T> allocate(const model::per_rank<T>& buffers) const {
    std::vector<shard_spec> layout;
    for (std::size_t i = 0; i < count(); ++i) {
      const stream& on = environments[i].stream();
      layout.push_back({.size = buffers[rank(i)].size(), .place = on.place(), .stream = on});
    }
    return sharded_array<T>::allocate(*group, layout);
  }

  template <class T>
  [[nodiscard]] sharded_array<T> upload(const model::per_rank<T>& buffers) const {
    sharded_array<T> array = allocate(buffers);
    array.copy_from_host(own(buffers));
    return array;
  }
};

/// A rank for each place, on a stream of this color.
template <class Comm = places_communicator>
[[nodiscard]] local_ranks<Comm> ranks_of(const place_group& group, std::size_t color = 0) {
  local_ranks<Comm> ranks{&group, make_communicators<Comm>(group)};
  for (std::size_t place = 0; place < group.size(); ++place) {
    ranks.environments.emplace_back(group, group.stream(place, color));
  }
  return ranks;
}

/// The map x -> factor * x + offset. Composing them is exact and associative, and does not commute.
struct affine_map {
  unsigned factor;
  unsigned offset;

  friend bool operator==(const affine_map&, const affine_map&) = default;
};

struct compose_maps {
  SHARDED_FN affine_map operator()(const affine_map& f, const affine_map& g) const {
    return {g.factor * f.factor, (g.factor * f.offset) + g.offset};
  }
};

inline namespace SHARDED_COMPILER_MODE {

/// `all_reduce` in place, with a rank for each shard. The last rank calls first.
template <class T, class Op>
void fold_shards(const std::vector<places_communicator>& comms, sharded_array<T>& array,
                 const Op& op) {
  with_group_guard(comms[0], [&](communicator_guard& guard) {
    for (std::size_t rank = comms.size(); rank-- > 0;) {
      const array_shard<T> own = array.shard(rank);
      comms[rank].all_reduce(guard, own.data, own.data, own.size, op, own.stream);
    }
  });
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::test
