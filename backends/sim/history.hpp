#pragma once

#include <sharded/detail/runtime/task.hpp>

#include "sim/clocks.hpp"

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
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

[[nodiscard]] inline interval interval_of(std::span<const std::byte> bytes) noexcept {
  return {.begin = address_of(bytes.data()), .end = address_of(bytes.data()) + bytes.size()};
}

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
/// Whatever follows a write follows the accesses that the write covers, and whatever follows a
/// stream's latest read of a range follows its earlier ones. Neither kind is kept, nor is anything
/// that the host has waited for.
class history {
 public:
  /// The latest write or update that `now` does not follow; failing that, unless `mode` is a read,
  /// the latest such read.
  [[nodiscard]] std::optional<conflict> find_conflict(const byte_runs& runs, access_mode mode,
                                                      const vector_clock& now) const;
  void add(const byte_runs& runs, access_mode mode, const step_ptr& by);
  void forget_within(const byte_runs& runs);

 private:
  // The reads, or the writes and updates, by the bytes that they touch.
  class table {
   public:
    [[nodiscard]] std::optional<conflict> search(const byte_runs& runs,
                                                 const vector_clock& now) const;
    void add(const byte_runs& runs, access_mode mode, const step_ptr& by);
    void forget_within(const byte_runs& runs);

   private:
    struct use {
      step_ptr by;
      access_mode mode;
    };
    using use_list = std::vector<use>;  // In program order.
    // Ranges of about one length sort together, which bounds how early an overlapping one starts.
    using key = std::pair<unsigned, byte_runs>;

    // Calls `visit` with each entry of `ranges` that may overlap the runs.
    template <class Ranges, class Visit>
    void visit_near(Ranges& ranges, const byte_runs& runs, const Visit& visit) const;
    void summarize(const vector_clock& now) const;
    void forget_finished();

    std::map<key, use_list> ranges_;
    std::uint64_t length_classes_ = 0;  // A bit for each that `ranges_` has.
    std::uint64_t latest_ = 0;
    std::size_t additions_ = 0;  // Since `forget_finished`, as `kept_` is what that left.
    std::size_t kept_ = 0;
    // Whatever follows `summary_` follows all the uses up to that serial number. So when many
    // streams have waited for the same point, only the first of them has to look at each use.
    mutable moment summary_;
    mutable std::uint64_t summarized_until_ = 0;
    mutable std::size_t visits_ = 0;  // Since `summarize`, which they pay for.
  };

  table reads_;
  table writes_;
};

}  // namespace sharded::detail::simulated
