// A multi-stream pipeline and its test, which needs no GPU. docs/porting.md explains it.
//
// Each of two slots uploads a chunk, squares it and downloads it on a stream of its own, while the
// host works on the other slot. The test also plants three common bugs, and expects their reports.
// Spec: [SIM-42] [SIM-43] [SIM-44]

#include <sharded/sharded.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iostream>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace {

using namespace sharded;

constexpr std::size_t chunk_size = 256;
constexpr std::size_t chunks = 6;

enum class bug : std::uint8_t { none, early_refill, early_read, undeclared_write };

struct slot {
  stream on;
  pinned_array<float> in;
  pinned_array<float> out;
  sharded_array<float> data;
};

slot make_slot(const place_group& group) {
  const stream on = group.make_stream(0);
  auto in = pinned_array<float>::allocate(group, chunk_size);
  auto out = pinned_array<float>::allocate(group, chunk_size);
  auto data = sharded_array<float>::allocate(group, {shard_spec{.size = chunk_size, .stream = on}});
  return {.on = on, .in = std::move(in), .out = std::move(out), .data = std::move(data)};
}

void start(slot& next, std::span<const float> chunk, bug planted) {
  std::ranges::copy(chunk, next.in.write().begin());
  next.data.copy_from_host(next.in, blocking::no);
  float* const data = next.data.shard(0).data;
  const auto square = [data] SHARDED_FN(std::size_t i) { data[i] *= data[i]; };
  launch(next.on, "square", chunk_size, square,
         planted == bug::undeclared_write ? reads(data, chunk_size) : updates(data, chunk_size));
  next.data.copy_to_host(next.out, blocking::no);
}

std::vector<float> squares(const place_group& group, std::span<const float> input, bug planted) {
  std::array slots{make_slot(group), make_slot(group)};
  std::vector<float> output(input.size());
  for (std::size_t step = 0; step < chunks + slots.size(); ++step) {
    slot& next = slots[step % slots.size()];
    if (step >= slots.size() && planted != bug::early_refill) {
      if (planted != bug::early_read) {
        next.on.sync();
      }
      std::ranges::copy(next.out.read(), &output[(step - slots.size()) * chunk_size]);
    }
    if (step < chunks) {
      start(next, input.subspan(step * chunk_size, chunk_size), planted);
    }
  }
  return output;
}

bool is_right(const place_group& group, bug planted) {
  std::vector<float> input(chunks * chunk_size);
  std::iota(input.begin(), input.end(), 0.0F);
  return std::ranges::equal(squares(group, input, planted), input, {}, {},
                            [](float value) { return value * value; });
}

bool is_reported(bug planted, sim::hazard_kind expected) {
  try {
    sim::for_each_schedule(1, [=](const place_group& group) { return is_right(group, planted); });
  } catch (const sim::hazard_error& hazard) {
    std::cout << hazard.what() << "\n\n";
    return hazard.kind() == expected;
  }
  return false;
}

}  // namespace

int main() {
  try {
    sim::for_each_schedule(20, [](const place_group& group) { return is_right(group, bug::none); });
    const bool passed = is_right(place_group::automatic(), bug::none) &&
                        is_reported(bug::early_read, sim::hazard_kind::read_after_write) &&
                        is_reported(bug::early_refill, sim::hazard_kind::write_after_read) &&
                        is_reported(bug::undeclared_write, sim::hazard_kind::undeclared_write);
    std::cout << (passed ? "The pipeline is right, and each bug was reported.\n" : "Failed.\n");
    return passed ? 0 : 1;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
