#include <sharded/algorithm/group_loan.hpp>
#include <sharded/array/buffer.hpp>
#include <sharded/array/host_buffer.hpp>
#include <sharded/mpi/distributed_reductions.hpp>
#include <sharded/mpi/mpi_calls.hpp>
#include <sharded/mpi/process_set.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/quietly.hpp>

#include <algorithm>
#include <bit>
#include <exception>
#include <limits>
#include <numeric>

namespace sharded::detail {
namespace {

/// Every rank gathers the subtrees of all, and then finds the root by itself.
class gathering_peers final : public reduction_peers {
 public:
  gathering_peers(const place_group& group, const partition& owners)
      : home_(group.stream(0)), owners_(&owners), own_(group), all_(group), table_(group) {}

  [[nodiscard]] std::size_t first_term() const noexcept override { return owners_->own_first(); }
  [[nodiscard]] std::size_t all_terms() const noexcept override { return owners_->total(); }

  [[nodiscard]] region own_table(std::size_t bytes, const origin& from) override {
    return own_->reserve(home_, bytes, from);
  }

  [[nodiscard]] region join_tables(const region& own, const origin& from) override {
    const process_set& processes = owners_->processes();
    own_->wait();
    all_->wait();  // The copy of an earlier reduction may still be reading it.
    const std::vector<offer> offers =
        share({.bytes = own.bytes, .room = std::min(all_->size(), table_->size())}, nullptr);
    std::vector<std::size_t> sizes(offers.size());
    std::ranges::transform(offers, sizes.begin(), &offer::bytes);
    const std::size_t bytes = std::reduce(sizes.begin(), sizes.end());
    if (std::ranges::min(offers, {}, &offer::room).room < bytes) {
      processes.together([&] { grow(bytes, from); });
    }
    const region all = all_->reserve(home_, bytes, from);
    processes.all_gather_bytes(on_host(own), sizes, on_host(all), from.label);
    const region table = table_->memory().part(0, bytes);
    batch work(stream_access::group(home_), from);
    work.copy(home_, copy_kind::host_to_place, table, all);
    work.run(blocking::no);
    return table;
  }

  /// Tells the other ranks of a failure, unless they have already gone on with this one's subtrees.
  void pass_on(const std::exception_ptr& failure) {
    if (!has_shared_) {
      static_cast<void>(share({.bytes = failed, .room = 0}, failure));
    }
  }

 private:
  /// What each rank says first.
  struct offer {
    std::size_t bytes;  ///< Of its subtrees.
    std::size_t room;   ///< For those of all.
  };
  static constexpr std::size_t failed = std::numeric_limits<std::size_t>::max();

  [[nodiscard]] std::vector<offer> share(const offer& own, const std::exception_ptr& failure) {
    has_shared_ = true;
    std::vector<offer> offers = owners_->processes().all_gather(own, "reduce");
    if (std::ranges::count(offers, failed, &offer::bytes) != 0) {
      owners_->processes().together([&] {
        if (failure) {
          std::rethrow_exception(failure);
        }
      });
    }
    return offers;
  }

  void grow(std::size_t bytes, const origin& from) {
    static_cast<void>(all_->reserve(home_, bytes, from));
    if (table_->size() < bytes) {
      *table_ = buffer<std::byte>(home_, std::bit_ceil(bytes), from);
    }
  }

  stream home_;
  const partition* owners_;
  group_loan<host_buffer> own_;
  group_loan<host_buffer> all_;
  group_loan<buffer<std::byte>> table_;
  bool has_shared_ = false;
};

}  // namespace

void reduce_across(const place_group& group, const partition& owners, std::string_view call,
                   const std::function<void()>& reduce) {
  const eager_scope scope(group_access::state(group), call, mpi_remedy);
  gathering_peers peers(group, owners);
  if (const std::exception_ptr failure = quietly(reduce)) {
    peers.pass_on(failure);
    std::rethrow_exception(failure);
  }
}

}  // namespace sharded::detail
