#include <sharded/core/checked.hpp>
#include <sharded/mpi/halo.hpp>
#include <sharded/mpi/transfers.hpp>
#include <sharded/places/quietly.hpp>

#include <exception>
#include <numeric>
#include <utility>

namespace sharded::detail {

template <sparse_value T>
halo<T>::halo(const place_group& group, const partition& columns,
              std::span<const std::int64_t> needed, const origin& from)
    : columns_(columns), received_(needed.size()), stream_(group.stream(0)) {
  const process_set& processes = columns.processes();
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
  exchange_parts(processes, std::span(requests), asked, std::span(wanted), owed, from.label);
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
region halo<T>::reserve(std::size_t width, const origin& from) {
  const std::size_t row_bytes = checked_bytes(from.label, width, sizeof(T));
  return pinned_.reserve(stream_, checked_bytes(from.label, sent() + received_, row_bytes), from);
}

template <sparse_value T>
void halo<T>::exchange(const raw_array& x, std::size_t width, const region& arrivals,
                       const std::function<void()>& meanwhile, const origin& from) {
  const std::size_t row_bytes = width * sizeof(T);
  const region pinned = reserve(width, from);
  const region outbox = pinned.part(0, sent() * row_bytes);
  const region inbox = pinned.part(outbox.bytes, received_ * row_bytes);
  batch work(stream_access::group(stream_), from);
  wanted_.add_gather(work, x, width, stream_, outbox);
  work.run(blocking::no);
  const std::exception_ptr failure = quietly(meanwhile);
  stream_.sync();

  transfers post(columns_.processes(), from.label);
  std::size_t out = 0;
  std::size_t in = 0;
  for (const neighbor& next : neighbors_) {
    post.receive(next.rank, on_host(inbox.part(in * row_bytes, next.received * row_bytes)));
    post.send(next.rank, on_host(outbox.part(out * row_bytes, next.sent * row_bytes)));
    in += next.received;
    out += next.sent;
  }
  post.wait();
  if (failure) {
    std::rethrow_exception(failure);
  }
  work.copy(stream_, copy_kind::host_to_place, arrivals, inbox);
  work.run(blocking::yes);  // Between products, nothing uses the pinned memory.
}

template class halo<float>;
template class halo<double>;

}  // namespace sharded::detail
