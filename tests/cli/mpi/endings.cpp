#include "tests/cli/mpi/mpirun.hpp"
#include "tests/cli/shell.hpp"
#include "tests/support/catch.hpp"

#include <csignal>

namespace sharded::test {
namespace {

/// Checks that the job ends with this status, prints no result, and complains once, in these words.
void check_all_end(const shell& sh, int status, const std::string& line, std::string_view words) {
  const outcome run = sh.run(line);
  CAPTURE(line, run.err);
  CHECK(run.status == status);
  CHECK(run.out.empty());
  CHECK(occurrences(run.err, "sharded: ") == 1);
  CHECK(occurrences(run.err, words) == 1);
  CHECK_FALSE(has(run.err, "MPI_ABORT"));
}

TEST_CASE("a failure on one rank ends them all", "[CLI-27]") {
  const shell sh;
  sh.put("bad.mtx", "%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 1,5\n");
  check_all_end(sh, 2, mpirun(2, "sharded spmv absent.mtx $tested"), "absent.mtx");
  check_all_end(sh, 2, mpirun(3, "sharded solve bad.mtx"), "bad.mtx, line 3");
  check_all_end(sh, 2, mpirun(3, "sharded spmv a.mtx --split 1"), "2 blocks of rows for 3");
  check_all_end(sh, 1, mpirun(2, "sharded spmv a.mtx --out /dev/full"), "cannot write");
  check_all_end(sh, 2,
                mpirun(2, "sharded spmv a.mtx : -n 1 env SHARDED_PLACES=x sharded spmv a.mtx"),
                "rank 2: SHARDED_PLACES");
  check_all_end(sh, 2, mpirun(1, "sharded spmv a.mtx : -n 1 sharded solve a.mtx"),
                "rank 1: its arguments differ from those of rank 0");
}

TEST_CASE("a rank that is killed during the set-up or the solve ends the others", "[CLI-64]") {
  const shell sh;
  const auto run = [&](int fatal_send, std::string_view flags) {
    const std::string solve =
        detail::concat("sharded solve gen:poisson5:70 --out x $tested ", flags);
    return sh.run(mpirun(
        2, detail::concat(
               solve, " : -n 1 env ASAN_OPTIONS=verify_asan_link_order=0 DIE_AT_SEND=", fatal_send,
               " LD_PRELOAD=$(dirname $(which sharded))/libdie_at_send.so ", solve)));
  };
  const auto check_killed = [&](const outcome& ended) {
    CAPTURE(ended.status, ended.err);
    CHECK(
        (ended.status == 128 + SIGKILL && has(ended.err, "rank 2") && has(ended.err, "signal 9")));
    CHECK((ended.out.empty() && !std::filesystem::exists(sh / "x")));
  };
  // The runs that survive show in which phase the others die.
  constexpr int in_set_up = 80;
  constexpr int in_solve = 400;
  CHECK(has(run(in_set_up, "--preconditioner jacobi --max-iterations 0").out, "iterations"));
  check_killed(run(in_set_up, "--preconditioner amg --max-iterations 0"));
  CHECK(has(run(in_solve, "--preconditioner amg --max-iterations 0").out, "iterations"));
  check_killed(run(in_solve, "--preconditioner amg --tol 0"));
}

TEST_CASE("a transport that the processes cannot have is refused", "[CLI-65]") {
  const shell sh;
  check_all_end(sh, 2, mpirun(2, "sharded solve a.mtx --backend cpu --transport nccl"), "is NCCL");
  CHECK(has(sh.output(mpirun(2, "sharded spmv a.mtx --json $tested")), R"("transport":"mpi")"));
}

TEST_CASE("the launcher's standard input is not written over", "[CLI-27]") {
  const shell sh;
  const std::string matrix = sh.get("a.mtx");
  for (const std::string name : {"-", "/dev/stdin"}) {
    check_all_end(sh, 2, mpirun(2, "sharded spmv " + name + " --out a.mtx <a.mtx"),
                  "also an input");
    CHECK(sh.get("a.mtx") == matrix);
  }
}

TEST_CASE("an output that the launcher would relay is refused", "[CLI-30]") {
  const shell sh;
  for (const std::string flags : {"--out - >/dev/full", "--trace -", "--out /dev/stderr"}) {
    check_all_end(sh, 2, mpirun(2, "sharded spmv a.mtx " + flags), "name a file");
  }
  check_all_end(sh, 2, mpirun(1, "sharded spmv a.mtx --out /dev/fd/1"), "name a file");
  CHECK(has(sh.output(mpirun(2, "sharded spmv a.mtx --out /dev/null")), "digest"));
  CHECK(has(sh.run(mpirun(1, "sh -c 'sharded spmv a.mtx --out - >y'")).err, "digest"));
  CHECK(sh.get("y") == "%%MatrixMarket matrix array real general\n2 1\n3.5\n3.375\n");
}

TEST_CASE("a process is refused for its own share", "[CLI-29]") {
  const shell sh;
  // x and y, twice on the simulator, are 32 bytes a row and column: 2^17 GiB in all.
  check_all_end(sh, 2, mpirun(4, "sharded spmv gen:poisson5:2048 --columns 1048576"),
                "one of 4, needs 32768.0 GiB");
}

}  // namespace
}  // namespace sharded::test
