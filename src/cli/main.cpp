#include "arguments.hpp"
#include "launcher.hpp"
#include "machine.hpp"
#include "outputs.hpp"
#include "report.hpp"
#include "status.hpp"

#if defined(SHARDED_HAS_MPI)
#include "mpi/run.hpp"
#endif

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <iostream>

namespace sharded::cli {
namespace {

/// Makes every failure to read or write an error that is reported and cleaned up after.
void guard_streams() {
  // Through stdio, a failed read of std::cin looks like the end of the file.
  std::ios::sync_with_stdio(false);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // A closed standard stream would otherwise be whichever file is opened next.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) {
      open("/dev/null", O_RDONLY);
    }
  }
}

exit_status execute(const request& wanted) {
  check_outputs(wanted);
  const place_group group = make_places(wanted);
  if (wanted.action == command::info) {
    print_info(wanted, group);
    return done;
  }
  if (wanted.action == command::solve) {
    const solve_record result = run_solve(wanted, group);
    print_report(wanted, group, result);
    return result.cg.converged() ? done : failed;
  }
  print_report(wanted, group, run_spmv(wanted, group));
  return done;
}

exit_status run(int argc, const char* const* argv) {
  guard_streams();
  const launch started = how_launched();
#if defined(SHARDED_HAS_MPI)
  if (started == launch::several || started == launch::unknown) {
    if (const std::optional<exit_status> status = run_with_others(argc, argv)) {
      return *status;
    }
  }
#endif
  if (started == launch::several) {
    complain(built_with_mpi ? "the launcher is not that of this build's MPI"
                            : "this build lacks MPI; configure with -DSHARDED_ENABLE_MPI=ON",
             "warning: each process does all the work alone, as ");
  }
  const std::variant<request, reply> parsed = parse_arguments(argc, argv);
  if (const reply* const text = std::get_if<reply>(&parsed)) {
    text->print();
    return text->status;
  }
  return execute(std::get<request>(parsed));
}

}  // namespace
}  // namespace sharded::cli

int main(int argc, char** argv) {
  try {
    return sharded::cli::run(argc, argv);
  } catch (const std::exception&) {
    return sharded::cli::complain_of_exception();
  }
}
