#include "tests/mpi/world.hpp"

#include "mpi/direct_transport.hpp"
#include "mpi/messages.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

namespace sharded::test {
namespace {

struct mpi_session {
  mpi_session() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Bcast(&seed, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
  }
  mpi_session(const mpi_session&) = delete;
  mpi_session& operator=(const mpi_session&) = delete;
  ~mpi_session() { MPI_Finalize(); }

  int rank = 0;
  int size = 0;
  std::uint64_t seed = settings().seed;
};

const mpi_session& session() {
  static const mpi_session started;
  return started;
}

class link_over_mpi final : public detail::message_link {
 public:
  void check(const stream& /*on*/, std::string_view /*call*/) override {}

  detail::task_entries pass(detail::message_group messages) override {
    return {.host = [this, all = std::move(messages)](const detail::host_launch& /*launch*/) {
      detail::request_set requests(processes_, "link");
      for (const auto& [peer, bytes] : all.receives) {
        requests.receive(peer, bytes);
      }
      for (const auto& [peer, bytes] : all.sends) {
        requests.send(peer, bytes);
      }
      requests.wait();
    }};
  }

 private:
  detail::process_set processes_{world(), "link"};
};

}  // namespace

MPI_Comm world() {
  static_cast<void>(session());
  return MPI_COMM_WORLD;
}

std::size_t world_rank() {
  return static_cast<std::size_t>(session().rank);
}

std::size_t world_size() {
  return static_cast<std::size_t>(session().size);
}

std::vector<std::size_t> trial::draw_starts(std::size_t total) {
  const bool leaves_one_out =
      world_size() > 1 && (index == 2 || index == 3 || (index > 5 && draw(0, 1) == 0));
  std::vector<std::size_t> starts{0, total};
  while (starts.size() < world_size() + (leaves_one_out ? 0 : 1)) {
    starts.push_back(draw(0, total));
  }
  std::ranges::sort(starts);
  if (leaves_one_out) {
    const std::size_t rank = draw(0, world_size() - 1);
    starts.insert(starts.begin() + static_cast<std::ptrdiff_t>(rank), std::size_t{starts[rank]});
  }
  return starts;
}

mpi_communicator direct_communicator(const place_group& group,
                                     [[maybe_unused]] std::chrono::seconds timeout) {
#if defined(SHARDED_HAS_NCCL)
  if (on_gpu()) {
    // NCCL takes processes on one GPU only if it believes them to be on different hosts.
    // NOLINTBEGIN(concurrency-mt-unsafe)
    setenv("NCCL_HOSTID", std::to_string(world_rank()).c_str(), 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
    // NOLINTEND(concurrency-mt-unsafe)
    return {group, world(), {.transport = transport_kind::nccl, .timeout = timeout}};
  }
#endif
  if (on_gpu() || (group.backend() == backend_kind::sim && world_size() > 1)) {
    return {group, world(), {.transport = transport_kind::mpi}};
  }
  const auto processes = std::make_shared<const detail::process_set>(world(), "test");
  return detail::internals::make<mpi_communicator>(detail::process_link{
      processes,
      detail::make_direct_transport(group, 0, processes, std::make_shared<link_over_mpi>())});
}

void run_trial(std::size_t index, const std::function<void(trial&)>& body, transports over) {
  CAPTURE(index, world_rank());
  const std::uint64_t seed = session().seed + (1000 * index);
  const bool is_direct = over == transports::direct || (over == transports::both && index % 3 == 0);
  const auto run = [&](const place_group& group) {
    const mpi_communicator comm =
        is_direct ? direct_communicator(group)
                  : mpi_communicator(group, world(), {.transport = transport_kind::mpi});
    trial next{group, comm, index, std::mt19937_64(seed)};
    body(next);
  };
  with_group(1 + ((index + world_rank() + 1) % (on_gpu() ? 2 : 3)), run, seed + world_rank());
}

void run_trials(std::size_t cases, const std::function<void(trial&)>& body, transports over) {
  for (std::size_t index = 0; index < (on_gpu() ? (cases + 1) / 2 : cases); ++index) {
    run_trial(index, body, over);
  }
}

std::vector<std::size_t> even_starts(std::size_t total) {
  std::vector<std::size_t> starts;
  for (std::size_t rank = 0; rank <= world_size(); ++rank) {
    starts.push_back((rank * (total / world_size())) + std::min(rank, total % world_size()));
  }
  return starts;
}

void check_all_throw(std::size_t rank, error_code code,
                     std::initializer_list<std::string_view> words,
                     const std::function<void()>& call, std::source_location where) {
  int named = -1;
  const auto watched = [&] {
    try {
      call();
    } catch (const collective_error& failure) {
      named = failure.rank();
      throw;
    }
  };
  check_throws(code, words, watched, where);
  CAPTURE(where.line());
  CHECK(named == static_cast<int>(rank));
}

}  // namespace sharded::test
