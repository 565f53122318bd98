// The values of the flags, the flags of each command, and the checks between flags.

#include "arguments.hpp"

#include <sharded/core/host_csr.hpp>

#include "console.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <memory>
#include <sstream>
#include <utility>

namespace sharded::cli {
namespace {

// CLI11's own conversion would read 010 as eight, and wrap -1 around.
template <class Number>
std::optional<Number> number_in(std::string_view text) {
  const char* const end = std::to_address(text.end());
  Number value = 0;
  const auto [stop, status] = std::from_chars(std::to_address(text.begin()), end, value);
  return status == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

std::uint64_t whole_number(std::string_view source, std::string_view text, std::uint64_t low,
                           std::uint64_t high) {
  const std::optional<std::uint64_t> value = number_in<std::uint64_t>(text);
  if (!value || *value < low || *value > high) {
    bad_usage("{}: {:?} is not a whole number from {} to {}", source, text, low, high);
  }
  return *value;
}

template <class Choice>
Choice one_of(std::string_view source, std::string_view text,
              std::initializer_list<std::pair<std::string_view, Choice>> choices) {
  std::vector<std::string_view> names;
  for (const auto& [name, choice] : choices) {
    if (name == text) {
      return choice;
    }
    names.push_back(name);
  }
  bad_usage("{}: {:?} is not one of {}", source, text, fmt::join(names, ", "));
}

place_kind parse_place_kind(std::string_view source, std::string_view text) {
  return one_of<place_kind>(source, text,
                            {{"domains", place_kind::locality_domain},
                             {"green", place_kind::green_context},
                             {"devices", place_kind::device}});
}

engine_kind parse_engine(std::string_view source, std::string_view text) {
  return one_of<engine_kind>(
      source, text, {{"native", engine_kind::native}, {"cusparse", engine_kind::cusparse}});
}

transport_kind parse_transport(std::string_view source, std::string_view text) {
  return one_of<transport_kind>(source, text,
                                {{"auto", transport_kind::automatic},
                                 {"mpi", transport_kind::mpi},
                                 {"nccl", transport_kind::nccl}});
}

preconditioner_kind parse_preconditioner(std::string_view source, std::string_view text) {
  return one_of<preconditioner_kind>(source, text,
                                     {{"auto", preconditioner_kind::automatic},
                                      {"amg", preconditioner_kind::amg},
                                      {"jacobi", preconditioner_kind::jacobi},
                                      {"none", preconditioner_kind::none}});
}

solver_method parse_method(std::string_view source, std::string_view text) {
  return one_of<solver_method>(source, text,
                               {{"auto", solver_method::automatic},
                                {"cg", solver_method::cg},
                                {"minres", solver_method::minres},
                                {"gmres", solver_method::gmres},
                                {"bicgstab", solver_method::bicgstab}});
}

std::size_t parse_restart(std::string_view source, std::string_view text) {
  return whole_number(source, text, 1, max_restart);
}

std::size_t parse_block_size(std::string_view source, std::string_view text) {
  return whole_number(source, text, 1, max_block_size);
}

residual_norm parse_norm(std::string_view source, std::string_view text) {
  return one_of<residual_norm>(source, text,
                               {{"both", residual_norm::both}, {"plain", residual_norm::plain}});
}

double parse_tolerance(std::string_view source, std::string_view text) {
  const std::optional<double> value = number_in<double>(text);
  if (!value || !std::isfinite(*value) || *value < 0) {
    bad_usage("{}: {:?} is not a finite number of 0 or more, such as 1e-8", source, text);
  }
  return *value;
}

std::size_t parse_iterations(std::string_view source, std::string_view text) {
  return whole_number(source, text, 0, std::numeric_limits<std::size_t>::max());
}

/// Of tiles or of columns.
std::size_t parse_count(std::string_view source, std::string_view text) {
  return whole_number(source, text, 1, max_sparse_index);
}

/// Rows separated by commas, never decreasing. Empty text is no cut: one place.
std::vector<std::size_t> parse_split(std::string_view source, std::string_view text) {
  std::vector<std::size_t> cuts;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    cuts.push_back(whole_number(source, text.substr(start, end - start), 0, max_sparse_index));
    start = end + 1;
  }
  if (const auto drop = std::ranges::is_sorted_until(cuts); drop != cuts.end()) {
    bad_usage("{}: row {} comes after row {}; list the rows in ascending order", source, drop[0],
              drop[-1]);
  }
  if (cuts.size() >= max_places) {
    bad_usage("{}: these rows make {} shards, but the limit is {}", source, cuts.size() + 1,
              max_places);
  }
  return cuts;
}

std::string parse_input(std::string_view source, std::string_view text) {
  if (text.empty()) {
    bad_usage("{}: the file name is empty", source);
  }
  return std::string(text);
}

std::string parse_output(std::string_view source, std::string_view text) {
  return text == "-" ? "/dev/stdout" : parse_input(source, text);
}

/// An option whose text `parse` turns into `target`.
template <class Target, class Parse>
CLI::Option* add_option(CLI::App& app, const std::string& name, const std::string& value_name,
                        Target& target, Parse parse, const std::string& help) {
  const auto store = [&target, name, parse](const CLI::results_t& texts) {
    target = parse(name, texts.front());
    return true;
  };
  return app.add_option(name, CLI::callback_t(store), help)->type_name(value_name);
}

/// The heading in --help of the options that are added next.
void start_group(CLI::App& app, const std::string& heading) {
  app.option_defaults()->group(heading);
}

// The help is wrapped by hand, to 80 columns. The text of an option starts in this one.
constexpr std::size_t help_column = 26;

constexpr std::string_view help_on_places =
    "A place is a part of the machine that works on its own: a GPU, a slice of one,\n"
    "or a set of CPU cores. Each place holds one shard, a block of the matrix's rows.";

constexpr std::string_view help_on_matrices =
    "MATRIX is a Matrix Market file, a SciPy .npz or a SuiteSparse .tar.gz, and may\n"
    "be compressed (gzip, bzip2, xz, zstd or zip). It may also be - for standard\n"
    "input, or one of these generated matrices:\n"
    "  gen:poisson5:SIDE  gen:poisson7:SIDE    gen:poisson27:SIDE  gen:fem3:SIDE\n"
    "  gen:random:ROWS    gen:two-region:ROWS  gen:rmat:LOG2_ROWS";

constexpr std::string_view help_on_vectors =
    "A file of vectors may be Matrix Market, NumPy .npy, CSV or plain text.";

void add_json_flag(CLI::App& app, request& wanted) {
  app.add_flag("--json", wanted.json, "Print the report as one JSON object");
}

void add_place_options(CLI::App& app, request& wanted) {
  start_group(app, "Where to run");
  add_option(app, "--backend", "NAME", wanted.places.backend, parse_backend,
             "auto, cuda, cpu or sim (the simulator). Default: auto,\n"
             "a GPU if there is one and otherwise the CPU");
  add_option(app, "--places", "N", wanted.places.count, parse_place_count,
             "Number of places to spread the work over");
  add_option(app, "--place-kind", "KIND", wanted.places.kind, parse_place_kind,
             "What a place on a GPU is: domains (locality domains),\n"
             "green (green contexts) or devices (whole GPUs)");
}

void add_info_options(CLI::App& app, request& wanted) {
  add_option(app, "MATRIX", "", wanted.matrix, parse_input, "The matrix to describe; see below");
  add_json_flag(app, wanted);
  add_place_options(app, wanted);
  app.footer(
      fmt::format("With a matrix, info shows its sizes, row lengths, symmetry, diagonal and\n"
                  "pattern, and what solve would choose for it. Without one, it shows the backend\n"
                  "and the places that a run would use.\n\n{}\n\n{}",
                  help_on_matrices, help_on_places));
}

void add_matrix_options(CLI::App& app, request& wanted) {
  add_option(app, "MATRIX", "", wanted.matrix, parse_input, "The matrix A; see below")->required();
  add_option(app, "--tile", "K", wanted.tile, parse_count,
             "Repeat the matrix K times along the diagonal");
  add_option(app, "--out", "FILE", wanted.out, parse_output,
             "Write the result: in NumPy's format if FILE ends in\n"
             ".npy, and otherwise as Matrix Market");
  add_json_flag(app, wanted);
  app.footer(fmt::format("{}\n{}\n\n{}", help_on_matrices, help_on_vectors, help_on_places));
}

void add_run_options(CLI::App& app, request& wanted) {
  add_place_options(app, wanted);
  add_option(app, "--split", "ROW,ROW...", wanted.split, parse_split,
             "Start a new shard at each of these rows, counted from\n"
             "0. Default: shards with equal numbers of nonzeros");
  app.add_flag("--rebalance", wanted.rebalance,
               "Time the shards and move rows between them, if that\n"
               "makes the product faster");
  add_option(app, "--engine", "NAME", wanted.engine, parse_engine,
             "SpMV kernels: native (default) or cusparse");
  add_option(app, "--transport", "NAME", wanted.transport, parse_transport,
             "Under mpirun: auto, mpi or nccl. Default: auto, which\n"
             "is NCCL if each process has its own GPU");
  start_group(app, "Simulator only");
  add_option(app, "--seed", "S", wanted.places.seed, parse_seed,
             "Seed for the order in which streams run. Default: 1");
  add_option(app, "--trace", "FILE", wanted.trace, parse_output,
             "Write a timeline of the run, to open in Perfetto");
}

void add_spmv_options(CLI::App& app, request& wanted) {
  add_option(app, "--x", "FILE", wanted.vector, parse_input,
             "The vector x. Default: x[j] = 1 + (j mod 7)/8");
  add_option(app, "--columns", "K", wanted.columns, parse_count,
             "Multiply by the K columns x, 2x, ..., Kx at once");
  app.add_flag("--transpose", wanted.transpose, "Multiply by the transpose of A");
  add_matrix_options(app, wanted);
  add_run_options(app, wanted);
}

void add_solve_options(CLI::App& app, request& wanted) {
  add_option(app, "--rhs", "FILE", wanted.vector, parse_input,
             "The right-hand side b, or several as columns.\n"
             "Default: A times a vector of ones");
  add_option(app, "--x0", "FILE", wanted.guess, parse_input, "The initial guess. Default: zero");
  add_matrix_options(app, wanted);
  start_group(app, "Solver");
  add_option(app, "--method", "NAME", wanted.method, parse_method,
             "auto (default), cg, minres, gmres or bicgstab");
  add_option(app, "--preconditioner", "NAME", wanted.preconditioner, parse_preconditioner,
             "auto (default), amg (multigrid), jacobi or none");
  add_option(app, "--tol", "T", wanted.tolerance, parse_tolerance,
             "Tolerance on the relative residual. Default: 1e-8");
  add_option(app, "--atol", "T", wanted.absolute_tolerance, parse_tolerance,
             "Also stop once |b - A x| is below T. Default: 0");
  add_option(app, "--norm", "both|plain", wanted.norm, parse_norm,
             "both (default) also tests the residual with each row\n"
             "divided by its diagonal entry; plain does not");
  add_option(app, "--max-iterations", "N", wanted.max_iterations, parse_iterations,
             "Iteration limit. Default: 10 per row, at least 1000");
  add_option(app, "--restart", "N", wanted.restart, parse_restart,
             "Restart GMRES after every N iterations");
  add_option(app, "--near-null-space", "FILE", wanted.modes, parse_input,
             "For multigrid: vectors that A maps to nearly zero,\n"
             "such as rigid-body modes, one per column");
  add_option(app, "--block-size", "K", wanted.block_size, parse_block_size,
             "For multigrid: unknowns per mesh node. Default: 1");
  add_run_options(app, wanted);
}

void describe(CLI::App& app, request& wanted) {
  app.name("sharded");
  app.description("Multiplies and solves sparse systems on a GPU, a CPU or a GPU simulator.");
  app.get_formatter()->column_width(help_column);
  app.get_formatter()->label("Positionals", "Arguments");
  app.set_version_flag("--version", "sharded " SHARDED_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  add_info_options(*app.add_subcommand("info", "Describe a matrix, or this machine"), wanted);
  add_spmv_options(*app.add_subcommand("spmv", "Compute y = A x and time the product"), wanted);
  add_solve_options(*app.add_subcommand("solve", "Solve A x = b with an iterative method"), wanted);
  app.footer(
      "Examples:\n"
      "  sharded info matrix.mtx.gz\n"
      "  sharded solve matrix.npz --rhs b.csv --out x.npy\n"
      "  sharded spmv gen:two-region:1048576 --rebalance\n\n"
      "Each subcommand lists its own options, as in: sharded solve --help");
}

void reconcile(request& wanted, std::size_t processes) {
  if (wanted.split && processes > 1) {
    if (wanted.split->size() + 1 != processes) {
      bad_usage(
          "--split makes {} blocks of rows for {} processes; list the first row of each "
          "process except the first",
          wanted.split->size() + 1, processes);
    }
  } else if (wanted.split) {
    const std::size_t parts = wanted.split->size() + 1;
    if (wanted.places.count.value_or(parts) != parts) {
      bad_usage(
          "--split makes {} shards, but --places is {}; list the first row of each shard "
          "except the first",
          parts, *wanted.places.count);
    }
    wanted.places.count = parts;
  }
  const std::array<std::pair<std::string_view, bool>, 4> inputs{
      {{"MATRIX", wanted.matrix == "-"},
       {wanted.vector_flag(), wanted.vector == "-"},
       {"--x0", wanted.guess == "-"},
       {"--near-null-space", wanted.modes == "-"}}};
  for (std::string_view earlier; const auto& [name, is_standard_input] : inputs) {
    if (is_standard_input && !earlier.empty()) {
      bad_usage("{} and {} cannot both be standard input", earlier, name);
    }
    earlier = is_standard_input ? name : earlier;
  }
  if ((wanted.modes || wanted.block_size != 1) &&
      (wanted.preconditioner == preconditioner_kind::jacobi ||
       wanted.preconditioner == preconditioner_kind::none)) {
    bad_usage("{} is only for multigrid, but --preconditioner is {}; leave one of them out",
              wanted.modes ? "--near-null-space" : "--block-size",
              to_string(wanted.preconditioner));
  }
  if (wanted.restart && wanted.method != solver_method::automatic &&
      wanted.method != solver_method::gmres) {
    bad_usage("--restart is only for GMRES, but --method is {}; leave one of them out",
              to_string(wanted.method));
  }
}

}  // namespace

std::optional<backend_kind> parse_backend(std::string_view source, std::string_view text) {
  return one_of<std::optional<backend_kind>>(source, text,
                                             {{"auto", std::nullopt},
                                              {"cuda", backend_kind::cuda},
                                              {"cpu", backend_kind::cpu},
                                              {"sim", backend_kind::sim}});
}

std::size_t parse_place_count(std::string_view source, std::string_view text) {
  return whole_number(source, text, 1, max_places);
}

std::uint64_t parse_seed(std::string_view source, std::string_view text) {
  return whole_number(source, text, 0, std::numeric_limits<std::uint64_t>::max());
}

std::variant<request, help_text> parse_arguments(int argc, const char* const* argv,
                                                 std::size_t processes) {
  request wanted;
  CLI::App app;
  describe(app, wanted);
  if (argc <= 1) {
    return help_text{.text = app.help(), .requested = false};
  }
  if (const std::string_view first = argv[1];
      !first.starts_with('-') && first != "info" && first != "spmv" && first != "solve") {
    bad_usage("{:?} is not a command; use info, spmv or solve", first);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& asked) {
    std::ostringstream text;
    app.exit(asked, text);
    return help_text{.text = text.str()};
  } catch (const CLI::ArgumentMismatch& mistake) {
    // CLI11 would say "--tile: 1 required K missing".
    const std::string_view words = mistake.what();
    bad_usage("{}: give this option once, with one value; see --help",
              words.substr(0, words.find(':')));
  } catch (const CLI::ParseError& mistake) {
    bad_usage("{}; see --help", mistake.what());
  }
  if (app.get_subcommands().empty()) {
    bad_usage("no command was given; use info, spmv or solve, or see --help");
  }
  if (!app.got_subcommand("info")) {
    wanted.action = app.got_subcommand("spmv") ? command::spmv : command::solve;
  }
  reconcile(wanted, processes);
  return wanted;
}

}  // namespace sharded::cli
