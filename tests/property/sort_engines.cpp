#include <sharded/algorithm/sort.hpp>

#include "spec/model/sort.hpp"
#include "tests/property/sequences.hpp"
#include "tests/support/catch.hpp"

#include <array>
#include <bit>

namespace sharded::test {
namespace {

/// Each value holds its old position, so the order of equal keys shows.
template <class Key, class Value>
bool engines_agree(const place_group& group, const std::vector<std::uint64_t>& words,
                   const shard_layout& key_layout, const shard_layout& value_layout) {
  std::vector<Key> keys;
  std::vector<Value> values;
  for (const std::uint64_t word : words) {
    keys.push_back(std::bit_cast<Key>(static_cast<detail::unsigned_of_size<sizeof(Key)>>(word)));
    values.push_back({static_cast<unsigned>(values.size())});
  }
  const std::vector<Key> sorted = model::sort(keys, model::total_less());
  const std::vector<Value> moved = model::sort_by_key(keys, values, model::total_less());
  auto alone = sharded_array<Key>::allocate(group, key_layout);
  auto key_array = sharded_array<Key>::allocate(group, key_layout);
  auto value_array = sharded_array<Value>::allocate(group, value_layout);
  const auto right = [&](sort_engine engine) {
    alone.copy_from_host(keys, blocking::no);
    key_array.copy_from_host(keys, blocking::no);
    value_array.copy_from_host(values, blocking::no);
    sort(group, alone, {engine});
    sort_by_key(group, key_array, value_array, {engine});
    return holds(alone, sorted) && holds(key_array, sorted) && holds(value_array, moved);
  };
  return right(sort_engine::distributed) && right(sort_engine::shared_address);
}

template <class Key, class Value>
void drawn_engines_agree(const place_group& group) {
  const std::size_t size = draw_length(6000);
  const std::vector<std::uint64_t> words = draw_words(size);
  const std::vector<shard_spec> layout = draw_layout(group, size);
  PROPERTY_ASSERT(engines_agree<Key, Value>(group, words, layout, draw_layout(group, size)));
}

}  // namespace

TEST_CASE("The two sort engines agree with the model", "[SORT-12]") {
  check_on_groups(drawn_engines_agree<float, unsigned>, 25);
  check_on_groups(drawn_engines_agree<double, std::array<unsigned, 3>>, 15);
  check_on_groups(drawn_engines_agree<signed char, std::uint64_t>, 15);
}

TEST_CASE("The sort engines agree where the cuts take several rounds", "[SORT-12]") {
  with_group(3, [](const place_group& group) {
    std::vector<shard_spec> layout;
    std::size_t size = 0;
    for (std::size_t shard = 0; shard < 24; ++shard) {
      layout.push_back({.size = shard * shard * 29, .place = shard % 3});
      size += layout.back().size;
    }
    std::mt19937_64 random(1);
    std::vector<std::uint64_t> words(size);
    // Most keys are one of three.
    std::ranges::generate(words, [&] { return random() % (random() % 4 == 0 ? 100'000 : 3); });
    CHECK(engines_agree<float, unsigned>(group, words, layout, layout));
  });
}

}  // namespace sharded::test
