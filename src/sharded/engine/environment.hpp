#pragma once

#include <sharded/places/memory_resource.hpp>

#include <concepts>
#include <cstddef>

namespace sharded {

/// Where a rank works: a stream, and a stream-ordered memory resource for its scratch.
template <class Environment>
concept rank_environment =
    requires(const Environment& environment, const stream& on, void* memory, std::size_t size) {
      { environment.stream() } -> std::convertible_to<stream>;
      { environment.memory_resource().allocate(on, size, size) } -> std::same_as<void*>;
      environment.memory_resource().deallocate(on, memory, size, size);
    };

/// A stream of a group, and the memory of that stream's place.
class place_environment {
 public:
  place_environment(const place_group& group, const sharded::stream& on)
      : stream_(on), memory_(group, on.place()) {}

  [[nodiscard]] const sharded::stream& stream() const noexcept { return stream_; }
  [[nodiscard]] const place_memory_resource& memory_resource() const noexcept { return memory_; }

 private:
  sharded::stream stream_;
  place_memory_resource memory_;
};

}  // namespace sharded
