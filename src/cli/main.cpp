#include <sharded/core/error.hpp>

#include "arguments.hpp"
#include "machine.hpp"
#include "outputs.hpp"
#include "report.hpp"
#include "terminal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <iostream>
#include <new>

namespace sharded::cli {
namespace {

enum exit_status : std::uint8_t { done = 0, failed = 1, refused = 2 };

exit_status status_of(error_code code) {
  switch (code) {
    case error_code::invalid_argument:
    case error_code::too_large:
    case error_code::unsupported:
    case error_code::bad_input:
      return refused;
    default:
      return failed;
  }
}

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

exit_status complain(std::string_view message, exit_status status) {
  std::cerr << "sharded: " << message << '\n';
  return status;
}

exit_status execute(const request& wanted) {
  check_outputs(wanted);
  const place_group group = make_places(wanted);
  if (wanted.action == command::info) {
    print(stdout, wanted.json ? info_json(group) : info_text(group));
    return done;
  }
  std::FILE* const stream = report_stream(wanted);
  if (wanted.action == command::solve) {
    const solve_result result = run_solve(wanted, group);
    print(stream, wanted.json ? solve_json(wanted, group, result)
                              : solve_text(wanted, group, result, display_of(stream)));
    return result.cg.converged() ? done : complain(result.verdict, failed);
  }
  const spmv_result result = run_spmv(wanted, group);
  print(stream, wanted.json ? spmv_json(wanted, group, result)
                            : spmv_text(wanted, group, result, display_of(stream)));
  return done;
}

exit_status run(int argc, const char* const* argv) {
  guard_streams();
  if (argc <= 1) {
    std::cerr << help_text();
    return refused;
  }
  const std::variant<request, std::string> parsed = parse_arguments(argc, argv);
  if (const request* const wanted = std::get_if<request>(&parsed)) {
    return execute(*wanted);
  }
  print(stdout, std::get<std::string>(parsed));
  return done;
}

}  // namespace
}  // namespace sharded::cli

int main(int argc, char** argv) {
  namespace cli = sharded::cli;
  try {
    return cli::run(argc, argv);
  } catch (const sharded::error& failure) {
    return cli::complain(failure.what(), cli::status_of(failure.code()));
  } catch (const std::bad_alloc&) {
    return cli::complain("the host ran out of memory", cli::failed);
  } catch (const std::exception& failure) {
    return cli::complain(failure.what(), cli::failed);
  }
}
