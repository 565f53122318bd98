#include <sharded/algorithm/group_loan.hpp>
#include <sharded/array/buffer.hpp>
#include <sharded/array/host_buffer.hpp>
#include <sharded/mpi/distributed_reductions.hpp>
#include <sharded/mpi/process_set.hpp>

#include <bit>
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
    const std::vector<std::size_t> sizes = processes.all_gather(own.bytes, from.label);
    const std::size_t bytes = std::reduce(sizes.begin(), sizes.end());
    const region all = all_->reserve(home_, bytes, from);
    own_->wait();
    all_->wait();  // The copy of an earlier reduction may still be reading it.
    processes.all_gather_bytes(on_host(own), sizes, on_host(all), from.label);
    if (table_->size() < bytes) {
      *table_ = buffer<std::byte>(home_, std::bit_ceil(bytes), from);
    }
    const region table = table_->memory().part(0, bytes);
    batch work(stream_access::group(home_), from);
    work.copy(home_, copy_kind::host_to_place, table, all);
    work.run(blocking::no);
    return table;
  }

 private:
  stream home_;
  const partition* owners_;
  group_loan<host_buffer> own_;
  group_loan<host_buffer> all_;
  group_loan<buffer<std::byte>> table_;
};

}  // namespace

void reduce_across(const place_group& group, const partition& owners,
                   const std::function<void()>& reduce) {
  gathering_peers peers(group, owners);  // NOLINT(misc-const-correctness): the reductions use it.
  reduce();
}

}  // namespace sharded::detail
