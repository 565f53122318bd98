#include <sharded/io/generators.hpp>
#include <sharded/io/matrix_market.hpp>
#include <sharded/io/output_file.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <limits>
#include <string>

namespace sharded::test {
namespace {

namespace fs = std::filesystem;

void save(const fs::path& path, std::string_view text) {
  output_file::check(path);
  output_file out(path);
  out.write(text);
  out.commit();
}

TEMPLATE_TEST_CASE("what is written reads back", "[IO-21]", float, double) {
  using limits = std::numeric_limits<TestType>;
  const scratch_directory scratch;
  const host_csr<TestType> matrix = generate_matrix<TestType>("gen:rmat:9", 0, 300);
  std::vector<TestType> vector = random_values<TestType>(100, 1);
  vector.insert(vector.end(), {-TestType{0}, limits::denorm_min(), limits::lowest(), -limits::min(),
                               -limits::infinity()});
  for (const char* name : {"plain.mtx", "packed.mtx.gz"}) {
    write_matrix_market(scratch / name, matrix);
    CHECK(read_matrix_market<TestType>(scratch / name) == matrix);
    write_matrix_market(scratch / name, vector);
    CHECK(same_bits(read_vector<TestType>(scratch / name), vector));
  }
  CHECK(scratch.get("packed.mtx.gz").starts_with("\x1F\x8B"));
  write_matrix_market(scratch / "nan", std::vector{-limits::quiet_NaN(), limits::quiet_NaN()});
  CHECK(scratch.get("nan") == "%%MatrixMarket matrix array real general\n2 1\nnan\nnan\n");
}

TEST_CASE("a write that does not finish changes nothing", "[IO-22]") {
  const scratch_directory scratch;
  scratch.put("y", "old");
  {
    output_file abandoned(scratch / "y");
    abandoned.write(std::string(1 << 20, 'n'));
    output_file::check(scratch / "z");
  }
  check_refused({"write_matrix_market"}, [&] {
    write_matrix_market(scratch / "y", host_csr<double>{1, 1, {0, 1}, {7}, {1}});
  });
  CHECK(scratch.get("y") == "old");
  CHECK(scratch.entries() == 1);

  output_file late(scratch / "taken");
  fs::create_directory(scratch / "taken");
  check_throws(error_code::write_failed, {"taken", "directory"}, [&] { late.commit(); });
  check_throws(error_code::write_failed, {"has failed"}, [&] { late.write("more"); });
  CHECK(scratch.entries() == 2);

  fs::create_symlink("loop", scratch / "loop");
  for (const fs::path& path : {scratch / "taken", scratch / "missing/y", scratch / "y/z",
                               scratch / "missing/", scratch / "loop", fs::path()}) {
    check_throws(error_code::write_failed, {path.native()}, [&] { output_file::check(path); });
  }
  save(scratch / "y", "new");
  CHECK(scratch.get("y") == "new");
}

TEST_CASE("a process that is killed while it writes leaves the old file whole", "[IO-22]") {
  const scratch_directory scratch;
  scratch.put("y", "old");
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    output_file out(scratch / "y");
    out.write(std::string(1 << 20, 'n'));
    static_cast<void>(std::raise(SIGKILL));
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WIFSIGNALED(status));
  CHECK(scratch.get("y") == "old");
}

TEST_CASE("links are followed and permissions kept", "[IO-23]") {
  const scratch_directory scratch;
  fs::create_symlink("y", scratch / "link");
  save(scratch / "link", "first");
  scratch.put("plain", "");
  CHECK(fs::status(scratch / "y").permissions() == fs::status(scratch / "plain").permissions());
  constexpr fs::perms secret = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(scratch / "y", secret);
  save(scratch / "link", "second");
  CHECK(fs::is_symlink(scratch / "link"));
  CHECK(scratch.get("y") == "second");
  CHECK(fs::status(scratch / "y").permissions() == secret);
}

TEST_CASE("FIFOs and descriptors are written in place", "[IO-23]") {
  const scratch_directory scratch;
  REQUIRE(mkfifo((scratch / "fifo").c_str(), 0600) == 0);
  output_file::check(scratch / "fifo");
  const int reader = open((scratch / "fifo").c_str(), O_RDONLY | O_NONBLOCK);
  save(scratch / "fifo", "piped");
  std::string got(5, ' ');
  CHECK(::read(reader, got.data(), got.size()) == 5);
  CHECK(got == "piped");
  CHECK(fs::is_fifo(scratch / "fifo"));
  check_throws(error_code::write_failed, {"/dev/fd/"},
               [&] { save("/dev/fd/" + std::to_string(reader), "backwards"); });
  close(reader);

  scratch.put("log", "before ");
  const int log = open((scratch / "log").c_str(), O_WRONLY | O_APPEND);
  save("/dev/fd/" + std::to_string(log), "after");
  close(log);
  CHECK(scratch.get("log") == "before after");
}

}  // namespace
}  // namespace sharded::test
