#pragma once

#include "comm/transport.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace sharded::detail {

/// Which process owns which of some consecutive indices. Every rank holds all of it, so a check of
/// a distribution has the same outcome on each. Copies are cheap.
class distribution {
 public:
  /// `sizes` has an entry for each rank.
  distribution(process_link link, std::span<const std::size_t> sizes, std::string_view call);
  /// From each rank's own size. Collective.
  [[nodiscard]] static distribution gather(process_link link, std::size_t own_size,
                                           std::string_view call);

  [[nodiscard]] const process_group& processes() const noexcept { return *link_.processes; }
  [[nodiscard]] const transport& streams() const noexcept { return *link_.streams; }
  [[nodiscard]] std::size_t total() const noexcept { return starts_->back(); }
  [[nodiscard]] std::size_t first(std::size_t rank) const noexcept { return (*starts_)[rank]; }
  [[nodiscard]] std::size_t size(std::size_t rank) const noexcept {
    return first(rank + 1) - first(rank);
  }
  [[nodiscard]] std::size_t own_first() const noexcept;
  [[nodiscard]] std::size_t own_size() const noexcept;
  [[nodiscard]] index_range own() const noexcept { return {own_first(), own_first() + own_size()}; }
  /// `index` is below the total.
  [[nodiscard]] std::size_t owner(std::size_t index) const noexcept;
  /// How many of these indices each rank owns.
  [[nodiscard]] std::vector<std::size_t> counts_of(std::span<const std::int64_t> indices) const;
  [[nodiscard]] std::vector<std::size_t> sizes() const;
  /// The first index of each rank but the first.
  [[nodiscard]] std::vector<std::size_t> boundaries() const;

  /// Of other indices, over the same processes.
  [[nodiscard]] distribution with_sizes(std::span<const std::size_t> sizes,
                                        std::string_view call) const {
    return {link_, sizes, call};
  }
  /// With `width` indices in place of each.
  [[nodiscard]] distribution widened(std::size_t width, std::string_view call) const;
  /// The converse, if `width` divides each size.
  [[nodiscard]] distribution narrowed(std::size_t width, std::string_view call) const;
  /// Refuses unless both are of the same communicator. The names are for the message.
  void check_same_processes(const distribution& model, std::string_view call, std::string_view name,
                            std::string_view model_name) const;
  /// Refuses unless this is `model.widened(width)`.
  void check_matches(const distribution& model, std::size_t width, std::string_view call,
                     std::string_view name, std::string_view model_name) const;

  friend bool operator==(const distribution& a, const distribution& b) noexcept {
    return a.link_ == b.link_ && *a.starts_ == *b.starts_;
  }

 private:
  process_link link_;
  std::shared_ptr<const std::vector<std::size_t>> starts_;  ///< Of each rank, and then the total.
};

/// Runs a step that makes no collective call. If the processes of `owners` all run it, and it
/// throws on one, all throw `collective_error`. With no owners there is only this process.
void together(const distribution* owners, const std::function<void()>& step);

/// The same for work that does make collective calls, each of which begins with `agree` or with
/// `together`. A rank that throws skips the rest, and the others learn of it at their next call.
void collectively(const distribution* owners, const std::function<void()>& work);

/// Throws if another rank has failed within `collectively`.
void agree(const distribution* owners);

/// Whether it holds in every process. Collective.
[[nodiscard]] bool on_all_ranks(const distribution* owners, bool holds, std::string_view call);

/// For the message of a call that is refused under capture, because its transport blocks.
inline constexpr std::string_view blocking_transport_remedy =
    "MPI cannot be part of a graph, so make the call outside the capture";

}  // namespace sharded::detail
