#include "run.hpp"

#include "../arguments.hpp"
#include "../machine.hpp"
#include "../outputs.hpp"
#include "../report.hpp"
#include "../usage.hpp"
#include "commands.hpp"
#include "results.hpp"
#include "world.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <exception>
#include <variant>

namespace sharded::cli {
namespace {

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

place_group own_places(request wanted, std::size_t local_rank) {
  if (world::is_root()) {
    check_outputs(wanted);
  } else {
    wanted.trace.reset();
  }
  place_group group = make_places(wanted, local_rank);
  static_cast<void>(make_engine(wanted.engine));  // A build that lacks it refuses here.
  return group;
}

exit_status execute_together(const request& wanted) {
  const auto local = static_cast<std::size_t>(rank_on_machine(MPI_COMM_WORLD));
  const place_group group = world::together([&] { return own_places(wanted, local); });
  const process self{wanted, group, mpi_communicator(group, MPI_COMM_WORLD), local};
  if (wanted.action == command::info) {
    const std::vector<process_site> sites = world::gather(site_of(self));
    world::on_root([&] { print_info(wanted, group, sites); });
    return done;
  }
  if (wanted.action == command::solve) {
    const solve_record result = run_solve(self);
    world::on_root([&] { print_report(wanted, group, result); });
    return result.cg.converged() ? done : failed;
  }
  const joint_spmv_result result = run_spmv(self);
  world::on_root([&] { print_report(wanted, group, result); });
  return done;
}

exit_status run_together(int argc, const char* const* argv) {
  const std::variant<request, reply> parsed =
      world::together([&] { return parse_arguments(argc, argv, world::size()); });
  check_agreement(parsed);
  if (const reply* const text = std::get_if<reply>(&parsed)) {
    world::on_root([&] { text->print(); });
    return text->status;
  }
  return execute_together(std::get<request>(parsed));
}

exit_status run_or_complain(int argc, const char* const* argv) {
  try {
    return run_together(argc, argv);
  } catch (const collective_error& failure) {
    if (world::is_root()) {
      complain(failure.what(), failure.rank() == 0 ? "" : fmt::format("rank {}: ", failure.rank()));
    }
    return status_of(failure.code());
  } catch (const std::exception&) {
    // The others do not know, and may be waiting for this rank.
    const exit_status status = complain_of_exception(fmt::format("rank {}: ", world::rank()));
    MPI_Abort(MPI_COMM_WORLD, status);
    return status;
  }
}

}  // namespace

std::optional<exit_status> run_with_others(int argc, const char* const* argv) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  std::optional<exit_status> status;
  if (world::size() > 1) {
    status = run_or_complain(argc, argv);
    // A launcher kills the rest once one rank ends with a failure, so rank 0 must have spoken.
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return status;
}

}  // namespace sharded::cli
