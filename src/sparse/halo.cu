#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/entries.hpp>

#include "core/element_types.hpp"
#include "runtime/group_state.hpp"
#include "sparse/halo.hpp"

#include <exception>
#include <numeric>
#include <utility>

namespace sharded::detail {
namespace {

enum class row_move : std::uint8_t { gather, scatter };

template <sparse_value T>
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

template <sparse_value T>
step& add_move(batch& work, const stream& on, const raw_array& whole, const region& packed,
               const region& rows, std::size_t width, row_move direction) {
  const move_listed_element<T> move{reinterpret_cast<T*>(whole.contiguous_data("spmv")),
                                    packed.as<T>(), rows.as<const std::int32_t>(), width,
                                    direction};
  return work.add(on, make_index_entries(packed.bytes / sizeof(T), move))
      .named(direction == row_move::gather ? "gather rows" : "scatter rows")
      .reads(rows)
      .costs({.bytes = (2 * packed.bytes) + rows.bytes});
}

}  // namespace

template <sparse_value T>
row_list<T>::row_list(const stream& home, std::vector<std::int32_t> rows, const origin& from)
    : rows_(std::move(rows)), on_place_(home, rows_.size(), from) {
  on_place_.upload(rows_, from);
}

template <sparse_value T>
region row_list<T>::listed(std::size_t first, std::size_t count) const noexcept {
  return on_place_.memory().part(first * sizeof(std::int32_t), count * sizeof(std::int32_t));
}

template <sparse_value T>
void row_list<T>::add_part(batch& work, const raw_array& whole, std::size_t width, const stream& on,
                           const region& packed, std::size_t first) const {
  if (packed.bytes != 0) {
    add_move<T>(work, on, whole, packed, listed(first, packed.bytes / sizeof(T) / width), width,
                row_move::gather)
        .uses_range(whole.regions(0, whole.size()), access_mode::read)
        .writes(packed);
  }
}

template <sparse_value T>
void row_list<T>::add_gather(batch& work, const raw_array& whole, std::size_t width,
                             const stream& on, const region& packed) const {
  add_part(work, whole, width, on, packed, 0);
}

template <sparse_value T>
void row_list<T>::add_gather(batch& work, const raw_array& whole, std::size_t width,
                             const raw_array& packed) const {
  for (const extent& shard : packed.extents()) {
    if (shard.end <= size() * width) {
      add_part(work, whole, width, shard.home(), shard.memory, shard.begin / width);
    }
  }
}

template <sparse_value T>
void row_list<T>::add_scatter(batch& work, const raw_array& whole, std::size_t width,
                              const raw_array& packed) const {
  for (const extent& shard : packed.extents()) {
    if (shard.size() != 0) {
      const std::size_t first = shard.begin / width;
      const std::size_t count = shard.size() / width;
      const auto low = static_cast<std::size_t>(rows_[first]);
      const auto high = static_cast<std::size_t>(rows_[first + count - 1]) + 1;
      add_move<T>(work, shard.home(), whole, shard.memory, listed(first, count), width,
                  row_move::scatter)
          .reads(shard.memory)
          .uses_range(whole.regions(low * width, high * width), access_mode::update);
    }
  }
}

SHARDED_INSTANTIATE_CLASS(REAL, row_list);

template <sparse_value T>
halo<T>::halo(const place_group& group, const distribution& columns,
              std::span<const std::int64_t> needed, const origin& from)
    : columns_(columns), needed_(needed.begin(), needed.end()), stream_(group.stream(0)) {
  const process_group& processes = columns.processes();
  std::vector<std::size_t> asked(processes.size());
  std::vector<std::int32_t> requests;
  processes.together([&] {
    requests.reserve(needed.size());
    for (const std::int64_t column : needed) {
      const std::size_t owner = columns.owner(static_cast<std::size_t>(column));
      ++asked[owner];
      requests.push_back(
          static_cast<std::int32_t>(static_cast<std::size_t>(column) - columns.first(owner)));
    }
  });
  const std::vector<std::size_t> owed = processes.all_to_all(asked, from.label);
  std::vector<std::int32_t> wanted;
  processes.together([&] { wanted.resize(std::reduce(owed.begin(), owed.end())); });
  processes.exchange_parts(requests, asked, std::span(wanted), owed, from.label);
  processes.together([&] {
    for (std::size_t rank = 0; rank < processes.size(); ++rank) {
      if (owed[rank] != 0 || asked[rank] != 0) {
        neighbors_.push_back({.rank = rank, .sent = owed[rank], .received = asked[rank]});
      }
    }
    stream_ = group.make_stream(0, "halo");
    wanted_ = row_list<T>(stream_, std::move(wanted), from);
  });
}

template <sparse_value T>
std::unique_ptr<call_group> halo<T>::messages(std::size_t width, const region& arrivals,
                                              const origin& from) const {
  const std::size_t row_bytes = width * sizeof(T);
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

template <sparse_value T>
void halo<T>::reserve(std::size_t width, const region& arrivals, const origin& from) {
  grow(outbox_, stream_,
       checked_bytes(from.label, sent(), checked_bytes(from.label, width, sizeof(T))), from);
  messages(width, arrivals, from)->reserve();
}

template <sparse_value T>
void halo<T>::exchange(const raw_array& x, std::size_t width, const region& arrivals,
                       const std::function<void()>& meanwhile, const origin& from) {
  batch work(internals::group(stream_), from);
  wanted_.add_gather(work, x, width, stream_, outbox_.memory.part(0, sent() * width * sizeof(T)));
  work.run(blocking::no);
  const std::exception_ptr failure = quietly(meanwhile);
  messages(width, arrivals, {.label = "halo", .where = from.where})->enqueue();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

SHARDED_INSTANTIATE_CLASS(REAL, halo);

}  // namespace sharded::detail
