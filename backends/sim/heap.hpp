#pragma once

#include <sharded/places/simulator.hpp>

#include "core/split.hpp"
#include "sim/history.hpp"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <vector>

// The simulated places' memory. The heap hands out blocks, and each block is a poisoned buffer on
// the host together with its history.
namespace sharded::detail::simulated {

/// The host memory behind a simulated allocation: exactly as large as asked, and born poisoned.
class poisoned_buffer {
 public:
  /// Only this much of a larger buffer is poisoned, half at each end, so that a huge array costs
  /// no time or memory until it is used.
  static constexpr std::size_t max_poisoned = std::size_t{128} << 20U;

  /// `data()` is null if the host has no room.
  poisoned_buffer(std::size_t bytes, std::size_t alignment) noexcept;

  [[nodiscard]] std::byte* data() const noexcept { return data_.get(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Poisons it again, for AddressSanitizer too, and keeps at most `max_poisoned` bytes resident.
  void retire() noexcept;
  /// Makes retired memory usable again, still poisoned.
  void renew() noexcept;
  [[nodiscard]] bool is_retired() const noexcept { return is_retired_; }

 private:
  struct release {
    void operator()(std::byte* memory) const noexcept;
  };

  std::unique_ptr<std::byte, release> data_;
  std::size_t size_;
  bool is_retired_ = false;
};

/// A graph's block keeps its address from launch to launch, and counts as freed between them.
enum class block_origin : std::uint8_t { pool, live_graph, destroyed_graph };

/// An allocation or a mapping, live or in quarantine.
struct block {
  poisoned_buffer memory;
  std::vector<granule_run> charges;
  step_ptr allocated;  ///< On no stream, for a mapping.
  written_bytes written;
  step_ptr freed{};
  history accesses{};
  block_origin made_by = block_origin::pool;

  /// For the checker the block has ended, though it may still take up its places' capacity.
  void mark_freed(const step_ptr& by);

  [[nodiscard]] interval bytes() const noexcept {
    const address first = address_of(memory.data());
    return {.begin = first, .end = first + memory.size()};
  }
};

/// For the program a block ends at the call that frees it. For the tasks it ends when that has run.
enum class point_of_view : std::uint8_t { program, tasks };

/// The places' memory. Freed blocks keep their addresses for a while, so that a stale pointer is
/// recognized and never mistaken for one into a new block.
class heap {
 public:
  explicit heap(const sim::options& options);

  /// Throws `error_code::out_of_memory` if a place has no room. Null if the host has none.
  [[nodiscard]] block* allocate(std::size_t bytes, std::size_t alignment,
                                std::span<const granule_run> charges, const step_ptr& by);
  /// Gives the places their capacity back, and puts a block that is marked freed in quarantine.
  void release(const block& freed);
  /// Allocates a graph's block again. Throws if its place has no room.
  void revive(block& freed, const step_ptr& by);
  /// The block's graph has ended, so its address may be given up once it is freed.
  void orphan(block& of_graph);

  [[nodiscard]] bool quarantine_is_full() const noexcept;
  /// Each returns blocks to the host, oldest first, so no work may be pending.
  void halve_quarantine() noexcept;
  void empty_quarantine() noexcept;

  /// The block that has this byte, or null.
  [[nodiscard]] block* find(address byte) noexcept;
  /// The first block that starts inside `bytes`, or null.
  [[nodiscard]] const block* find_start(interval bytes) const noexcept;
  /// The blocks that were not freed, in program order.
  [[nodiscard]] std::vector<const block*> live_blocks(point_of_view view) const;

 private:
  void check_capacity(std::span<const granule_run> charges, const step& by) const;
  void account_for(const block& made) noexcept;
  void quarantine(const block& freed);
  void shrink_quarantine(std::size_t blocks, std::size_t bytes) noexcept;

  std::vector<std::size_t> capacities_;
  std::vector<std::size_t> used_;
  std::size_t host_bytes_free_;
  std::map<address, block> blocks_;
  std::deque<const block*> quarantine_;
  std::size_t quarantined_bytes_ = 0;
};

}  // namespace sharded::detail::simulated
