#include <sharded/algorithm/results.hpp>
#include <sharded/array/buffer.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/group_state.hpp>

#include <algorithm>
#include <list>

namespace sharded::detail {
namespace {

/// Results up to this size are written straight to the host, which saves the time of a copy.
constexpr std::size_t direct_bytes = 4096;

/// Memory that is one call's own until its result has reached the host. A `scratch` would hold the
/// group's lock through that wait.
class result_loan {
 public:
  explicit result_loan(const place_group& group)
      : group_(&group), idle_(&group.lib_state<store>(0).idle) {
    const auto lock = group_access::state(group).lock();
    if (idle_->empty()) {
      idle_->emplace_back();
    }
    held_.splice(held_.begin(), *idle_, idle_->begin());
  }
  result_loan(const result_loan&) = delete;
  result_loan& operator=(const result_loan&) = delete;
  ~result_loan() {
    const auto lock = group_access::state(*group_).lock();
    idle_->splice(idle_->begin(), held_);
  }

  [[nodiscard]] region on_place(std::size_t bytes, const origin& from) {
    buffer<std::byte>& kept = held_.front().on_place;
    if (kept.size() < bytes) {
      kept = buffer<std::byte>(group_->stream(0), std::bit_ceil(bytes), from);
    }
    return kept.memory().part(0, bytes);
  }

  [[nodiscard]] const raw_array& on_host(const origin& from) {
    room& kept = held_.front();
    if (!kept.block) {
      auto block = group_access::state(*group_).engine().allocate_on_host(direct_bytes, from);
      kept.on_host = raw_array::adopt(std::array{placed_shard{direct_bytes, group_->stream(0)}},
                                      std::array<void*, 1>{block->data()}, element_type(), from);
      kept.block = std::move(block);
    }
    return kept.on_host;
  }

 private:
  struct room {
    buffer<std::byte> on_place;
    raw_array on_host;
    std::unique_ptr<host_block> block;  ///< Last, as the array keeps its backend alive.
  };

  struct store {
    std::list<room> idle;
  };

  const place_group* group_;
  std::list<room>* idle_;
  std::list<room> held_;
};

}  // namespace

result_call into_arrays(located<place_group> group, std::string_view call,
                        std::initializer_list<const raw_array*> results) {
  result_call made{
      .group = &*group, .from = {.label = call, .where = group.where()}, .results = {}};
  for (const raw_array* result : results) {
    result->check_group(group_access::state(*group), call, "the result");
    if (std::ranges::count(results, result) > 1) {
      refuse(call, "one scalar is given for two results; give each result its own");
    }
    for (const region& part : result->regions(0, result->size())) {
      made.results.push_back(part);
    }
  }
  return made;
}

void fetch_bytes(located<place_group> group, std::string_view call, std::span<std::byte> host,
                 const result_maker& enqueue) {
  const origin from{.label = call, .where = group.where()};
  const eager_scope scope(group_access::state(*group), call, "use its `_into` form");
  result_loan loan(*group);
  if (host.size() <= direct_bytes) {
    const raw_array& shared = loan.on_host(from);
    const region result = shared.at(0).memory.part(0, host.size());
    enqueue({.group = &*group, .from = from, .results = {result}});
    sync({&shared});
    std::copy_n(result.data, host.size(), host.data());
    return;
  }
  const region result = loan.on_place(host.size(), from);
  enqueue({.group = &*group, .from = from, .results = {result}});
  batch work(group_access::state(*group), from);
  work.copy(result.owner->home(), copy_kind::place_to_host, untracked(host.data(), host.size()),
            result);
  work.run(blocking::yes);
}

}  // namespace sharded::detail
