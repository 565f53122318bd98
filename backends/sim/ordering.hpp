#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <source_location>
#include <string>
#include <vector>

// Happens-before. Whatever the host has waited for precedes everything enqueued from then on, so
// that knowledge is kept once, in the lanes, and clocks hold only what is newer. A clock therefore
// stays as small as the work in flight, however many streams have come and gone.
namespace sharded::detail::simulated {

/// The identity of a stream, which outlives the stream for as long as anything refers to it.
struct lane {
  std::uint64_t id = 0;
  std::size_t place = 0;
  std::string name{};
  std::uint64_t host_seen = 0;  ///< The host has waited for the steps up to this serial number.
};

/// A call that touches memory: a task, a copy, an allocation or a free.
struct step {
  std::string label{};
  std::source_location where{};
  std::shared_ptr<lane> stream{};  ///< Null for a call that takes effect at once, on the host.
  std::uint64_t serial = 0;        ///< Ascends in program order.
};

using step_ptr = std::shared_ptr<const step>;

/// The steps that precede some point. An empty clock stands for the host's present.
class vector_clock {
 public:
  [[nodiscard]] bool follows(const step& earlier) const noexcept;
  /// Whether the host has waited for everything in this clock.
  [[nodiscard]] bool seen_by_host() const noexcept;

  /// Takes in a step of a stream, and so the stream's earlier steps.
  void advance(const step& latest);
  void join(const vector_clock& other);
  /// The host has waited for this point.
  void show_to_host() noexcept;

 private:
  friend class polled_steps;

  struct entry {
    std::shared_ptr<lane> stream;
    std::uint64_t serial;

    [[nodiscard]] std::uint64_t id() const noexcept { return stream->id; }
    [[nodiscard]] bool seen_by_host() const noexcept { return serial <= stream->host_seen; }
  };

  void raise(const entry& known);

  std::vector<entry> entries_;  // By ascending id.
};

/// Steps that a poll has found finished, and that the host has not waited for.
class polled_steps {
 public:
  void add(const vector_clock& finished);
  /// The host has waited for them all.
  void show_to_host() noexcept;

 private:
  // Weak, because nothing can race the steps of a lane that nothing refers to.
  std::map<std::weak_ptr<lane>, std::uint64_t, std::owner_less<>> latest_;
  std::size_t size_after_forgetting_ = 0;
};

}  // namespace sharded::detail::simulated
