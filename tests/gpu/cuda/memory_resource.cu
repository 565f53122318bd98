#include <sharded/algorithm/fill.hpp>
#include <sharded/cuda.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/groups.hpp"

#include <cub/device/device_reduce.cuh>

namespace sharded::test {
namespace {

TEST_CASE("a memory resource serves libcu++ and CUB", "[MEM-3]") {
  with_group(2, [](const place_group& group) {
    // NOLINTNEXTLINE(misc-const-correctness): the erased reference below takes no const resource.
    place_memory_resource resource(group, 1);
    auto numbers = sharded_array<long long>::allocate(group, {{100'001, 1}});
    iota(group, numbers);
    long long* const data = numbers.shard(0).data;
    const ::cuda::stream_ref on(group.stream(1).native_handle());
    const memory_usage before = group.memory_usage(1);

#if CCCL_VERSION >= 3001000
    static_assert(::cuda::mr::resource_with<place_memory_resource, ::cuda::mr::device_accessible>);
    namespace execution = ::cuda::std::execution;
    using source = execution::prop<::cuda::mr::get_memory_resource_t, place_memory_resource>;
    const execution::env<::cuda::stream_ref, source> environment{on, source{{}, resource}};
    REQUIRE(cub::DeviceReduce::Sum(data + 1, data, 100'000, environment) == cudaSuccess);
#else
    // CUB takes no environment yet, so the scratch goes through libcu++'s erased reference.
    ::cuda::mr::async_resource_ref<::cuda::mr::device_accessible> erased(resource);
    std::size_t bytes = 0;
    REQUIRE(cub::DeviceReduce::Sum(nullptr, bytes, data + 1, data, 100'000) == cudaSuccess);
    void* const scratch = erased.allocate_async(bytes, 256, on);
    REQUIRE(cub::DeviceReduce::Sum(scratch, bytes, data + 1, data, 100'000, on.get()) == cudaSuccess);
    erased.deallocate_async(scratch, bytes, 256, on);
#endif
    CHECK(numbers.slice(0, 1).to_host() == std::vector{5'000'050'000LL});
    CHECK(group.memory_usage(1) == memory_usage{before.bytes, before.allocations + 1});
  });
}

}  // namespace
}  // namespace sharded::test
