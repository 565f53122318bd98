#pragma once

#include <sharded/comm/verb_request.hpp>
#include <sharded/places/segment.hpp>
#include <sharded/seam/origin.hpp>

#include <cstddef>
#include <vector>

namespace sharded::detail {

/// One rank's call of a verb, as the bytes that it has for each rank and expects from each.
class rank_call {
 public:
  /// Refuses a bad root or peer, a null buffer, a bad list, and buffers that overlap.
  rank_call(const verb_request& request, std::size_t rank, std::size_t ranks, const stream& on,
            std::source_location where);

  /// The library's own call, on memory that it orders. The ranks have agreed on the sizes before,
  /// so a transport need not check them. Each side is one part for all ranks, or a part for each.
  rank_call(const origin& from, const stream& on, std::size_t rank, verb_flow flow,
            std::size_t peer, std::vector<region> sent, std::vector<region> received) noexcept;

  [[nodiscard]] bool is_agreed() const noexcept { return is_agreed_; }
  [[nodiscard]] const origin& site() const noexcept { return from_; }
  [[nodiscard]] const stream& on() const noexcept { return on_; }
  [[nodiscard]] std::size_t rank() const noexcept { return rank_; }
  [[nodiscard]] std::size_t root() const noexcept { return root_; }
  [[nodiscard]] verb_flow flow() const noexcept { return flow_; }
  [[nodiscard]] const fold_kernel& fold() const noexcept { return fold_; }
  [[nodiscard]] std::size_t element_bytes() const noexcept { return element_bytes_; }

  /// Empty where nothing passes.
  [[nodiscard]] region sent_to(std::size_t peer) const noexcept;
  [[nodiscard]] region received_from(std::size_t peer) const noexcept;

  /// Refuses unless `receiver` expects just what this call has for it.
  void check_delivery(const rank_call& receiver) const;
  /// Refuses unless `other` is its rank's part of the same collective.
  void check_agreement(const rank_call& other) const;

 private:
  [[nodiscard]] bool joins(std::size_t sender, std::size_t receiver) const noexcept;
  /// One part for all ranks, or a part for each.
  [[nodiscard]] std::vector<region> cut(const verb_buffer& buffer, std::string_view side,
                                        std::size_t ranks) const;
  void check_overlap() const;

  origin from_;
  stream on_;
  std::size_t rank_;
  std::size_t root_;
  verb_flow flow_;
  std::size_t element_bytes_;
  fold_kernel fold_;
  std::vector<region> sent_;
  std::vector<region> received_;
  bool is_agreed_ = false;
};

}  // namespace sharded::detail
