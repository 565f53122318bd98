#include "cuda/gpu_memory.hpp"
#include "tests/support/catch.hpp"

#include <array>
#include <numeric>
#include <vector>

namespace sharded::test::mappings {
namespace {

// A group maps its ranges only across devices or locality domains, which few machines have.
TEST_CASE("a range that is mapped run by run is one array", "[ARR-3]") {
  std::vector<detail::gpu::gpu_place> places;
  places.emplace_back(place{.kind = place_kind::device, .device = 0}, detail::gpu::sm_set{},
                      std::array{0});
  detail::gpu::gpu_memory memory(places, {0});
  const std::size_t granule = memory.granularity();
  const std::array<detail::granule_run, 2> runs{{{0, granule}, {0, 2 * granule}}};
  std::vector<int> sent(3 * granule / sizeof(int));
  std::iota(sent.begin(), sent.end(), 1);
  std::vector<int> received(sent.size());

  void* const range = memory.map_each_run(runs, "test");
  CHECK(cudaMemcpy(range, sent.data(), 3 * granule, cudaMemcpyDefault) == cudaSuccess);
  CHECK(cudaMemcpy(received.data(), range, 3 * granule, cudaMemcpyDefault) == cudaSuccess);
  CHECK((received == sent));
  memory.unmap(range);
  cudaPointerAttributes after{};
  CHECK(cudaPointerGetAttributes(&after, range) == cudaSuccess);
  CHECK(after.type == cudaMemoryTypeUnregistered);
}

}  // namespace
}  // namespace sharded::test::mappings
