#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/entries.hpp>

#include "runtime/group_state.hpp"
#include "sparse/building.hpp"
#include "sparse/halo.hpp"

#include <concepts>
#include <exception>
#include <utility>

namespace sharded::detail {
namespace {

enum class row_move : std::uint8_t { gather, scatter };

template <std::unsigned_integral T>
struct move_listed_element {
  T* whole;
  T* packed;
  const std::int32_t* rows;
  std::size_t width;
  row_move direction;

  SHARDED_FN void operator()(std::size_t i) const {
    const std::size_t entry = width == 1 ? i : i / width;
    T& element = whole[(static_cast<std::size_t>(rows[entry]) * width) + (i - (entry * width))];
    if (direction == row_move::gather) {
      packed[i] = element;
    } else {
      element = packed[i];
    }
  }
};

step& add_move(batch& work, const stream& on, const raw_array& whole, const region& packed,
               const region& rows, std::size_t width, row_move direction) {
  const auto entries = [&]<class T>(T) {
    return make_index_entries(
        packed.bytes / sizeof(T),
        move_listed_element<T>{first_element<T>(whole), packed.as<T>(),
                               rows.as<const std::int32_t>(), width, direction});
  };
  return work
      .add(on, whole.type().size == sizeof(std::uint32_t) ? entries(std::uint32_t{})
                                                          : entries(std::uint64_t{}))
      .named(direction == row_move::gather ? "gather rows" : "scatter rows")
      .reads(rows)
      .costs({.bytes = (2 * packed.bytes) + rows.bytes});
}

struct halo_stream {
  stream of_group;
};

}  // namespace

row_list::row_list(const stream& home, std::vector<std::int32_t> rows, const origin& from)
    : rows_(std::move(rows)), on_place_(home, rows_.size(), from) {
  on_place_.upload(rows_, from);
}

region row_list::listed(std::size_t first, std::size_t count) const noexcept {
  return on_place_.memory().part(first * sizeof(std::int32_t), count * sizeof(std::int32_t));
}

void row_list::add_part(batch& work, const raw_array& whole, std::size_t width, const stream& on,
                        const region& packed, std::size_t first) const {
  if (packed.bytes != 0) {
    add_move(work, on, whole, packed, listed(first, packed.bytes / whole.type().size / width),
             width, row_move::gather)
        .uses_range(whole.regions(0, whole.size()), access_mode::read)
        .writes(packed);
  }
}

void row_list::add_gather(batch& work, const raw_array& whole, std::size_t width, const stream& on,
                          const region& packed) const {
  add_part(work, whole, width, on, packed, 0);
}

void row_list::add_gather(batch& work, const raw_array& whole, std::size_t width,
                          const raw_array& packed) const {
  for (const extent& shard : packed.extents()) {
    if (shard.end <= size() * width) {
      add_part(work, whole, width, shard.home(), shard.memory, shard.begin / width);
    }
  }
}

void row_list::add_scatter(batch& work, const raw_array& whole, std::size_t width,
                           const raw_array& packed) const {
  for (const extent& shard : packed.extents()) {
    if (shard.size() != 0) {
      const std::size_t first = shard.begin / width;
      const std::size_t count = shard.size() / width;
      const auto low = static_cast<std::size_t>(rows_[first]);
      const auto high = static_cast<std::size_t>(rows_[first + count - 1]) + 1;
      add_move(work, shard.home(), whole, shard.memory, listed(first, count), width,
               row_move::scatter)
          .reads(shard.memory)
          .uses_range(whole.regions(low * width, high * width), access_mode::update);
    }
  }
}

halo::halo(const place_group& group, const distribution& columns,
           std::span<const std::int64_t> needed, const origin& from)
    : columns_(columns), received_(needed.size()), stream_(group.stream(0)) {
  const process_group& processes = columns.processes();
  const std::vector<std::size_t> asked = columns.counts_of(needed);
  const rank_parts<std::int64_t> owed = processes.deliver(needed, asked, from.label);
  processes.together([&] {
    for (std::size_t rank = 0; rank < processes.size(); ++rank) {
      if (owed.counts[rank] != 0 || asked[rank] != 0) {
        neighbors_.push_back({.rank = rank, .sent = owed.counts[rank], .received = asked[rank]});
      }
    }
    std::vector<std::int32_t> wanted;
    wanted.reserve(owed.values.size());
    for (const std::int64_t column : owed.values) {
      wanted.push_back(
          static_cast<std::int32_t>(static_cast<std::size_t>(column) - columns.own_first()));
    }
    const auto make = [&] { return halo_stream{group.make_stream(0, "halo")}; };
    stream_ = group.lib_state<halo_stream>(0, make).of_group;
    wanted_ = row_list(stream_, std::move(wanted), from);
  });
}

std::unique_ptr<call_group> halo::messages(std::size_t row_bytes, const region& arrivals,
                                           const origin& from) const {
  const std::size_t rank = columns_.processes().rank();
  const region outbox = outbox_.memory.part(0, sent() * row_bytes);
  std::unique_ptr<call_group> calls = columns_.streams().begin_group();
  std::size_t out = 0;
  std::size_t in = 0;
  for (const neighbor& next : neighbors_) {
    calls->add({from,
                stream_,
                rank,
                verb_flow::from_peer,
                next.rank,
                {},
                {arrivals.part(in * row_bytes, next.received * row_bytes)}});
    calls->add({from,
                stream_,
                rank,
                verb_flow::to_peer,
                next.rank,
                {outbox.part(out * row_bytes, next.sent * row_bytes)},
                {}});
    in += next.received;
    out += next.sent;
  }
  return calls;
}

void halo::reserve(std::size_t row_bytes, const region& arrivals, const origin& from) {
  grow(outbox_, stream_, checked_bytes(from.label, sent(), row_bytes), from);
  messages(row_bytes, arrivals, from)->reserve();
}

void halo::exchange(const raw_array& x, std::size_t width, const region& arrivals,
                    const std::function<void()>& meanwhile, const origin& from) {
  const std::size_t row_bytes = width * x.type().size;
  batch work(internals::group(stream_), from);
  wanted_.add_gather(work, x, width, stream_, outbox_.memory.part(0, sent() * row_bytes));
  work.run(blocking::no);
  // Messages that only enqueue go first, before the other work has filled the GPU.
  const bool blocks = !columns_.streams().can_capture();
  const std::exception_ptr failure = blocks ? quietly(meanwhile) : nullptr;
  messages(row_bytes, arrivals, {.label = "halo", .where = from.where})->enqueue();
  if (failure) {
    std::rethrow_exception(failure);
  }
  if (!blocks) {
    meanwhile();
  }
}

gather_plan::gather_plan(const place_group& group, const distribution& source,
                         const index_sources& wanted, const origin& from)
    : source_(source),
      kept_(wanted.kept),
      kept_at_(wanted.kept_at),
      halo_(group, source, wanted.listed, from) {}

void gather_plan::reserve(std::size_t row_bytes, const origin& from) {
  together(&source_, [&] {
    const std::size_t bytes = checked_bytes(from.label, halo_.received(), row_bytes);
    grow(inbox_, halo_.on(), bytes, from);
    halo_.reserve(row_bytes, inbox_.memory.part(0, bytes), from);
  });
}

void gather_plan::run(const raw_array& own, const raw_array& to, std::size_t width,
                      const origin& from) {
  const region arrivals = inbox_.memory.part(0, halo_.received() * width * own.type().size);
  const std::size_t begin = kept_at_ * width;
  const std::size_t end = begin + (kept_.size() * width);
  batch work(internals::group(halo_.on()), from);
  const auto copy_kept = [&] {
    const raw_array kept = to.slice(begin, end);
    for (const extent& shard : kept.extents()) {
      const std::size_t first = (kept_.first * width) + shard.begin;
      const std::vector<region> parts = own.regions(first, first + shard.size());
      if (!parts.empty() && parts.front().data != shard.memory.data) {
        gather_into(work, shard.home(), shard.memory, parts);
      }
    }
    work.run(blocking::no);
  };
  halo_.exchange(own, width, arrivals, copy_kept, from);
  std::size_t taken = 0;
  for (const auto& [first, last] : {index_range{0, begin}, index_range{end, to.size()}}) {
    for (const region& part : to.regions(first, last)) {
      work.copy(part.owner->home(), copy_kind::place_to_place, part,
                arrivals.part(taken, part.bytes));
      taken += part.bytes;
    }
  }
  work.run(blocking::no);
}

}  // namespace sharded::detail
