#include <sharded/places/simulator.hpp>

#include "sim/history.hpp"
#include "sim/sim_backend.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/property.hpp"
#include "tests/support/recording_backend.hpp"
#include "tests/support/rig.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <sstream>

namespace sharded::test {
namespace {

using detail::copy_kind;
using tally = std::map<std::string, std::size_t>;

// Makes random calls on a simulator and on the oracle, and compares their verdicts on each. The
// calls come from one seed, so a counterexample shrinks to the shortest prefix that fails.
class random_program {
 public:
  explicit random_program(std::uint64_t seed)
      : random_(seed),
        backend_(record_calls(detail::make_sim_backend({.seed = seed}, log_), oracle_)) {
    for (auto& stream : streams_) {
      stream = backend_->make_stream(below(2), "random");
    }
    for (auto& event : events_) {
      event = backend_->make_event(any_stream(), detail::event_timing::off);
    }
    allocate();
    backend_->synchronize(any_stream());
  }

  void step(tally& outcomes) {
    oracle_.findings.clear();
    std::string verdict;
    try {
      verdict = call_something();
      backend_->throw_pending();
      PROPERTY_ASSERT(oracle_.findings.empty());
    } catch (const sim::hazard_error& hazard) {
      verdict = to_string(hazard.kind());
      if (!oracle_.findings.contains(verdict)) {
        note(hazard.what());
      }
      PROPERTY_ASSERT(oracle_.findings.contains(verdict));
    }
    ++outcomes[verdict];
  }

 private:
  static constexpr std::size_t size = 48;

  std::size_t below(std::size_t bound) { return random_() % bound; }
  detail::stream_handle& any_stream() { return *streams_.at(below(streams_.size())); }
  detail::event_handle& any_event() { return *events_.at(below(events_.size())); }
  std::byte* any_block() {
    return blocks_[blocks_.size() - 1 - below(std::min<std::size_t>(blocks_.size(), 3))];
  }
  std::byte* any_memory() { return below(4) == 0 ? host_.data() : any_block(); }

  // Returns what to count the call as, if it is not a hazard.
  std::string call_something() {
    const std::size_t choice = below(100);
    if (choice < 40) {
      return submit();
    }
    if (choice < 50) {
      return copy();
    }
    if (choice < 86) {
      order();
    } else if (choice < 91) {
      allocate();
    } else if (choice < 95) {
      adopt();
    } else {
      return free();
    }
    return "other";
  }

  memory_access any_access() {
    memory_access access{.mode = static_cast<access_mode>(below(3)), .first = any_memory()};
    const std::size_t shape = below(8);
    if (shape == 0) {
      access.bytes = size;
      return access;
    }
    access.first = static_cast<const std::byte*>(access.first) + below(size / 2);
    access.bytes = below(shape < 4 ? 26 : 4);
    if (shape >= 4) {
      access.count = below(7);
      access.stride = below(9);
    }
    return access;
  }

  std::string submit() {
    detail::task work{.label = "task", .entries = does_nothing()};
    std::generate_n(std::back_inserter(work.accesses), 1 + below(4) / 3,
                    [this] { return any_access(); });
    const bool strided = std::ranges::any_of(work.accesses, [](const memory_access& access) {
      return access.count > 1 && access.bytes != 0 && access.stride > access.bytes;
    });
    backend_->submit(any_stream(), std::move(work));
    return strided ? "clean strided task" : "clean task";
  }

  std::string copy() {
    const auto kind = static_cast<copy_kind>(below(3));
    std::byte* const to = kind == copy_kind::place_to_host ? host_.data() : any_memory();
    const std::byte* const from = kind == copy_kind::host_to_place ? host_.data() : any_memory();
    // One side is in each half, so that they never overlap.
    const std::size_t half = below(2) * (size / 2);
    const detail::copy_request request{kind, to + half + below(8),
                                       from + (size / 2 - half) + below(8), below(17)};
    backend_->copy(any_stream(), request, here());
    return "clean copy";
  }

  void order() {
    detail::event_handle& event = any_event();
    const std::size_t choice = below(20);
    if (choice < 12) {
      backend_->record(event, any_stream());
    }
    if (choice >= 3 && choice < 15) {
      backend_->wait(any_stream(), event);
    } else if (choice == 15) {
      backend_->synchronize(any_stream());
    } else if (choice == 16) {
      backend_->synchronize(event);
    } else if (choice == 17) {
      for (std::size_t polls = below(6); polls != 0 && !backend_->finished(event); --polls) {
      }
      if (below(3) == 0) {
        backend_->checker()->synchronize_polled();
      }
    } else if (choice == 18) {
      auto& replaced = streams_.at(below(streams_.size()));
      replaced.reset();
      replaced = backend_->make_stream(below(2), "later");
    } else if (choice == 19) {
      auto fresh = backend_->make_event(any_stream(), detail::event_timing::off);
      events_.at(below(events_.size())) = std::move(fresh);
    }
  }

