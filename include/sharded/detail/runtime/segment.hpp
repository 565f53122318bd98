#pragma once

#include <sharded/detail/runtime/task.hpp>
#include <sharded/places/stream.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail {

class stream_state;

/// Up to this many streams wait for one another directly. More are joined on one of them first.
inline constexpr std::size_t max_direct_waits = 8;

/// The calls on some memory that may not have finished. It is how calls on containers take effect
/// in program order. The group's mutex guards it.
class history {
 public:
  /// Makes `later` wait for every use that conflicts with an access in this mode.
  ///
  /// If that takes many waits, `later` stands for those uses from then on. So N streams that each
  /// need N others take 2N waits, not N^2.
  void order(const std::shared_ptr<stream_state>& later, access_mode mode);
  /// Starts a write that `order` has put after every use so far, so those can be forgotten.
  void forget_uses() noexcept;
  /// Remembers an access that ends with the stream's tick.
  void note(const std::shared_ptr<stream_state>& by, std::uint64_t tick, access_mode mode);
  /// Counts everything now on the stream as a write, after every use so far.
  void claim(const std::shared_ptr<stream_state>& by);

  /// For a read of all the parts by many streams: a history with the writes of all, to `order` the
  /// readers with, and one that the parts share, to `note` them in.
  [[nodiscard]] static history writes_of(std::span<history* const> parts);
  [[nodiscard]] static history& shared_reads_of(std::span<history* const> parts);

 private:
  /// Keeps one read a stream, and none that the host knows to have finished. Without this, an array
  /// that is only ever read would keep every stream that read it.
  void forget_finished_readers();

  struct use {
    std::shared_ptr<stream_state> by;
    std::uint64_t tick = 0;
  };

  static void follow_all(const std::shared_ptr<stream_state>& later, std::vector<use>& uses);

  std::vector<use> writes_;  ///< Those of the last call that wrote.
  std::vector<use> reads_;   ///< Since then.
  std::size_t reads_kept_ = 0;
  std::shared_ptr<history> shared_reads_;  ///< Further reads since then.
};

/// How a container came to its end.
enum class ending : std::uint8_t {
  destroyed,
  emptied,   ///< A container with no memory was assigned over it.
  replaced,  ///< Any other was.
};

/// What has become of one container or slice. It outlives it.
struct fate;

/// Tells whether a container has been assigned over, so that what kept its memory is out of date.
///
/// A slice that still exists answers for itself. One that is gone, such as a temporary, stood for
/// what it was taken from, which then answers for it.
class assignment_watch {
 public:
  /// `destroyed` if there has been no such assignment.
  [[nodiscard]] ending assigned() const noexcept;
  /// Takes the slices and adopted arrays that have ended so far for temporaries, as those that a
  /// loop assigns to one variable are.
  void excuse_views() noexcept;

 private:
  friend class identity;
  std::vector<std::shared_ptr<const fate>> line_;
  std::uint64_t excused_until_ = 0;
};

/// One container or slice, as distinct from its memory, which it may share, and from the variable
/// that holds it, which a move changes.
class identity {
 public:
  enum class role : std::uint8_t { owner, view };

  /// Given a `source`, it is a slice of that.
  explicit identity(role kind, const identity* source = nullptr);
  identity(const identity&) = delete;
  identity& operator=(const identity&) = delete;
  ~identity();

  /// Only the first call counts.
  void end(ending how) noexcept;
  /// The array has other memory or another size, which outdates its slices. `call` is a literal.
  void reshape(std::string_view call) noexcept;
  /// Refuses a slice that is outdated.
  void check_current(std::string_view call) const;

  /// The same for the life of any of its watches.
  [[nodiscard]] const fate* key() const noexcept { return line_.front().get(); }
  [[nodiscard]] assignment_watch watch() const;

 private:
  /// Its own, then those of the slices that it was taken through, and last the array's.
  std::vector<std::shared_ptr<fate>> line_;
  std::uint64_t shape_;  ///< The array's, when this was made or reshaped.
};

/// What keeps segments and their memory alive. A graph shares it.
class memory_owner : public std::enable_shared_from_this<memory_owner> {
 public:
  /// Makes the graphs that were recorded on it stale. `call` is a string literal.
  void invalidate(std::string_view call) noexcept {
    ++revision_;
    invalidated_by_ = call;
  }
  [[nodiscard]] std::uint64_t revision() const noexcept { return revision_; }
  [[nodiscard]] std::string_view invalidated_by() const noexcept { return invalidated_by_; }

  /// A capture of the caller's has recorded it, and that graph does not keep it alive.
  void lend() noexcept { lent_ = true; }
  [[nodiscard]] bool lent() const noexcept { return lent_; }

 private:
  bool lent_ = false;
  std::uint64_t revision_ = 0;
  std::string_view invalidated_by_;
};

/// The memory of one shard: its stream, and the calls on it.
class segment {
 public:
  segment(const stream& home, memory_owner& owner) noexcept : home_(home), owner_(&owner) {}

  [[nodiscard]] const stream& home() const noexcept { return home_; }
  [[nodiscard]] const std::shared_ptr<stream_state>& home_state() const noexcept {
    return internals::state(home_);
  }
  [[nodiscard]] memory_owner& owner() const noexcept { return *owner_; }
  /// Of the calls outside captures. A `sequencer` knows which history a call belongs in.
  [[nodiscard]] history& eager_history() noexcept { return history_; }

 private:
  stream home_;
  memory_owner* owner_;
  history history_;
};

/// Bytes that a task uses. With an owner, the library orders the task against other calls.
struct region {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  segment* owner = nullptr;
  const identity* container = nullptr;  ///< The array or slice through which they were named.

  [[nodiscard]] region part(std::size_t offset, std::size_t length) const noexcept {
    return {.data = data + offset, .bytes = length, .owner = owner, .container = container};
  }
  template <class T>
  [[nodiscard]] T* as() const noexcept {
    return reinterpret_cast<T*>(data);
  }
};

/// Stream-ordered temporary memory. It is freed in its stream's order when the last copy ends, so
/// keep one until the work that uses it has been enqueued.
struct temp_buffer {
  region memory{};
  std::shared_ptr<const void> owner{};
  /// What it replaced, and a graph of the caller's may still use.
  std::shared_ptr<const temp_buffer> outgrown{};
};

/// The caller's own memory, which the library does not order.
template <class T>
[[nodiscard]] region untracked(const T* data, std::size_t count) noexcept {
  // A region has no constness of its own: the mode of each access says what is done to it.
  // NOLINTNEXTLINE(*-const-cast)
  return {.data = reinterpret_cast<std::byte*>(const_cast<T*>(data)), .bytes = count * sizeof(T)};
}

[[nodiscard]] bool overlap(const region& a, const region& b) noexcept;

}  // namespace sharded::detail
