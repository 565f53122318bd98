#include "mpi/process_set.hpp"
#include "tests/mpi/wiretap.hpp"
#include "tests/mpi/world.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/verb_checks.hpp"

#include <future>
#include <new>
#include <numeric>
#include <stdexcept>
#include <string>

namespace sharded::test {
namespace {

using process_ranks = local_ranks<mpi_communicator>;

process_ranks this_rank(const trial& on, const mpi_communicator& comm) {
  const stream own = on.group.stream(on.group.size() - 1, on.index % 2);
  return {&on.group, {comm}, {place_environment(on.group, own)}};
}

std::vector<verb> every_verb() {
  std::vector<verb> verbs(verb_count);
  for (std::size_t i = 0; i < verb_count; ++i) {
    verbs[i] = static_cast<verb>(i);
  }
  return verbs;
}

/// Some floats on the group's first stream.
struct floats_on_place {
  floats_on_place(const place_group& group, const std::vector<float>& values)
      : array(sharded_array<float>::allocate(group, {shard_spec{.size = values.size()}})),
        data(array.shard(0).data),
        on(array.shard(0).stream) {
    array.copy_from_host(values);
  }

  sharded_array<float> array;
  float* data;
  stream on;
};

TEST_CASE("an MPI process is a rank with every verb", "[MPI-1]") {
  using comm = mpi_communicator;
  STATIC_REQUIRE(communicator<comm> && has_all_reduce<comm> && has_reduce<comm> &&
                 has_broadcast<comm> && has_all_gather<comm> && has_gather<comm> &&
                 has_all_to_all<comm> && has_all_gather_v<comm> && has_gather_v<comm> &&
                 has_all_to_all_v<comm>);
  run_trials(1, [](trial& on) {
    MPI_Comm reversed = MPI_COMM_NULL;
    MPI_Comm_split(world(), 0, -on.comm.rank(), &reversed);
    const comm other(on.group, reversed, on.group.size() - 1);
    MPI_Comm_free(&reversed);
    CHECK(other.rank() == other.size() - 1 - static_cast<int>(world_rank()));
    CHECK(other.size() == static_cast<int>(world_size()));
    CHECK(other.place_index() == on.group.size() - 1);
    CHECK(other.logical_device().underlying_device() == on.group.place(0).device);
    CHECK(verbs_match(this_rank(on, other), every_verb(), 1));

    int relation = MPI_IDENT;
    MPI_Comm_compare(on.comm.native_handle(), world(), &relation);
    CHECK(relation == MPI_CONGRUENT);
    int mine = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&mine, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world(), &request);
    CHECK(verbs_match(this_rank(on, on.comm), every_verb(), 2));
    const int note = 7;
    MPI_Send(&note, 1, MPI_INT, on.comm.rank(), 0, world());
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(mine == note);
  });
}

TEST_CASE("verbs between processes match the model, alone and several to a guard", "[MPI-2]") {
  run_trials(
      12,
      [](trial& on) {
        const process_ranks ranks = this_rank(on, on.comm);
        std::vector<verb> several;
        for (const verb kind : every_verb()) {
          CHECK(verbs_match(ranks, {kind}, on.random()));
          several.push_back(static_cast<verb>(on.draw(0, 1) * on.draw(0, verb_count - 1)));
        }
        CHECK(verbs_match(ranks, several, on.random()));
      },
      transports::both);
}

TEST_CASE("all_reduce between processes folds in rank order", "[MPI-2]") {
  run_trials(
      1,
      [](trial& on) {
        constexpr std::size_t count = 1000;
        std::vector<float> forward = random_values<float>(count, 0);
        std::vector<float> backward = random_values<float>(count, world_size() - 1);
        for (std::size_t rank = 1; rank < world_size(); ++rank) {
          std::ranges::transform(forward, random_values<float>(count, rank), forward.begin(),
                                 std::plus());
          std::ranges::transform(backward, random_values<float>(count, world_size() - 1 - rank),
                                 backward.begin(), std::plus());
        }
        const floats_on_place own(on.group, random_values<float>(count, world_rank()));
        with_group_guard(on.comm, [&](communicator_guard& guard) {
          on.comm.all_reduce(guard, own.data, own.data, count, std::plus<>(), own.on);
        });
        CHECK(same_bits(own.array.to_host(), forward));
        CHECK((world_size() < 3 || !same_bits(forward, backward)));
      },
      transports::both);
}

TEST_CASE("a message need not be received in a guard like the sender's", "[MPI-2]") {
  run_trials(
      1,
      [](trial& on) {
        constexpr std::size_t count = 100'000;  // Too long for MPI to buffer.
        const std::vector<float> values = random_values<float>(2 * count, 1);
        const floats_on_place own(on.group,
                                  world_rank() == 0 ? values : std::vector<float>(2 * count));
        if (world_rank() == 0) {
          with_group_guard(on.comm, [&](communicator_guard& guard) {
            for (int peer = 1; peer < on.comm.size(); ++peer) {
              on.comm.send(guard, own.data, count, peer, own.on);
              on.comm.send(guard, own.data + count, count, peer, own.on);
            }
          });
        }
        for (std::size_t half = 0; half < 2 && world_rank() != 0; ++half) {
          with_group_guard(on.comm, [&](communicator_guard& guard) {
            on.comm.recv(guard, own.data + (half * count), count, 0, own.on);
          });
        }
        CHECK(same_bits(own.array.to_host(), values));
      },
      transports::both);
}

TEST_CASE("a message and a collective of one guard do not mix, in any order", "[MPI-2]") {
  const auto check = [](trial& on) {
    const int next = (on.comm.rank() + 1) % on.comm.size();
    const int previous = (on.comm.rank() + on.comm.size() - 1) % on.comm.size();
    const floats_on_place own(on.group, {static_cast<float>(on.comm.rank()), -1, 10});
    with_group_guard(on.comm, [&](communicator_guard& guard) {
      on.comm.send(guard, own.data, 1, next, own.on);
      on.comm.all_reduce(guard, own.data + 2, own.data + 2, 1, std::plus<>(), own.on);
      on.comm.recv(guard, own.data + 1, 1, previous, own.on);
    });
    CHECK(own.array.to_host() == std::vector{static_cast<float>(on.comm.rank()),
                                             static_cast<float>(previous),
                                             10 * static_cast<float>(on.comm.size())});
  };
  run_trials(3, check, transports::both);
}

TEST_CASE("a long transfer goes as several messages", "[MPI-4]") {
  STATIC_REQUIRE(detail::process_set::default_message_limit < (std::size_t{1} << 31U));
  run_trials(3, [](trial& on) {
    constexpr std::size_t limit = 37;
    const auto processes = std::make_shared<const detail::process_set>(world(), "test", limit);
    const auto narrow = detail::internals::make<mpi_communicator>(
        detail::process_link{processes, detail::make_mpi_transport(on.group, 0, processes)});
    const wiretap tap;
    CHECK(verbs_match(this_rank(on, narrow), every_verb(), on.random()));
    const std::vector<double> whole = random_values<double>(100 * world_size(), 3);
    auto vector = distributed_vector<double>::allocate(on.group, narrow, 100);
    vector.scatter_from_host(whole);
    CHECK(same_bits(vector.gather_to_host(), world_rank() == 0 ? whole : std::vector<double>()));
    CHECK(tap.longest_message == limit);
  });
}

TEST_CASE("what MPI reports is thrown", "[MPI-5]") {
  run_trials(1, [](trial& on) {
    check_refused({"MPI_COMM_NULL"}, [&] { mpi_communicator(on.group, MPI_COMM_NULL); });
    check_all_throw(world_size() - 1, error_code::invalid_argument, {"place"},
                    [&] { mpi_communicator(on.group, world(), is_last_rank() ? 99 : 0); });
    const floats_on_place own(on.group, {1, 2});
    const auto to_itself = [&] {
      with_group_guard(on.comm, [&](communicator_guard& guard) {
        on.comm.send(guard, own.data, 1, on.comm.rank(), own.on);
        on.comm.recv(guard, own.data + 1, 1, on.comm.rank(), own.on);
      });
    };
    wiretap tap;
    tap.misdirects = true;
    check_throws(error_code::backend_failure, {"send", "MPI_Isend", "rank"}, to_itself);
    tap.misdirects = false;
    to_itself();
    CHECK(own.array.to_host() == std::vector<float>{1, 1});
  });
}

TEST_CASE("ranks that disagree about a verb are told, and go on", "[MPI-6]") {
  run_trials(
      3,
      [](trial& on) {
        const mpi_communicator& comm = on.comm;
        const std::vector<float> before = random_values<float>(100'000, world_rank());
        const floats_on_place own(on.group, before);
        const auto guarded = [&](const std::function<void(communicator_guard&)>& post) {
          return [&comm, post] { with_group_guard(comm, post); };
        };
        const int next = (comm.rank() + 1) % comm.size();
        const int previous = (comm.rank() + comm.size() - 1) % comm.size();
        const std::string sender = "rank " + std::to_string(previous) + " sends";
        for (const std::size_t sent : {0U, 2U, 50'000U}) {
          check_refused({"recv", sender, "expects 12"}, guarded([&](communicator_guard& guard) {
                          comm.send(guard, own.data + 3, sent, next, own.on);
                          comm.recv(guard, own.data, 3, previous, own.on);
                        }));
        }
        check_refused({"itself"}, guarded([&](communicator_guard& guard) {
                        comm.send(guard, own.data, 1, comm.rank(), own.on);
                      }));
        check_refused({"overlaps", "separate guards"}, guarded([&](communicator_guard& guard) {
                        comm.all_gather(guard, own.data + 100, own.data, 1, own.on);
                        comm.all_reduce(guard, own.data, own.data, 1, std::plus<>(), own.on);
                      }));
        if (comm.size() > 1) {
          check_refused({"all_gather", "all_to_all"}, guarded([&](communicator_guard& guard) {
                          is_last_rank()
                              ? comm.all_gather(guard, own.data + 100, own.data, 1, own.on)
                              : comm.all_to_all(guard, own.data + 100, own.data, 1, own.on);
                        }));
          const int root = is_last_rank() ? comm.rank() : 0;
          check_refused({"broadcast", "same root"}, guarded([&](communicator_guard& guard) {
                          comm.broadcast(guard, own.data, own.data, before.size(), root, own.on);
                        }));
          check_refused({"gather", "same root"}, guarded([&](communicator_guard& guard) {
                          comm.gather(guard, own.data + 100, own.data, 1, root, own.on);
                        }));
          check_refused({"all_reduce", "same order"}, guarded([&](communicator_guard& guard) {
                          is_last_rank()
                              ? comm.reduce(guard, own.data, own.data, 1, std::plus<>(), 0, own.on)
                              : comm.all_reduce(guard, own.data, own.data, 1, std::plus<>(),
                                                own.on);
                        }));
          int* const integers = reinterpret_cast<int*>(own.data);
          check_refused({"element type"}, guarded([&](communicator_guard& guard) {
                          is_last_rank()
                              ? comm.all_reduce(guard, integers, integers, 1, std::plus<>(), own.on)
                              : comm.all_reduce(guard, own.data, own.data, 1, std::plus<>(),
                                                own.on);
                        }));
        }
        std::vector<std::size_t> displs(world_size());
        std::iota(displs.begin(), displs.end(), 0U);
        check_refused({"all_gather_v", "same count"}, guarded([&](communicator_guard& guard) {
                        comm.all_gather_v(guard, own.data + 100, is_last_rank() ? 2 : 1, own.data,
                                          std::vector<std::size_t>(world_size(), 1), displs,
                                          own.on);
                      }));
        CHECK(same_bits(own.array.to_host(), before));
        CHECK(verbs_match(this_rank(on, comm), every_verb(), 5));
      },
      transports::both);
}

TEST_CASE("a transport that cannot be had is refused on all ranks", "[MPI-30]") {
  const place_group group = place_group::cpu(1);
  const auto with = [&](const communicator_options& options) {
    return [&group, options] { mpi_communicator(group, world(), options); };
  };
  CHECK(mpi_communicator(group, world()).transport() == transport_kind::mpi);
  check_all_throw(0, error_code::unsupported, {"NCCL"}, with({.transport = transport_kind::nccl}));
  check_all_throw(0, error_code::invalid_argument, {"timeout"}, with({.timeout = {}}));
  if (world_size() > 1) {
    check_all_throw(
        world_size() - 1, error_code::invalid_argument, {"the transport"},
        with({.transport = is_last_rank() ? transport_kind::mpi : transport_kind::automatic}));
  }
}

TEST_CASE("beside a link with a timeout, the hosts do not wait for ever either", "[MPI-34]") {
  const auto health = std::make_shared<detail::link_health>(std::chrono::seconds(60));
  const auto impatient = std::make_shared<detail::link_health>(std::chrono::milliseconds(20));
  detail::process_set processes(world(), "test");
  processes.share_fate_with(health);
  CHECK(processes.all_gather(world_rank(), "test").back() == world_size() - 1);
  processes.share_fate_with(impatient);
  if (!is_last_rank()) {
    check_throws(error_code::backend_failure, {"not answered"}, [&] { processes.together([] {}); });
    check_throws(error_code::backend_failure, {"not answered"},
                 [&] { static_cast<void>(processes.all_gather(0, "test")); });
  }
  MPI_Barrier(world());
}

TEST_CASE("a failure on some ranks is thrown on all", "[MPI-8]") {
  fail_together(world(), [] {});
  const std::size_t lowest = world_size() / 2;
  const std::string words = "from " + std::to_string(lowest);
  check_all_throw(lowest, error_code::bad_input, {words}, [&] {
    fail_together(world(), [&] {
      if (world_rank() >= lowest) {
        throw error(world_rank() == lowest ? error_code::bad_input : error_code::hazard,
                    "from " + std::to_string(world_rank()));
      }
    });
  });
  check_all_throw(0, error_code::out_of_memory, {"memory"},
                  [] { fail_together(world(), [] { throw std::bad_alloc(); }); });
  check_all_throw(0, error_code::backend_failure, {"foreign"},
                  [] { fail_together(world(), [] { throw std::logic_error("foreign"); }); });
}

TEST_CASE("the processes of one machine are numbered from zero", "[MPI-9]") {
  CHECK(rank_on_machine(world()) == static_cast<int>(world_rank()));
  CHECK(rank_on_machine(MPI_COMM_SELF) == 0);
}

TEST_CASE("a thread that MPI does not allow is refused", "[MPI-22]") {
  run_trials(1, [](trial& on) {
    int level = 0;
    MPI_Query_thread(&level);
    const auto elsewhere = [&] {
      return std::async(std::launch::async, [] { return rank_on_machine(MPI_COMM_SELF); }).get();
    };
    if (level < MPI_THREAD_SERIALIZED) {
      check_refused({"rank_on_machine", "MPI_THREAD_SERIALIZED"}, elsewhere);
    } else {
      CHECK(elsewhere() == 0);
    }
    CHECK(rank_on_machine(world()) == on.comm.rank());
  });
}

}  // namespace
}  // namespace sharded::test
