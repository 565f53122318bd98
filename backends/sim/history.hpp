#pragma once

#include <sharded/detail/runtime/task.hpp>

#include "sim/clocks.hpp"

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

// What has happened to a range of memory: which of its bytes have been written, and which accesses
// to them may still be in flight. Both take their bytes as `byte_runs`.
namespace sharded::detail::simulated {

using address = std::uintptr_t;

[[nodiscard]] inline address address_of(const void* pointer) noexcept {
  return reinterpret_cast<address>(pointer);
}

/// The bytes from `begin` up to `end`.
struct interval {
  address begin = 0;
  address end = 0;
};

/// A set of bytes that is not empty: one run, or several equal runs with gaps between them.
struct byte_runs {
  address first = 0;
  std::size_t bytes = 0;
  std::size_t count = 1;
  std::size_t stride = 0;  ///< More than `bytes`, unless there is one run.

  [[nodiscard]] static byte_runs of(interval whole) noexcept {
    return {.first = whole.begin, .bytes = whole.end - whole.begin};
  }
  /// For an access that is not empty. One that would wrap around ends at the last address.
  [[nodiscard]] static byte_runs of(const memory_access& access) noexcept;

  [[nodiscard]] interval run(std::size_t index) const noexcept {
    return {.begin = first + (index * stride), .end = first + (index * stride) + bytes};
  }
  [[nodiscard]] address end() const noexcept { return run(count - 1).end; }

  friend auto operator<=>(const byte_runs&, const byte_runs&) = default;
};

/// The first run of bytes that is in both. Equal strides take constant time.
[[nodiscard]] std::optional<interval> first_overlap(const byte_runs& a,
                                                    const byte_runs& b) noexcept;

/// Which bytes of an allocation have been written. Only a page that is partly written has a
/// bitmap, and once everything is written both calls take constant time.
class written_bytes {
 public:
  explicit written_bytes(interval whole);

  /// In both, `runs` lies within the whole.
  void add(const byte_runs& runs);
  [[nodiscard]] std::optional<address> first_missing(const byte_runs& runs) const;

 private:
  struct page {
    std::size_t missing = 0;
    std::vector<std::uint64_t> bits{};  // Empty if no byte is written, or all are.
  };

  void add_to_page(page& part, std::size_t begin, std::size_t end);

  address base_;
  std::size_t missing_;
  std::vector<page> pages_;
};

/// An earlier access that a new one is not ordered after.
struct conflict {
  step_ptr earlier;
  access_mode mode;
  interval bytes;  ///< The first run that the two share.
};

/// The accesses to some memory that may still be in flight.
///
/// Whatever follows a stream's latest access to a byte follows its earlier ones too, so only the
/// latest of each mode and stream is kept, until the host has waited for them.
class history {
 public:
  /// The latest write or update that `now` does not follow; failing that, unless `mode` is a read,
  /// the latest such read.
  [[nodiscard]] std::optional<conflict> find_conflict(const byte_runs& runs, access_mode mode,
                                                      const vector_clock& now) const;
  void add(const byte_runs& runs, access_mode mode, const step_ptr& by);

 private:
  // The reads, the writes or the updates of one stream.
  class track {
   public:
    track(access_mode mode, step_ptr latest) noexcept : mode_(mode), latest_(std::move(latest)) {}

    [[nodiscard]] access_mode mode() const noexcept { return mode_; }
    [[nodiscard]] const step& latest() const noexcept { return *latest_; }

    void add(const byte_runs& runs, const step_ptr& by);
    // Replaces `found` with any later conflict.
    void search(const byte_runs& runs, const vector_clock& now,
                std::optional<conflict>& found) const;

   private:
    struct piece {
      address end;
      step_ptr by;
    };

    void cut_at(address at);
    void forget_finished();

    access_mode mode_;
    step_ptr latest_;
    std::map<address, piece> pieces_;  // Disjoint, by first address.
    std::map<byte_runs, step_ptr> strided_;
    std::size_t size_after_forgetting_ = 0;
  };

  // Searches the reads, or else the writes and the updates.
  [[nodiscard]] std::optional<conflict> search(const byte_runs& runs, access_mode earlier,
                                               const vector_clock& now) const;

  std::vector<track> tracks_;
};

}  // namespace sharded::detail::simulated
