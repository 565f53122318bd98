#include <sharded/core/checked.hpp>
#include <sharded/places/quietly.hpp>
#include <sharded/sparse/halo.hpp>

#include <exception>
#include <numeric>
#include <utility>

namespace sharded::detail {

template <sparse_value T>
halo<T>::halo(const place_group& group, const distribution& columns,
              std::span<const std::int64_t> needed, const origin& from)
    : columns_(columns), received_(needed.size()), stream_(group.stream(0)) {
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
  const region outbox = outbox_.first(sent() * row_bytes);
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
  outbox_.reserve(stream_,
                  checked_bytes(from.label, sent(), checked_bytes(from.label, width, sizeof(T))),
                  from);
  messages(width, arrivals, from)->reserve();
}

template <sparse_value T>
void halo<T>::exchange(const raw_array& x, std::size_t width, const region& arrivals,
                       const std::function<void()>& meanwhile, const origin& from) {
  batch work(stream_access::group(stream_), from);
  wanted_.add_gather(work, x, width, stream_, outbox_.first(sent() * width * sizeof(T)));
  work.run(blocking::no);
  const std::exception_ptr failure = quietly(meanwhile);
  messages(width, arrivals, {.label = "halo", .where = from.where})->enqueue();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

template class halo<float>;
template class halo<double>;

}  // namespace sharded::detail
