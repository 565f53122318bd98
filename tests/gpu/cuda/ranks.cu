#include <sharded/algorithm/bind_engine.hpp>
#include <sharded/algorithm/over_ranks.hpp>
#include <sharded/cuda.hpp>
#include <sharded/places/place_group.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/rank_algorithm_checks.hpp"

#include <cub/device/device_reduce.cuh>
#include <cuda.h>
#include <cudaTypedefs.h>

#include <array>
#include <cmath>
#include <functional>

namespace sharded::test {
// Named, since nvcc warns of a local member that only a concept mentions.
namespace stream_refs {

/// The least that is a communicator, with verbs that know only libcu++'s streams.
struct messenger {
  using native_handle_type = const place*;
  using group_guard_type = communicator_guard;

  [[nodiscard]] native_handle_type native_handle() const noexcept { return real.native_handle(); }
  [[nodiscard]] int rank() const { return real.rank(); }
  [[nodiscard]] int size() const { return real.size(); }
  [[nodiscard]] place_device logical_device() const { return real.logical_device(); }
  [[nodiscard]] group_guard_type group_guard() const { return real.group_guard(); }

  void send(group_guard_type& guard, const void* buffer, std::size_t count, int peer,
            ::cuda::stream_ref on) const {
    real.send(guard, buffer, count, peer, on);
  }
  void recv(group_guard_type& guard, void* buffer, std::size_t count, int peer,
            ::cuda::stream_ref on) const {
    real.recv(guard, buffer, count, peer, on);
  }

  places_communicator real;
};

/// The same with the collectives that the rank algorithms use.
struct collector : messenger {
  void all_gather(group_guard_type& guard, const void* from, void* to, std::size_t count,
                  ::cuda::stream_ref on) const {
    real.all_gather(guard, from, to, count, on);
  }
  template <class T, class Op>
  void all_reduce(group_guard_type& guard, const T* from, T* to, std::size_t count, const Op& op,
                  ::cuda::stream_ref on) const {
    real.all_reduce(guard, from, to, count, op, on);
  }
};

static_assert(communicator<messenger> && !has_all_gather<messenger>);
static_assert(has_all_gather<collector> && has_all_reduce<collector>);

template <class Comm>
static void check_engine_on(const place_group& group) {
  local_ranks<Comm> ranks{&group, {}, ranks_of(group).environments};
  for (const places_communicator& comm : make_communicators(group)) {
    ranks.communicators.push_back(Comm{messenger{comm}});
  }
  const engine_trial<Comm> trial(ranks, {5000, 0, 1234}, 1);
  CHECK(trial.reduces());
  CHECK(trial.scans());
  CHECK(trial.transforms_and_sorts());
}

}  // namespace stream_refs

TEST_CASE("The rank algorithms run on verbs that take only cuda::stream_ref", "[RANKS-15]") {
  with_group(3, [](const place_group& group) {
    const ::cuda::stream_ref converted = group.stream(1);
    CHECK(converted.get() == group.stream(1).native_handle());
    stream_refs::check_engine_on<stream_refs::messenger>(group);
    stream_refs::check_engine_on<stream_refs::collector>(group);
  });
}

TEST_CASE("The rank algorithms' reduce agrees with CUB on the whole array", "[RANKS-3]") {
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
