// A test that finds a missing stream wait on a machine with no GPU.
//
// The pipeline uploads chunks into two buffers on one stream, and adds them up on another. Its
// kernel waits for each upload. But an upload that reuses a buffer must also wait for the kernel
// that last read it. A GPU hides that slip for as long as the kernel is the faster of the two.
// Spec: [SIM-12]

#include <sharded/sharded.hpp>

#include <array>
#include <cstddef>
#include <exception>
#include <iostream>
#include <span>
#include <vector>

namespace {

using namespace sharded;

constexpr std::size_t chunk_size = 1024;
constexpr std::size_t chunks = 8;

enum class version { buggy, fixed };

std::vector<float> sum_chunks(const place_group& group, std::span<const float> input,
                              version code) {
  const stream upload = group.make_stream(0, "upload");
  const stream compute = group.make_stream(0, "compute");
  const auto allocate_on = [&group](const stream& on) {
    return sharded_array<float>::allocate(group, {shard_spec{.size = chunk_size, .stream = on}});
  };
  std::array buffers{allocate_on(upload), allocate_on(upload)};
  std::array consumed{compute.record(), compute.record()};
  sharded_array<float> sums = allocate_on(compute);
  sums.copy_from_host(std::vector<float>(chunk_size, 0));

  for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
    sharded_array<float>& buffer = buffers[chunk % 2];
    if (code == version::fixed) {
      upload.wait(consumed[chunk % 2]);
    }
    buffer.copy_from_host(input.subspan(chunk * chunk_size, chunk_size), blocking::no);

    make_stream_wait_for(compute, upload);
    const float* const in = buffer.shard(0).data;
    float* const out = sums.shard(0).data;
    const auto add = [=] SHARDED_FN(std::size_t i) { out[i] += in[i]; };
    launch(compute, "add chunk", chunk_size, add, reads(in, chunk_size), updates(out, chunk_size));
    consumed[chunk % 2] = compute.record();
  }
  return sums.to_host();
}

bool bug_is_reported(std::span<const float> input) {
  try {
    const place_group group = place_group::simulated(1);
    sum_chunks(group, input, version::buggy);
    group.check();
  } catch (const sim::hazard_error& hazard) {
    std::cout << hazard.what() << "\n\n";
    return hazard.kind() == sim::hazard_kind::write_after_read;
  }
  return false;
}

bool fix_is_right(std::span<const float> input) {
  const place_group group = place_group::simulated(1);
  const std::vector<float> sums = sum_chunks(group, input, version::fixed);
  group.check();  // Throws what no call could, such as a hazard in a destructor.
  return sums == std::vector<float>(chunk_size, chunks * (chunks + 1.0f) / 2);
}

}  // namespace

int main() {
  try {
    std::vector<float> input;  // A chunk of ones, a chunk of twos, and so on.
    for (std::size_t chunk = 1; chunk <= chunks; ++chunk) {
      input.insert(input.end(), chunk_size, static_cast<float>(chunk));
    }
    const bool passed = bug_is_reported(input) && fix_is_right(input);
    std::cout << (passed ? "The bug was reported, and the fix is clean and right.\n" : "Failed.\n");
    return passed ? 0 : 1;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
