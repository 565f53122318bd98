#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace sharded::detail {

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

}  // namespace sharded::detail
