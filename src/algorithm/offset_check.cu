#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/entries.hpp>
#include <sharded/places/atomic.hpp>

#include "algorithm/offset_check.hpp"
#include "array/buffer.hpp"
#include "runtime/group_state.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace sharded::detail {
namespace {

/// Of the calls that find a fault, only the one that sets `claimed` writes it.
struct fault_slot {
  unsigned claimed;
  offset_fault fault;
};

struct clear_fault {
  fault_slot* fault;
  SHARDED_FN void operator()(std::size_t /*i*/) const { *fault = {}; }
};

/// Where calls that do not wait leave their first fault, until the group is checked.
///
/// Only a call with bad offsets writes it, so calls and graphs share it with no order among them.
/// Each device has its own, since the link between two may have no atomics.
class late_fault {
 public:
  /// The group's lock is held. It may be capturing, so the memory has a stream apart.
  [[nodiscard]] static std::shared_ptr<const late_fault> of(const place_group& group, int device,
                                                            const origin& from) {
    group_state& state = internals::state(group);
    const bool capturing = state.captures().current() != nullptr;
    const std::span<const place> places = group.places();
    const auto first = static_cast<std::size_t>(std::ranges::find(places, device, &place::device) -
                                                places.begin());
    auto& kept = group.lib_state<std::shared_ptr<const late_fault>>(first);
    if (!kept) {
      const auto aside = internals::make<stream>(
          state.shared_from_this(),
          state.make_state(first, "faults", stream_state::ownership::aside));
      const auto made = std::make_shared<const late_fault>(aside, from);
      if (capturing) {
        made->clear_beside_capture(from);
      } else {
        made->clear(from, blocking::no);
      }
      state.watch([weak = std::weak_ptr(made)] {
        if (const auto faults = weak.lock()) {
          faults->poll();
        }
      });
      kept = made;
    }
    if (capturing) {
      internals::state(kept->home())->synchronize();  // A node cannot wait for the clearing.
    }
    return kept;
  }

  late_fault(const stream& aside, const origin& from) : fault_(aside, 1, from) {}

  [[nodiscard]] region memory() const noexcept { return fault_.memory(); }

 private:
  [[nodiscard]] const stream& home() const noexcept { return memory().owner->home(); }
  [[nodiscard]] task_entries clearing() const {
    return make_index_entries(1, clear_fault{fault_.data()});
  }

  void clear(const origin& from, blocking mode) const {
    batch work(internals::group(home()), from);
    work.add(home(), clearing()).writes(memory());
    work.run(mode);
  }

  /// A batch would be recorded.
  void clear_beside_capture(const origin& from) const {
    internals::group(home()).backend().submit(
        internals::state(home())->handle(),
        {.label = std::string(from.label),
         .where = from.where,
         .accesses = {{access_mode::write, memory().data, memory().bytes}},
         .entries = clearing()});
  }

  void poll() const {
    const origin from{.label = "check"};
    fault_slot slot{};
    fault_.download(std::span(&slot, 1), from);
    if (slot.fault.found) {
      clear(from, blocking::yes);
    }
    slot.fault.throw_if_found();
  }

  buffer<fault_slot> fault_;
};

/// Leaves the index of the first bad offset of one shard.
struct find_suspect {
  const std::byte* data;
  const std::byte* previous;  ///< The offset before the first, or null.
  offset_type type;
  std::size_t first;
  std::size_t size;  ///< Of the input.
  std::size_t* suspect;

  [[nodiscard]] SHARDED_FN std::size_t before(std::size_t i) const {
    if (i != 0) {
      return type.read(data, i - 1);
    }
    return previous != nullptr ? type.read(previous, 0) : 0;
  }

