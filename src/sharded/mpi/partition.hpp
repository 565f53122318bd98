#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail {

class process_set;

/// Which rank owns which of some consecutive indices. Every rank holds all of it, so a check of a
/// partition has the same outcome on each. Copies are cheap.
class partition {
 public:
  /// `sizes` has an entry for each rank.
  partition(std::shared_ptr<const process_set> processes, std::span<const std::size_t> sizes,
            std::string_view call);
  /// From each rank's own size. Collective.
  [[nodiscard]] static partition gather(std::shared_ptr<const process_set> processes,
                                        std::size_t own_size, std::string_view call);

  [[nodiscard]] const process_set& processes() const noexcept { return *processes_; }
  [[nodiscard]] std::size_t total() const noexcept { return starts_->back(); }
  [[nodiscard]] std::size_t first(std::size_t rank) const noexcept { return (*starts_)[rank]; }
  [[nodiscard]] std::size_t size(std::size_t rank) const noexcept {
    return first(rank + 1) - first(rank);
  }
  [[nodiscard]] std::size_t own_first() const noexcept;
  [[nodiscard]] std::size_t own_size() const noexcept;
  /// `index` is below the total.
  [[nodiscard]] std::size_t owner(std::size_t index) const noexcept;
  /// The first index of each rank but the first.
  [[nodiscard]] std::vector<std::size_t> boundaries() const;

  /// With `width` indices in place of each.
  [[nodiscard]] partition widened(std::size_t width, std::string_view call) const;
  /// Refuses unless this is `model.widened(width)`. The names are for the message.
  void check_matches(const partition& model, std::size_t width, std::string_view call,
                     std::string_view name, std::string_view model_name) const;

  friend bool operator==(const partition& a, const partition& b) noexcept {
    return a.processes_ == b.processes_ && *a.starts_ == *b.starts_;
  }

 private:
  std::shared_ptr<const process_set> processes_;
  std::shared_ptr<const std::vector<std::size_t>> starts_;  ///< Of each rank, and then the total.
};

}  // namespace sharded::detail
