// Shows that the hazard checker's time and memory stay flat over a million tasks. Exits with
// status 1 if they do not.

#include <sharded/sharded.hpp>

#include "bench/thread_time.hpp"

#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iomanip>
#include <iostream>
#include <limits>
#include <string_view>

namespace {

using namespace sharded;

constexpr std::size_t tasks = 1'000'000;
constexpr std::size_t stretches_a_tenth = 10;
constexpr std::size_t tasks_a_round = 4;
constexpr std::size_t tasks_between_syncs = 1000;
constexpr std::size_t slice = 16;
constexpr std::size_t slices = 4099;
constexpr double most_growth = 1.25;

enum class streams : std::uint8_t { lasting, made_each_round };

// Four tasks on slices that keep moving: two interleaved writes that run side by side, a read of
// both into a temporary, and an update of that.
void play_round(const place_group& group, streams kind, float* data, std::size_t round) {
  const stream main = group.stream(0);
  const stream side = kind == streams::lasting ? group.stream(1) : group.make_stream(1);
  const place_memory_resource memory(group, 0);
  float* const part = data + (round % slices) * slice;
  const strided column{.count = slice / 2, .stride = 2};
  const auto nothing = [](std::size_t) {};

  make_stream_wait_for(side, main);
  launch(main, "even", 1, nothing, writes(part, column));
  launch(side, "odd", 1, nothing, writes(part + 1, column));
  make_stream_wait_for(main, side);
  auto* const temporary = static_cast<float*>(memory.allocate(main, sizeof(float)));
  launch(main, "gather", 1, nothing, reads(part, slice), writes(temporary, 1));
  launch(main, "scale", 1, nothing, updates(temporary, 1));
  memory.deallocate(main, temporary, sizeof(float));
}

// What the C library has handed out and not got back, which an earlier peak cannot mask.
double heap_mebibytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
}

class long_run {
 public:
  explicit long_run(streams kind)
      : kind_(kind), data_(sharded_array<float>::allocate(group_, {slices * slice, 0})) {}

  // The most heap in use between two stretches of the latest tenth.
  [[nodiscard]] double heap() const { return heap_; }

  // Plays a hundredth of the tasks, and returns the seconds that one took.
  double play_stretch() {
    constexpr std::size_t stretch = tasks / 10 / stretches_a_tenth;
    float* const data = data_.shard(0).data;
    const double seconds = bench::thread_seconds([&] {
      for (std::size_t done = 0; done < stretch; done += tasks_a_round) {
        play_round(group_, kind_, data, round_++);
        if ((done + tasks_a_round) % tasks_between_syncs == 0) {
          group_.check();
        }
      }
    });
    return seconds / stretch;
  }

  void play_tenths(std::size_t tenths) {
    for (std::size_t stretch = 0; stretch < tenths * stretches_a_tenth; ++stretch) {
      play_stretch();
      heap_ = std::max(stretch % stretches_a_tenth == 0 ? 0 : heap_, heap_mebibytes());
    }
  }

 private:
  streams kind_;
  place_group group_ = place_group::simulated(2);
  sharded_array<float> data_;
  std::size_t round_ = 0;
  double heap_ = 0;
};

bool stays_flat(std::string_view name, streams kind) {
  long_run old(kind);
  old.play_tenths(1);
  const double early_heap = old.heap();
  old.play_tenths(9);
  const double late_heap = old.heap();

  // One more tenth takes turns with a new run's first, so both meet the same load on the machine.
  long_run young(kind);
  double early = std::numeric_limits<double>::infinity();
  double late = early;
  for (std::size_t stretch = 0; stretch < stretches_a_tenth; ++stretch) {
    early = std::min(early, young.play_stretch());
    late = std::min(late, old.play_stretch());
  }
  std::cout << std::fixed << std::setprecision(2) << name << ": " << late * 1e6 << " us a task, "
            << late_heap << " MiB of heap; last tenth over first: time " << late / early
            << "x, memory " << late_heap / early_heap << "x\n";
  return late <= most_growth * early && late_heap <= most_growth * early_heap;
}

}  // namespace

int main() {
  try {
    const bool lasting = stays_flat("two lasting streams", streams::lasting);
    const bool churning = stays_flat("a new stream every four tasks", streams::made_each_round);
    return lasting && churning ? 0 : 1;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