  SHARDED_FN void operator()(std::size_t i) const {
    if (const std::size_t value = type.read(data, i); value > size || value < before(i)) {
      atomic_min(suspect, first + i);
    }
  }
};

struct clear_suspects {
  std::size_t* suspects;
  SHARDED_FN void operator()(std::size_t i) const { suspects[i] = segments::none; }
};

struct report_first_fault {
  segments at;
  const std::size_t* suspects;
  bool* are_valid;
  offset_fault* report;  ///< Used if `late` is null.
  fault_slot* late;
  offset_fault blank;

  SHARDED_FN void operator()(std::size_t /*i*/) const {
    offset_fault fault = blank;
    for (std::size_t k = 0; k < at.offsets.count && !fault.found; ++k) {
      fault.index = suspects[k];
      fault.found = fault.index != segments::none;
    }
    if (fault.found) {
      fault.value = at.offset(fault.index);
      fault.previous = fault.index != 0 ? at.offset(fault.index - 1) : 0;
    }
    *are_valid = !fault.found;
    if (late == nullptr) {
      *report = fault;
    } else if (fault.found && atomic_compare_exchange(&late->claimed, 0U, 1U) == 0) {
      late->fault = fault;
    }
  }
};

}  // namespace

void offset_fault::throw_if_found() const {
  if (!found) {
    return;
  }
  const std::string_view name(call.data());
  constexpr std::string_view outcome = "; nothing was written";
  if (const auto number = static_cast<std::int64_t>(value); is_signed && number < 0) {
    refuse(name, "offsets[", index, "] is ", number, ", and must not be negative", outcome);
  }
  if (value > size) {
    refuse(name, "offsets[", index, "] is ", value, ", past the end of an input of ", size,
           " elements", outcome);
  }
  refuse(name, "offsets[", index, "] is ", value, " and the one before it ", previous,
         ", but offsets must not decrease", outcome);
}

void enqueue_offset_check(const place_group& group, const origin& from, const segments& at,
                          const offset_check& memory) {
  const std::span<const region> offsets = memory.offsets;
  const stream& home = offsets.front().owner->home();
  const std::shared_ptr<const late_fault> late =
      memory.report.bytes == 0 ? late_fault::of(group, group.place(home.place()).device, from)
                               : nullptr;
  batch work(internals::state(group), from);
  work.add(home,
           make_index_entries(offsets.size(), clear_suspects{memory.suspects.as<std::size_t>()}))
      .writes(memory.suspects);
  work.run(blocking::no);

  region previous;
  for (std::size_t k = 0, first = 0; k < offsets.size(); ++k) {
    const region suspect = memory.suspects.part(k * sizeof(std::size_t), sizeof(std::size_t));
    const std::size_t count = offsets[k].bytes / at.type.bytes;
    const find_suspect body{offsets[k].data, previous.data, at.type,
                            first,           at.size,       suspect.as<std::size_t>()};
    work.add(offsets[k].owner->home(), make_index_entries(count, body))
        .reads(offsets[k])
        .reads(previous)
        .updates(suspect);
    previous = offsets[k].part(offsets[k].bytes - at.type.bytes, at.type.bytes);
    first += count;
  }
  work.run(blocking::no);

  report_first_fault reporter{.at = at,
                              .suspects = memory.suspects.as<std::size_t>(),
                              .are_valid = memory.verdict.as<bool>(),
                              .report = memory.report.as<offset_fault>(),
                              .late = late ? late->memory().as<fault_slot>() : nullptr,
                              .blank = {}};
  reporter.blank.is_signed = at.type.is_signed;
  reporter.blank.size = at.size;
  from.label.copy(reporter.blank.call.data(), reporter.blank.call.size() - 1);
  step& task = work.add(home, make_index_entries(1, reporter))
                   .uses(offsets, access_mode::read)
                   .reads(memory.table)
                   .reads(memory.suspects)
                   .writes(memory.verdict)
                   .writes(memory.report);
  if (late) {
    task.orders(late->memory(), access_mode::read).keeps(late);
  }
  work.run(blocking::no);
}

}  // namespace sharded::detail
