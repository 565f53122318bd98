#include "arguments.hpp"

#include "settings.hpp"
#include "terminal.hpp"
#include "usage.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <iostream>
#include <sstream>

namespace sharded::cli {
namespace {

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

void add_shared_options(CLI::App& app, request& wanted) {
  add_option(app, "--backend", "auto|sim|cuda", wanted.places.backend, parse_backend,
             "auto uses a GPU if there is one");
  add_option(app, "--places", "N", wanted.places.count, parse_place_count,
             "How many places to use");
  add_option(app, "--place-kind", "domains|green|devices", wanted.places.kind, parse_place_kind,
             "What the places on a GPU are");
  app.add_flag("--json", wanted.json, "Print one JSON object");
}

void add_matrix_options(CLI::App& app, request& wanted) {
  add_option(app, "MATRIX", "", wanted.matrix, parse_input, "A file, - or gen:NAME:SIZE")
      ->required();
  add_option(app, "--tile", "K", wanted.tile, parse_count, "Repeat the matrix down the diagonal");
  add_option(app, "--split", "ROW,ROW...", wanted.split, parse_split,
             "Cut before these rows, counted from 0");
  app.add_flag("--rebalance", wanted.rebalance, "Time the shards and move the cuts");
  add_option(app, "--engine", "native|cusparse", wanted.engine, parse_engine,
             "What multiplies each shard");
  add_option(app, "--seed", "S", wanted.places.seed, parse_seed, "The simulator's schedule");
  add_option(app, "--trace", "FILE", wanted.trace, parse_output, "Write the simulator's timeline");
  add_option(app, "--out", "FILE", wanted.out, parse_output, "Write the result as Matrix Market");
  app.footer(
      "MATRIX is a Matrix Market file, plain or gzip; - for standard input; or one of\n"
      "  gen:poisson5:SIDE  gen:poisson7:SIDE    gen:poisson27:SIDE  gen:fem3:SIDE\n"
      "  gen:random:ROWS    gen:two-region:ROWS  gen:rmat:LOG2_ROWS");
  add_shared_options(app, wanted);
}

void add_spmv_options(CLI::App& app, request& wanted) {
  add_option(app, "--x", "FILE", wanted.vector, parse_input, "The vector; else 1 + (j mod 7)/8");
  add_option(app, "--columns", "K", wanted.columns, parse_count,
             "Multiply by x, 2x, ... Kx at once");
  app.add_flag("--transpose", wanted.transpose, "Multiply by the transpose");
  add_matrix_options(app, wanted);
}

void add_solve_options(CLI::App& app, request& wanted) {
  add_option(app, "--rhs", "FILE", wanted.vector, parse_input, "The vector b; else A times ones");
  add_option(app, "--tol", "T", wanted.tolerance, parse_tolerance,
             "On the relative residuals; else 1e-8");
  add_option(app, "--atol", "T", wanted.absolute_tolerance, parse_tolerance,
             "Also stop once |b - A x| is below this");
  add_option(app, "--norm", "both|plain", wanted.norm, parse_norm,
             "plain skips the residual divided by the diagonal");
  add_option(app, "--max-iterations", "N", wanted.max_iterations, parse_iterations,
             "Else 10 a row, and at least 1000");
  add_option(app, "--preconditioner", "jacobi|none", wanted.preconditioner, parse_preconditioner,
             "Else jacobi");
  add_matrix_options(app, wanted);
}

void describe(CLI::App& app, request& wanted) {
  app.name("sharded");
  app.description(
      "Sparse products and solves, spread over the places of a GPU, or of its simulator.");
  app.get_formatter()->column_width(38);
  app.set_version_flag("--version", "sharded " SHARDED_VERSION);
  app.require_subcommand(0, 1);
  add_shared_options(*app.add_subcommand("info", "Show the backend, places and engines"), wanted);
  add_spmv_options(*app.add_subcommand("spmv", "Compute y = A x, and time each place"), wanted);
  add_solve_options(*app.add_subcommand("solve", "Solve A x = b by conjugate gradients"), wanted);
  app.footer("Try: sharded spmv gen:two-region:1048576 --rebalance");
}

void reconcile(request& wanted, std::size_t processes) {
  if (wanted.split && processes > 1) {
    if (wanted.split->size() + 1 != processes) {
      bad_usage(
          "--split makes {} blocks of rows for {} processes; give one cut fewer than "
          "processes",
          wanted.split->size() + 1, processes);
    }
  } else if (wanted.split) {
    const std::size_t parts = wanted.split->size() + 1;
    if (wanted.places.count.value_or(parts) != parts) {
      bad_usage("--split makes {} shards and --places is {}; give one cut fewer than places", parts,
                *wanted.places.count);
    }
    wanted.places.count = parts;
  }
  if (wanted.matrix == "-" && wanted.vector == "-") {
    bad_usage("MATRIX and {} cannot both be standard input", wanted.vector_flag());
  }
}

}  // namespace

void reply::print() const {
  if (status == done) {
    cli::print(stdout, text);
  } else {
    std::cerr << text;
  }
}

std::variant<request, reply> parse_arguments(int argc, const char* const* argv,
                                             std::size_t processes) {
  request wanted;
  CLI::App app;
  describe(app, wanted);
  if (argc <= 1) {
    return reply{.text = app.help(), .status = refused};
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
    return reply{.text = text.str()};
  } catch (const CLI::ParseError& mistake) {
    bad_usage("{}; see --help", mistake.what());
  }
  if (app.get_subcommands().empty()) {
    bad_usage("name a command, info, spmv or solve; see --help");
  }
  if (!app.got_subcommand("info")) {
    wanted.action = app.got_subcommand("spmv") ? command::spmv : command::solve;
  }
  reconcile(wanted, processes);
  return wanted;
}

}  // namespace sharded::cli
