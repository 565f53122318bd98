#pragma once

#include <sharded/core/fail.hpp>
#include <sharded/mpi/processes.hpp>

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace sharded::detail {

/// The library's own duplicate of an `MPI_Comm`, on which failures return, with the collectives on
/// small host values that the containers need.
class process_set {
 public:
  /// MPI counts in `int`.
  static constexpr std::size_t usual_message_limit = std::size_t{1} << 30U;

  /// Collective. A longer transfer than `message_limit` bytes goes as several messages.
  process_set(MPI_Comm original, std::string_view call,
              std::size_t message_limit = usual_message_limit);
  process_set(const process_set&) = delete;
  process_set& operator=(const process_set&) = delete;
  ~process_set();

  [[nodiscard]] MPI_Comm handle() const noexcept { return handle_; }
  [[nodiscard]] std::size_t rank() const noexcept { return rank_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t message_limit() const noexcept { return message_limit_; }

  void together(const std::function<void()>& step) const { fail_together(handle_, step); }

  /// The value of each rank.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  [[nodiscard]] std::vector<T> all_gather(const T& own, std::string_view call) const {
    std::vector<T> all(size_);
    all_gather_equal(&own, sizeof(T), all.data(), call);
    return all;
  }
  /// The bytes of each rank, back to back, given how many each has.
  void all_gather_bytes(std::span<const std::byte> own, std::span<const std::size_t> sizes,
                        std::span<std::byte> all, std::string_view call) const;
  /// From this rank's number for each rank, the number that each has for this one.
  [[nodiscard]] std::vector<std::size_t> all_to_all(std::span<const std::size_t> own,
                                                    std::string_view call) const;

  /// Throws `collective_error` unless every rank has the same value.
  template <class T>
  void check_same(const T& own, std::string_view call, std::string_view name) const {
    const std::vector<T> all = all_gather(own, call);
    for (std::size_t other = 1; other < size_; ++other) {
      if (all[other] != all[0]) {
        throw collective_error(error_code::invalid_argument,
                               concat(call, ": rank 0 and rank ", other, " differ in ", name,
                                      "; give every rank the same"),
                               static_cast<int>(other));
      }
    }
  }
  /// Throws `collective_error` unless all name the same rank.
  [[nodiscard]] std::size_t agreed_root(int root, std::string_view call) const;

 private:
  void all_gather_equal(const void* own, int bytes, void* all, std::string_view call) const;

  MPI_Comm handle_ = MPI_COMM_NULL;
  std::size_t rank_ = 0;
  std::size_t size_ = 0;
  std::size_t message_limit_;
};

}  // namespace sharded::detail
