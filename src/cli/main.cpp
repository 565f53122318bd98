// The sharded command: starts the processes, runs what the arguments ask for on all of them, and
// turns the outcome into a report and an exit status.

#include "arguments.hpp"
#include "console.hpp"
#include "machine.hpp"
#include "matrix_info.hpp"
#include "outputs.hpp"
#include "report.hpp"
#include "results.hpp"
#include "world.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <exception>
#include <iostream>
#include <new>
#include <string>
#include <variant>

namespace sharded::cli {
namespace {

enum exit_status : std::uint8_t { done = 0, failed = 1, refused = 2 };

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
std::string shared_part(const std::variant<request, help_text>& parsed) {
  const request* const wanted = std::get_if<request>(&parsed);
  if (wanted == nullptr) {
    return std::get<help_text>(parsed).text;
  }
  const std::vector<std::size_t> cuts = wanted->split.value_or(std::vector<std::size_t>());
  return fmt::format(
      "{} {} {:?} {} {} {} {:?} {} {} {} {:?} {:?} {} {} {} {} {} {} {} {} {:?} {:?} {} {}",
      static_cast<int>(wanted->action), wanted->json, wanted->matrix, wanted->tile,
      wanted->transpose, wanted->columns, wanted->vector.value_or(""), cuts,
      static_cast<int>(wanted->engine), wanted->rebalance, wanted->out.value_or(""),
      wanted->trace.value_or(""), wanted->tolerance, wanted->absolute_tolerance,
      to_string(wanted->norm), wanted->max_iterations.has_value(),
      wanted->max_iterations.value_or(0), to_string(wanted->preconditioner),
      to_string(wanted->method), wanted->restart.value_or(0), wanted->guess.value_or(""),
      wanted->modes.value_or(""), wanted->block_size, to_string(wanted->transport));
}

/// Ranks that did different things would wait for each other for ever.
void check_agreement(const std::variant<request, help_text>& parsed) {
  const std::string own = shared_part(parsed);
  const std::string first = world::broadcast(0, own);
  world::together([&] {
    if (own != first) {
      bad_usage(
          "its arguments differ from those of rank 0; only --backend, --places, --place-kind and "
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

void print_report(const request& wanted, const place_group& group, const spmv_record& result) {
  std::FILE* const stream = report_stream(wanted);
  print(stream, wanted.json ? spmv_json(wanted, group, result)
                            : spmv_text(wanted, group, result, display_of(stream)));
}

void print_report(const request& wanted, const place_group& group, const solve_record& result) {
  std::FILE* const stream = report_stream(wanted);
  print(stream, wanted.json ? solve_json(wanted, group, result)
                            : solve_text(wanted, group, result, display_of(stream)));
  for (std::size_t k = 0; k < result.solves.size(); ++k) {
    if (!result.solves[k].result.converged()) {
      print_diagnostic(result.solves[k].verdict,
                       result.solves.size() > 1 ? fmt::format("column {}: ", k + 1) : "");
    }
  }
}

void print_matrix_info(const request& wanted, const place_group& group) {
  const display screen = wanted.json ? display() : display_of(stdout);
  const matrix_info info = inspect_matrix(wanted, group, screen.width);
  print(stdout, wanted.json ? matrix_json(wanted, info) : matrix_text(wanted, info, screen));
}

void print_help(const help_text& help) {
  if (help.requested) {
    print(stdout, help.text);
  } else {
    std::cerr << help.text;
  }
}

exit_status execute(const request& wanted) {
  const place_group group = world::together([&] { return own_places(wanted); });
  if (wanted.action == command::info && !wanted.matrix.empty()) {
    world::on_root([&] { print_matrix_info(wanted, group); });
    return done;
  }
  if (wanted.action == command::info) {
    const std::vector<process_location> locations = gather_locations(group);
    world::on_root([&] {
      print(stdout, wanted.json ? info_json(group, locations) : info_text(group, locations));
    });
    return done;
  }
  if (wanted.action == command::solve) {
    const solve_record result = run_solve(wanted, group);
    world::on_root([&] { print_report(wanted, group, result); });
    return result.converged() ? done : failed;
  }
  const spmv_record result = run_spmv(wanted, group);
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
    print_diagnostic(built_with_mpi
                         ? "the launcher belongs to a different MPI than this build uses"
                         : "this build has no MPI support; configure with -DSHARDED_ENABLE_MPI=ON",
                     "warning: each process does all the work alone, because ");
  }
  const std::variant<request, help_text> parsed =
      world::together([&] { return parse_arguments(argc, argv, world::size()); });
  check_agreement(parsed);
  if (const help_text* const help = std::get_if<help_text>(&parsed)) {
    world::on_root([&] { print_help(*help); });
    return help->requested ? done : refused;
  }
  return execute(std::get<request>(parsed));
}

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

/// The library starts a message with the function that was called, which the user never called.
std::string_view without_function_name(std::string_view message) {
  for (const std::string_view name :
       {"read_matrix_market: ", "read_vector: ", "write_matrix_market: ", "generate_matrix: ",
        "generated_shape: ", "generated_nnz_bound: "}) {
    if (message.starts_with(name)) {
      return message.substr(name.size());
    }
  }
  return message;
}

/// Prints the exception that is being handled.
exit_status report_exception(std::string_view context = "") {
  try {
    throw;
  } catch (const error& failure) {
    print_diagnostic(without_function_name(failure.what()), context);
    return status_of(failure.code());
  } catch (const std::bad_alloc&) {
    print_diagnostic("the host ran out of memory", context);
  } catch (const std::exception& failure) {
    print_diagnostic(failure.what(), context);
  }
  return failed;
}

exit_status run_and_report_errors(int argc, const char* const* argv) {
  try {
    return run(argc, argv);
  } catch (const collective_error& failure) {
    if (world::is_root()) {
      print_diagnostic(without_function_name(failure.what()),
                       failure.rank() == 0 ? "" : "rank " + std::to_string(failure.rank()) + ": ");
    }
    return status_of(failure.code());
  } catch (const std::exception&) {
    if (world::size() == 1) {
      return report_exception();
    }
    // The others do not know, and may be waiting for this rank.
    const exit_status status = report_exception("rank " + std::to_string(world::rank()) + ": ");
    world::abort(status);
    return status;
  }
}

}  // namespace
}  // namespace sharded::cli

int main(int argc, char** argv) {
  const int status = sharded::cli::run_and_report_errors(argc, argv);
  sharded::cli::world::finish();
  return status;
}
