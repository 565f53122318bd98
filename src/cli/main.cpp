#include "arguments.hpp"
#include "launcher.hpp"
#include "machine.hpp"
#include "outputs.hpp"
#include "report.hpp"
#include "results.hpp"
#include "status.hpp"
#include "usage.hpp"
#include "world.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <iostream>
#include <string>
#include <variant>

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

/// All that a command line asks for but the places, which each process may choose for itself.
std::string shared_part(const std::variant<request, reply>& parsed) {
  const request* const wanted = std::get_if<request>(&parsed);
  if (wanted == nullptr) {
    return std::get<reply>(parsed).text;
  }
  const std::vector<std::size_t> cuts = wanted->split.value_or(std::vector<std::size_t>());
  return fmt::format("{} {} {:?} {} {} {} {:?} {} {} {} {:?} {:?} {} {} {} {} {} {}",
                     static_cast<int>(wanted->action), wanted->json, wanted->matrix, wanted->tile,
                     wanted->transpose, wanted->columns, wanted->vector.value_or(""), cuts,
                     static_cast<int>(wanted->engine), wanted->rebalance, wanted->out.value_or(""),
                     wanted->trace.value_or(""), wanted->tolerance, wanted->absolute_tolerance,
                     to_string(wanted->norm), wanted->max_iterations.has_value(),
                     wanted->max_iterations.value_or(0), to_string(wanted->preconditioner));
}

/// Ranks that did different things would wait for each other for ever.
void check_agreement(const std::variant<request, reply>& parsed) {
  const std::string own = shared_part(parsed);
  const std::string first = world::text_of(0, own);
  world::together([&] {
    if (own != first) {
      bad_usage(
          "its arguments are not those of rank 0; only --backend, --places, --place-kind and "
          "--seed may differ");
    }
  });
}

place_group own_places(request wanted) {
  if (world::is_root()) {
    check_outputs(wanted);
  } else {
    wanted.trace.reset();
  }
  place_group group =
      make_places(wanted, world::size() > 1 ? std::optional(world::local_rank()) : std::nullopt);
  static_cast<void>(make_engine(wanted.engine));  // A build that lacks it refuses here.
  return group;
}

exit_status execute(const request& wanted) {
  const place_group group = world::together([&] { return own_places(wanted); });
  if (wanted.action == command::info) {
    const std::vector<process_site> sites = gather_sites(group);
    world::on_root([&] { print_info(wanted, group, sites); });
    return done;
  }
  if (wanted.action == command::solve) {
    const solve_record result = run_solve(wanted, group);
    world::on_root([&] { print_report(wanted, group, result); });
    return result.cg.converged() ? done : failed;
  }
  const spmv_result result = run_spmv(wanted, group);
  world::on_root([&] { print_report(wanted, group, result); });
  return done;
}

exit_status run(int argc, const char* const* argv) {
  guard_streams();
  const launch started = how_launched();
  if (started == launch::several || started == launch::unknown) {
    world::start();
  }
  if (started == launch::several && world::size() == 1) {
    complain(built_with_mpi ? "the launcher is not that of this build's MPI"
                            : "this build lacks MPI; configure with -DSHARDED_ENABLE_MPI=ON",
             "warning: each process does all the work alone, as ");
  }
  const std::variant<request, reply> parsed =
      world::together([&] { return parse_arguments(argc, argv, world::size()); });
  check_agreement(parsed);
  if (const reply* const text = std::get_if<reply>(&parsed)) {
    world::on_root([&] { text->print(); });
    return text->status;
  }
  return execute(std::get<request>(parsed));
}

exit_status run_or_complain(int argc, const char* const* argv) {
  try {
    return run(argc, argv);
  } catch (const collective_error& failure) {
    if (world::is_root()) {
      complain(failure.what(),
               failure.rank() == 0 ? "" : "rank " + std::to_string(failure.rank()) + ": ");
    }
    return status_of(failure.code());
  } catch (const std::exception&) {
    if (world::size() == 1) {
      return complain_of_exception();
    }
    // The others do not know, and may be waiting for this rank.
    const exit_status status =
        complain_of_exception("rank " + std::to_string(world::rank()) + ": ");
    world::abort(status);
    return status;
  }
}

}  // namespace
}  // namespace sharded::cli

int main(int argc, char** argv) {
  const int status = sharded::cli::run_or_complain(argc, argv);
  sharded::cli::world::finish();
  return status;
}
