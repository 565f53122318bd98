#include <sharded/algorithm/results.hpp>
#include <sharded/array/buffer.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/group_state.hpp>

#include <algorithm>
#include <list>

namespace sharded::detail {
namespace {

/// A buffer that is one call's own until its result has reached the host. A `scratch` would hold
/// the group's lock through that wait.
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

  [[nodiscard]] region memory(std::size_t bytes, const origin& from) {
    if (held_.front().size() < bytes) {
      held_.front() = buffer<std::byte>(group_->stream(0), std::bit_ceil(bytes), from);
    }
    return held_.front().memory().part(0, bytes);
  }

 private:
  struct store {
    std::list<buffer<std::byte>> idle;
  };

  const place_group* group_;
  std::list<buffer<std::byte>>* idle_;
  std::list<buffer<std::byte>> held_;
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
  const region result = loan.memory(host.size(), from);
  enqueue({.group = &*group, .from = from, .results = {result}});
  batch work(group_access::state(*group), from);
  work.copy(result.owner->home(), copy_kind::place_to_host, untracked(host.data(), host.size()),
            result);
  work.run(blocking::yes);
}

}  // namespace sharded::detail
