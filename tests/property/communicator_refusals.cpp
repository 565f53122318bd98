#include "tests/property/three_ranks.hpp"
#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <stdexcept>

namespace sharded::test {

TEST_CASE("A guard that is only partly in a capture is refused", "[COMM-16]") {
  with_three_ranks([](three_ranks& r) {
    const auto pass_on = [&](communicator_guard& guard, std::size_t to) {
      r.comm[0].send(guard, r.at(0), 1, static_cast<int>(to), r.on(0));
      r.comm[to].recv(guard, r.at(to) + to, 1, 0, r.on(to));
    };
    begin_capture(r.on(0));
    CHECK(
        is_refused([&] { with_group_guard(r.comm[0], [&](auto& guard) { pass_on(guard, 2); }); }));
    make_stream_wait_for(r.on(1), r.on(0));
    with_group_guard(r.comm[0], [&](auto& guard) { pass_on(guard, 1); });
    make_stream_wait_for(r.on(0), r.on(1));
    end_capture(r.on(0)).launch(r.on(0));
    r.group->fork_from(r.on(0));
    r.values[7] = r.values[0];
    r.check_usable();
  });
}

TEST_CASE("A call without its match is refused", "[COMM-8]") {
  with_three_ranks([](three_ranks& r) {
    const auto refused = [&](std::initializer_list<std::string_view> words,
                             const std::function<void(communicator_guard&)>& post) {
      check_refused(words, [&] { with_group_guard(r.comm[0], post); });
      {
        auto guard = r.comm[1].group_guard();
        post(guard);
      }
      check_refused(words, [&] { r.group->check(); });
      r.check_usable();
    };
    refused({"all_reduce", "by rank 0, rank 2 but not by rank 1"}, [&](communicator_guard& guard) {
      for (const std::size_t rank : {0U, 1U, 2U, 2U, 0U}) {
        r.sum(guard, rank);
      }
    });
    refused({"send", "rank 2 made 1 sends to rank 0, which made 0"},
            [&](communicator_guard& guard) { r.comm[2].send(guard, r.at(2), 1, 0, r.on(2)); });
    refused({"recv", "rank 1 made 0 sends to rank 2, which made 1"},
            [&](communicator_guard& guard) { r.comm[2].recv(guard, r.at(2), 0, 1, r.on(2)); });
  });
}

TEST_CASE("Calls that disagree are refused and not kept", "[COMM-9]") {
  with_three_ranks([](three_ranks& r) {
    const places_communicator& comm = r.comm[1];
    const stream on = r.on(1);
    int* const own = r.at(1);
    auto* const floats = reinterpret_cast<float*>(own);
    auto guard = comm.group_guard();
    r.sum(guard, 0);
    check_refused({"all_reduce", "rank 1 sends 2 elements", "rank 0, which expects 1"},
                  [&] { r.sum(guard, 1, 2); });
    check_refused({"all_gather", "rank 1", "rank 0 calls all_reduce"},
                  [&] { comm.all_gather(guard, own, own + 1, 1, on); });
    check_refused({"rank 1 and rank 0", "type or operator"},
                  [&] { comm.all_reduce(guard, floats, floats, 1, std::plus<>(), on); });
    r.sum(guard, 1);
    r.sum(guard, 2);

    r.comm[0].broadcast(guard, r.at(0) + 1, r.at(0) + 1, 1, 0, r.on(0));
    check_refused({"broadcast", "rank 1 names root 1", "rank 0 names root 0"},
                  [&] { comm.broadcast(guard, own + 1, own + 1, 1, 1, on); });
    comm.broadcast(guard, nullptr, own + 1, 1, 0, on);
    r.comm[2].broadcast(guard, nullptr, r.at(2) + 1, 1, 0, r.on(2));

    r.comm[2].send(guard, r.at(2) + 2, 2, 1, r.on(2));
    check_refused({"send", "rank 2 sends 2 elements", "rank 1, which expects 3"},
                  [&] { comm.recv(guard, own + 2, 3, 2, on); });
    check_refused({"recv", "rank 2", "overlaps", "rank 1"},
                  [&] { comm.recv(guard, r.at(2) + 3, 2, 2, on); });
    comm.recv(guard, own + 2, 2, 2, on);
    guard.close();
    CHECK(r.data.slice(6, 12).to_host() == std::vector{111, 2, 300, 400, 50, 60});
  });
}

TEST_CASE("A call with a bad argument is refused", "[COMM-9]") {
  with_three_ranks([](three_ranks& r) {
    const places_communicator& comm = r.comm[1];
    const stream on = r.on(1);
    int* const own = r.at(1);
    const std::vector<std::size_t> ones{1, 1, 1};
    const std::vector<std::size_t> two{1, 2};
    auto guard = comm.group_guard();
    check_refused({"send", "rank 1", "peer 3"}, [&] { comm.send(guard, own, 1, 3, on); });
    check_refused({"recv", "rank 1", "peer -1"}, [&] { comm.recv(guard, own, 1, -1, on); });
    check_refused({"gather", "rank 1", "root 7"}, [&] { comm.gather(guard, own, own, 1, 7, on); });
    check_refused({"gather", "receive buffer of rank 1 is null"},
                  [&] { comm.gather(guard, own, nullptr, 1, 1, on); });
    check_throws(error_code::too_large, {"send", "negative"},
                 [&] { comm.send(guard, own, ~std::size_t{0}, 0, on); });
    check_refused({"all_gather_v", "rank 1 gives 2", "3 ranks"},
                  [&] { comm.all_gather_v(guard, own, 1, own, ones, two, on); });
    check_refused({"gather_v", "rank 1 gives 0"},
                  [&] { comm.gather_v(guard, own, 1, own, nullptr, ones, 1, on); });
    check_refused({"rank 1 sends 2", "rank 1, which expects 1"}, [&] {
      comm.all_gather_v(guard, own, 2, own, ones, std::vector<std::size_t>{2, 3, 4}, on);
    });
    check_refused({"rank 1", "overlaps"},
                  [&] { comm.all_gather_v(guard, own, 1, own, ones, ones, on); });
    check_refused({"rank 1", "overlaps"}, [&] { comm.all_to_all(guard, own, own, 1, on); });
    check_refused({"rank 1", "overlaps"},
                  [&] { comm.all_reduce(guard, own, own + 1, 2, std::plus<>(), on); });
    check_refused({"send", "another place_group"},
                  [&] { comm.send(guard, own, 1, 0, make_group(1).stream(0)); });
    check_refused({"rank 2", "other communicators"},
                  [&] { make_communicators(*r.group)[2].send(guard, own, 1, 0, on); });
    guard.close();
    check_refused({"send", "rank 1", "closed"}, [&] { comm.send(guard, own, 1, 0, on); });
    r.check_usable();
  });
}

TEST_CASE("The ranks of a collective do not overwrite one another's buffers", "[COMM-17]") {
  with_three_ranks([](three_ranks& r) {
    const auto sum_into = [&](const std::array<int*, 3>& results) {
      with_group_guard(r.comm[0], [&](communicator_guard& guard) {
        for (std::size_t rank = 0; rank < 3; ++rank) {
          r.comm[rank].all_reduce(guard, r.at(rank), results[rank], 2, std::plus<>(), r.on(rank));
        }
      });
    };
    check_refused({"all_reduce", "rank 0 receives", "rank 2"},
                  [&] { sum_into({r.at(2) + 1, r.at(1), r.at(2) + 4}); });
    check_refused({"broadcast", "rank 2 receives", "rank 1"}, [&] {
      with_group_guard(r.comm[0], [&](communicator_guard& guard) {
        r.comm[0].broadcast(guard, r.at(0), r.at(0), 2, 0, r.on(0));
        r.comm[1].broadcast(guard, nullptr, r.at(1), 2, 0, r.on(1));
        r.comm[2].broadcast(guard, nullptr, r.at(1) + 1, 2, 0, r.on(2));
      });
    });
    r.check_usable();
    sum_into({r.at(2) + 2, r.at(1), r.at(2) + 4});
    r.data.fork_from(r.on(0));
    CHECK(r.data.slice(12, 18).to_host() == std::vector{100, 200, 111, 222, 111, 222});
  });
}

TEST_CASE("The calls in a guard do not depend on one another", "[COMM-18]") {
  with_three_ranks([](three_ranks& r) {
    const auto pass = [&](communicator_guard& guard, std::size_t from, std::size_t first,
                          std::size_t to, std::size_t target) {
      r.comm[from].send(guard, r.at(from) + first, 2, static_cast<int>(to), r.on(from));
      r.comm[to].recv(guard, r.at(to) + target, 2, static_cast<int>(from), r.on(to));
    };
    const auto sum = [&](communicator_guard& guard, std::size_t first, std::size_t target) {
      for (std::size_t rank = 0; rank < 3; ++rank) {
        r.comm[rank].all_reduce(guard, r.at(rank) + first, r.at(rank) + target, 1, std::plus<>(),
                                r.on(rank));
      }
    };
    const auto refused = [&](std::initializer_list<std::string_view> words,
                             const std::function<void(communicator_guard&)>& post) {
      check_refused(words, [&] { with_group_guard(r.comm[0], post); });
      r.check_usable();
    };
    refused({"recv", "rank 1 receives", "all_reduce of rank 1"}, [&](communicator_guard& guard) {
      pass(guard, 0, 4, 1, 0);
      sum(guard, 1, 2);
    });
    refused({"all_reduce", "rank 2 receives", "send of rank 2"}, [&](communicator_guard& guard) {
      sum(guard, 1, 1);
      pass(guard, 2, 0, 0, 4);
    });
    refused({"all_reduce of rank", "separate guards"}, [&](communicator_guard& guard) {
      sum(guard, 0, 1);
      sum(guard, 1, 2);
    });
    refused({"recv", "rank 1 receives", "send of rank 1"}, [&](communicator_guard& guard) {
      pass(guard, 0, 0, 1, 0);
      pass(guard, 1, 1, 2, 0);
    });
    refused({"recv", "rank 2 receives", "recv of rank 2"}, [&](communicator_guard& guard) {
      pass(guard, 0, 0, 2, 0);
      pass(guard, 1, 0, 2, 1);
    });
    with_group_guard(r.comm[0], [&](communicator_guard& guard) {
      pass(guard, 0, 0, 1, 3);
      pass(guard, 0, 0, 2, 3);
      sum(guard, 0, 2);
    });
    CHECK(r.data.slice(6, 12).to_host() == std::vector{10, 20, 111, 1, 2, 60});
  });
}

TEST_CASE("An exception drops the calls in its guard", "[COMM-10]") {
  with_three_ranks([](three_ranks& r) {
    const auto after_a_whole_sum = [&](const std::function<void(communicator_guard&)>& last) {
      auto guard = r.comm[0].group_guard();
      for (std::size_t rank = 0; rank < 3; ++rank) {
        r.sum(guard, rank);
      }
      last(guard);
    };
    CHECK_THROWS_AS(after_a_whole_sum([](auto& /*guard*/) { throw std::logic_error("mine"); }),
                    std::logic_error);
    check_refused({"exception", "rank 0, rank 1, rank 2"}, [&] { r.group->check(); });
    check_refused({"rank 0", "peer 9"}, [&] {
      after_a_whole_sum([&](auto& guard) { r.comm[0].send(guard, r.at(0), 1, 9, r.on(0)); });
    });
    r.group->check();
    r.check_usable();
    after_a_whole_sum([](auto& /*guard*/) {});
    CHECK(r.data.to_host().front() == 111);
  });
}

}  // namespace sharded::test
