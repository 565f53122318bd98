#pragma once

#include <sharded/algorithm/over_ranks.hpp>

#include "spec/model/scans.hpp"
#include "spec/model/sort.hpp"
#include "tests/support/local_ranks.hpp"

#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

// The rank algorithms' tests, for any communicator.
namespace sharded::test {

template <class T>
[[nodiscard]] std::vector<T*> pointers_of(sharded_array<T>& array) {
  std::vector<T*> pointers;
  pointers.reserve(array.shard_count());
  for (std::size_t i = 0; i < array.shard_count(); ++i) {
    pointers.push_back(array.shard(i).data);
  }
  return pointers;
}

struct offset_of {
  SHARDED_FN int operator()(const affine_map& map) const { return static_cast<int>(map.offset); }
};

/// A drawn sequence whose offsets repeat, dealt to ranks of these sizes.
template <communicator Comm>
class engine_trial {
 public:
  engine_trial(const local_ranks<Comm>& ranks, const std::vector<std::size_t>& sizes,
               std::uint64_t seed)
      : ranks_(&ranks), sizes_(sizes), values_(std::reduce(sizes.begin(), sizes.end())) {
    std::mt19937_64 random(seed);
    const std::uint64_t distinct = std::uint64_t{1} << (2 * (random() % 10));
    for (affine_map& value : values_) {
      // An odd factor keeps a long composition from forgetting its start.
      value = {static_cast<unsigned>(random()) | 1U,
               static_cast<unsigned>(random() % distinct) * 2654435761U};
    }
    for (std::size_t local = 0; local < ranks.count(); ++local) {
      own_sizes_.push_back(sizes[ranks.rank(local)]);
    }
  }

  [[nodiscard]] bool reduces() const {
    sharded_array<affine_map> in = upload(values_);
    const affine_map total =
        model::reduce_ranks(model::deal(values_, sizes_), init, compose_maps());
    auto out = ranks_->allocate(model::per_rank<affine_map>(ranks_->world(), {total}));
    reduce(ranks_->communicators, ranks_->environments, pointers_of(in), own_sizes_,
           pointers_of(out), init, compose_maps());
    return out.to_host() == std::vector(ranks_->count(), total);
  }

  [[nodiscard]] bool scans() const {
    const auto& [group, comms, environments] = *ranks_;
    const std::vector<affine_map> from_init =
        model::inclusive_scan<affine_map>(values_, compose_maps(), init);
    sharded_array<affine_map> a = upload(values_);
    sharded_array<affine_map> b = upload(values_);
    sharded_array<affine_map> c = upload(values_);
    inclusive_scan(comms, environments, pointers_of(a), own_sizes_, pointers_of(b), compose_maps(),
                   init);
    inclusive_scan(comms, environments, pointers_of(a), own_sizes_, pointers_of(a), compose_maps());
    exclusive_scan(comms, environments, pointers_of(c), own_sizes_, pointers_of(c), init,
                   compose_maps());
    return holds(a, model::inclusive_scan(values_, compose_maps())) && holds(b, from_init) &&
           holds(c, model::shifted(from_init, init));
  }

  [[nodiscard]] bool transforms_and_sorts() const {
    const auto& [group, comms, environments] = *ranks_;
    std::vector<int> offsets(values_.size());
    std::ranges::transform(values_, offsets.begin(), offset_of());
    sharded_array<affine_map> in = upload(values_);
    sharded_array<int> keys = ranks_->allocate(model::deal(offsets, sizes_));
    transform(comms, environments, pointers_of(in), own_sizes_, pointers_of(keys), offset_of());
    const bool transformed = holds(keys, offsets);
    sort(comms, environments, pointers_of(keys), own_sizes_);
    return transformed && holds(keys, model::sort(offsets, model::total_less()));
  }

 private:
  static constexpr affine_map init{3, 5};

  [[nodiscard]] sharded_array<affine_map> upload(const std::vector<affine_map>& sequence) const {
    return ranks_->upload(model::deal(sequence, sizes_));
  }
  template <class T>
  [[nodiscard]] bool holds(const sharded_array<T>& array, const std::vector<T>& sequence) const {
    return array.to_host() == ranks_->own(model::deal(sequence, sizes_));
  }

  const local_ranks<Comm>* ranks_;
  std::vector<std::size_t> sizes_;
  std::vector<std::size_t> own_sizes_;
  std::vector<affine_map> values_;
};

}  // namespace sharded::test
