#pragma once

#include <sharded/detail/kernels/entries.hpp>

#include "array/buffer.hpp"
#include "sparse/engine.hpp"

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>

namespace sharded::detail::native {

/// Runs the steps that make a plan on its shard's stream. Each may read the shard's indices.
class plan_steps {
 public:
  plan_steps(const shard_matrix& shard, const origin& from) : shard_(&shard), from_(from) {}

  [[nodiscard]] const shard_matrix& shard() const noexcept { return *shard_; }
  [[nodiscard]] const origin& from() const noexcept { return from_; }
  [[nodiscard]] const std::int32_t* offsets() const noexcept {
    return shard_->offsets.as<const std::int32_t>();
  }
  [[nodiscard]] const std::int32_t* colinds() const noexcept {
    return shard_->colinds.as<const std::int32_t>();
  }

  template <class T>
  [[nodiscard]] buffer<T> allocate(std::size_t count) const {
    return {shard_->home, count, from_};
  }

  template <class Launch>
  void launch(std::initializer_list<region> updated, const Launch& on_stream) const {
    run(updated, {.device = [&](const device_launch& at) { on_stream(at.stream); }});
  }

  template <class Body>
  void for_each(std::size_t count, std::initializer_list<region> updated, const Body& body) const {
    run(updated, make_index_entries(count, body));
  }

 private:
  void run(std::initializer_list<region> updated, task_entries entries) const {
    batch work(internals::group(shard_->home), from_);
    work.add(shard_->home, std::move(entries))
        .named("plan product")
        .reads(shard_->offsets)
        .reads(shard_->colinds)
        .uses(updated, access_mode::update);
    work.run(blocking::no);
  }

  const shard_matrix* shard_;
  origin from_;
};

}  // namespace sharded::detail::native
