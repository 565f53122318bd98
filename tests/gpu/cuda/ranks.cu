#include <sharded/cuda.hpp>
#include <sharded/engine/bind_engine.hpp>
#include <sharded/engine/reduce.hpp>
#include <sharded/places/place_scope.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"

#include <cub/device/device_reduce.cuh>
#include <cuda.h>
#include <cudaTypedefs.h>

#include <array>
#include <cmath>
#include <functional>

namespace sharded::test {

TEST_CASE("The engine tier's reduce agrees with CUB on the whole array", "[ENG-3]") {
  with_group(3, [](const place_group& group) {
    auto array = sharded_array<float>::allocate_contiguous(group, {700'001, 0, 2'300'456});
    std::vector<float> values = random_values<float>(array.size(), 1);
    std::ranges::transform(values, values.begin(), [](float v) { return std::abs(v); });
    array.copy_from_host(values);

    const auto count = static_cast<int>(array.size());
    auto whole = sharded_array<float>::allocate(group, {1, 0, 0});
    std::size_t bytes = 0;
    const auto cub_sum = [&](void* scratch) {
      return cub::DeviceReduce::Sum(scratch, bytes, array.contiguous_data(), whole.shard(0).data,
                                    count, group.stream(0).native_handle());
    };
    REQUIRE(cub_sum(nullptr) == cudaSuccess);
    auto scratch = sharded_array<std::byte>::allocate(group, {bytes, 0, 0});
    REQUIRE(cub_sum(scratch.shard(0).data) == cudaSuccess);
    const float expected = whole.to_host()[0];
    REQUIRE(expected > 1e6f);

    const auto check_sums = [&](const auto& in) {
      auto totals = sharded_array<float>::allocate(group, 3);
      reduce(in.communicators, in.environments, in.iterators, in.sizes,
             bind_engine(group, totals).iterators, 0.0f, std::plus<>());
      for (const float total : totals.to_host()) {
        CHECK(std::abs(total - expected) < 1e-5f * expected);
      }
    };
    check_sums(bind_engine<places_communicator>(group, array));
    check_sums(bind_engine<basic_places_communicator>(group, array));
  });
}

TEST_CASE("Communicators take CUDA's streams and name its contexts", "[COMM-14]") {
  with_group(2, [](const place_group& group) {
    const auto comms = make_communicators(group);
    sharded_array<int> data = upload(group, std::vector{1, 2, 10, 20});
    std::array<cudaStream_t, 2> own{};
    for (cudaStream_t& made : own) {
      REQUIRE(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking) == cudaSuccess);
    }
    with_group_guard(comms[0], [&](communicator_guard& guard) {
      int* const first = data.shard(0).data;
      int* const second = data.shard(1).data;
      comms[0].all_reduce(guard, first, first, 2, std::plus<>(), own[0]);
      comms[1].all_reduce(guard, second, second, 2, std::plus<>(), ::cuda::stream_ref(own[1]));
    });
    data.fork_from(own[1]);
    CHECK(data.to_host() == std::vector{11, 22, 11, 22});
    for (cudaStream_t made : own) {
      CHECK(cudaStreamDestroy(made) == cudaSuccess);
    }

    void* entry = nullptr;
    REQUIRE(cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", &entry, 4000, cudaEnableDefault,
                                             nullptr) == cudaSuccess);
    for (const places_communicator& comm : comms) {
      CUcontext named = comm.logical_device().context();
      const place_scope scope(group, comm.place_index());
      CUcontext current = nullptr;
      REQUIRE(reinterpret_cast<PFN_cuCtxGetCurrent_v4000>(entry)(&current) == CUDA_SUCCESS);
      CHECK(named == current);
    }
  });
}

}  // namespace sharded::test
