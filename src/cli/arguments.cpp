#include "arguments.hpp"

#include "settings.hpp"
#include "usage.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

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

void add_spmv_options(CLI::App& app, request& wanted) {
  add_option(app, "MATRIX", "", wanted.matrix, parse_input, "A file, - or gen:NAME:SIZE")
      ->required();
  add_option(app, "--x", "FILE", wanted.x, parse_input, "The vector; else 1 + (j mod 7)/8");
  add_option(app, "--tile", "K", wanted.tile, parse_count, "Repeat the matrix down the diagonal");
  add_option(app, "--columns", "K", wanted.columns, parse_count,
             "Multiply by x, 2x, ... Kx at once");
  app.add_flag("--transpose", wanted.transpose, "Multiply by the transpose");
  add_option(app, "--split", "ROW,ROW...", wanted.split, parse_split,
             "Cut before these rows, counted from 0");
  app.add_flag("--rebalance", wanted.rebalance, "Time the shards and move the cuts");
  add_option(app, "--engine", "native|cusparse", wanted.engine, parse_engine,
             "What multiplies each shard");
  add_option(app, "--seed", "S", wanted.places.seed, parse_seed, "The simulator's schedule");
  add_option(app, "--trace", "FILE", wanted.trace, parse_output, "Write the simulator's timeline");
  add_option(app, "--out", "FILE", wanted.out, parse_output, "Write y as Matrix Market");
  app.footer(
      "MATRIX is a Matrix Market file, plain or gzip; - for standard input; or one of\n"
      "  gen:poisson5:SIDE  gen:poisson7:SIDE    gen:poisson27:SIDE  gen:fem3:SIDE\n"
      "  gen:random:ROWS    gen:two-region:ROWS  gen:rmat:LOG2_ROWS");
}

void describe(CLI::App& app, request& wanted) {
  app.name("sharded");
  app.description("Sparse products spread over the places of a GPU, or of its simulator.");
  app.get_formatter()->column_width(38);
  app.set_version_flag("--version", "sharded " SHARDED_VERSION);
  app.require_subcommand(0, 1);
  add_shared_options(*app.add_subcommand("info", "Show the backend, places and engines"), wanted);
  CLI::App& spmv = *app.add_subcommand("spmv", "Compute y = A x, and time each place");
  add_spmv_options(spmv, wanted);
  add_shared_options(spmv, wanted);
  app.footer("Try: sharded spmv gen:two-region:1048576 --rebalance");
}

void reconcile(request& wanted) {
  if (wanted.split) {
    const std::size_t parts = wanted.split->size() + 1;
    if (wanted.places.count.value_or(parts) != parts) {
      bad_usage("--split makes {} shards and --places is {}; give one cut fewer than places", parts,
                *wanted.places.count);
    }
    wanted.places.count = parts;
  }
  if (wanted.matrix == "-" && wanted.x == "-") {
    bad_usage("MATRIX and --x cannot both be standard input");
  }
}

}  // namespace

std::variant<request, std::string> parse_arguments(int argc, const char* const* argv) {
  request wanted;
  CLI::App app;
  describe(app, wanted);
  if (const std::string_view first = argv[1];
      !first.starts_with('-') && first != "info" && first != "spmv") {
    bad_usage("{:?} is not a command; use info or spmv", first);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& asked) {
    std::ostringstream text;
    app.exit(asked, text);
    return text.str();
  } catch (const CLI::ParseError& mistake) {
    bad_usage("{}; see --help", mistake.what());
  }
  if (app.get_subcommands().empty()) {
    bad_usage("name a command, info or spmv; see --help");
  }
  wanted.action = app.got_subcommand("spmv") ? command::spmv : command::info;
  reconcile(wanted);
  return wanted;
}

std::string help_text() {
  request unused;
  CLI::App app;
  describe(app, unused);
  return app.help();
}

}  // namespace sharded::cli