  void allocate() {
    const detail::granule_run run{.place = 0, .bytes = backend_->granularity()};
    void* const memory = below(3) == 0 ? backend_->map(size, {&run, 1}, here())
                                       : backend_->allocate(any_stream(), size, 1, here());
    blocks_.push_back(static_cast<std::byte*>(memory));
  }

  void adopt() {
    auto& slot = adoptions_.at(below(adoptions_.size()));
    slot.reset();
    std::byte* const base = below(2) == 0 ? host_.data() : any_block();
    const std::size_t skipped = below(2) * below(size / 2);
    slot = backend_->checker()->adopt({base + skipped, size - skipped - below(2) * below(size / 2)},
                                      here());
  }

  // Leaves the range fit to be unmapped by a later step.
  void retire(std::byte* memory) {
    const detail::event_list last_uses = std::span(events_).first(below(events_.size() + 1));
    backend_->checker()->retire(memory, last_uses, here());
    for (const auto& use : last_uses) {
      while (!backend_->finished(*use)) {
      }
    }
  }

  std::string free() {
    std::byte* const memory = any_block() + (below(16) == 0 ? 1 : 0);
    const std::size_t way = below(6);
    if (way == 0) {
      backend_->unmap(memory, here());
    } else if (way <= 2) {
      retire(memory);
    } else {
      backend_->free(any_stream(), memory, here());
    }
    return "clean free";
  }

  std::mt19937_64 random_;
  std::array<std::byte, size> host_{};
  std::ostringstream log_;
  recording oracle_;
  std::unique_ptr<detail::backend> backend_;
  std::array<std::unique_ptr<detail::stream_handle>, 3> streams_;
  std::array<std::unique_ptr<detail::event_handle>, 3> events_;
  std::array<std::unique_ptr<detail::handle>, 3> adoptions_;
  std::vector<std::byte*> blocks_;
};

TEST_CASE("the checker agrees with the oracle on random programs", "[SIM-1]") {
  tally outcomes;
  check_property(
      [&outcomes] {
        random_program program(draw_seed());
        for (std::size_t steps = draw(0, 120); steps != 0; --steps) {
          program.step(outcomes);
        }
      },
      600);

  std::vector<std::string> expected{"clean task", "clean strided task", "clean copy", "clean free"};
  for (int kind = 0; kind <= static_cast<int>(sim::hazard_kind::uninitialized_read); ++kind) {
    expected.emplace_back(to_string(static_cast<sim::hazard_kind>(kind)));
  }
  for (const std::string& outcome : expected) {
    INFO("the generator must reach: " << outcome);
    CHECK(outcomes[outcome] >= 20);
  }
}

using detail::simulated::address;
using detail::simulated::byte_runs;

// Bytes below 5000 * scale.
byte_runs draw_runs(std::size_t scale) {
  const std::size_t bytes = draw(1, 4 * scale);
  return {.first = draw(0, 100 * scale),
          .bytes = bytes,
          .count = draw(1, 100),
          .stride = bytes + draw(1, 40 * scale)};
}

bool has_byte(const byte_runs& runs, address byte) {
  return byte >= runs.first && byte < runs.end() && (byte - runs.first) % runs.stride < runs.bytes;
}

std::optional<address> first_byte(const byte_runs& of, const std::function<bool(address)>& wanted) {
  for (std::size_t i = 0; i < of.count; ++i) {
    for (address byte = of.run(i).begin; byte < of.run(i).end; ++byte) {
      if (wanted(byte)) {
        return byte;
      }
    }
  }
  return std::nullopt;
}

TEST_CASE("the overlap of strided ranges is exact", "[SIM-4]") {
  std::array<std::size_t, 2> outcomes{};
  check_property(
      [&outcomes] {
        const byte_runs a = draw_runs(1);
        const byte_runs b = draw_runs(1);
        const auto expected = first_byte(a, [&b](address byte) { return has_byte(b, byte); });
        const auto found = first_overlap(a, b);
        PROPERTY_ASSERT(expected == (found ? std::optional(found->begin) : std::nullopt));
        ++outcomes.at(found ? 1 : 0);
      },
      2000);
  CHECK(std::ranges::min(outcomes) > 100);
}

TEST_CASE("written bytes are tracked exactly across words and pages", "[SIM-8]") {
  check_property([] {
    constexpr std::size_t scale = 50;
    detail::simulated::written_bytes tracked({.begin = 0, .end = 5000 * scale});
    std::vector<byte_runs> writes;
    for (std::size_t left = draw(1, 4); left != 0; --left) {
      const std::size_t bytes = draw(1, 3000 * scale);
      writes.push_back(draw(0, 1) == 0 ? draw_runs(scale)
                                       : byte_runs{draw(0, 100 * scale), bytes, 1, bytes});
      tracked.add(writes.back());
      PROPERTY_ASSERT(!tracked.first_missing(writes.back()));
    }
    const byte_runs read = draw_runs(scale);
    PROPERTY_ASSERT(tracked.first_missing(read) == first_byte(read, [&writes](address byte) {
                      return std::ranges::none_of(
                          writes, [byte](const byte_runs& runs) { return has_byte(runs, byte); });
                    }));
  });
}

}  // namespace
}  // namespace sharded::test
