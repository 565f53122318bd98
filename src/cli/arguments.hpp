#pragma once

#include <sharded/comm/transport_kind.hpp>
#include <sharded/places/place.hpp>
#include <sharded/solve/options.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// The command line: what it can ask for, and its parser.
namespace sharded::cli {

enum class command : std::uint8_t { info, spmv, solve };
enum class engine_kind : std::uint8_t { native, cusparse };

/// The places to run on. What is unset falls to the environment, and then to the machine.
struct place_request {
  std::optional<backend_kind> backend{};
  std::optional<place_kind> kind{};
  std::optional<std::size_t> count{};
  std::optional<std::uint64_t> seed{};
};

/// What the command line asks for.
struct request {
  command action = command::info;
  place_request places{};
  bool json = false;

  std::string matrix{};  ///< Empty only for an `info` of the machine.
  std::size_t tile = 1;
  bool transpose = false;
  std::size_t columns = 1;
  std::optional<std::string> vector{};  ///< The file of x for a product, or of b for a solve.
  std::optional<std::vector<std::size_t>> split{};
  engine_kind engine = engine_kind::native;
  transport_kind transport = transport_kind::automatic;
  bool rebalance = false;
  std::optional<std::string> out{};
  std::optional<std::string> trace{};

  double tolerance = solve_options<double>().tolerance;
  double absolute_tolerance = 0;
  residual_norm norm = residual_norm::both;
  std::optional<std::size_t> max_iterations{};
  preconditioner_kind preconditioner = preconditioner_kind::automatic;
  solver_method method = solver_method::automatic;
  std::optional<std::size_t> restart{};
  std::optional<std::string> guess{};  ///< The file of --x0.
  std::optional<std::string> modes{};  ///< The file of --near-null-space.
  std::size_t block_size = 1;

  [[nodiscard]] bool is_generated() const noexcept { return matrix.starts_with("gen:"); }
  [[nodiscard]] std::string_view vector_flag() const noexcept {
    return action == command::solve ? "--rhs" : "--x";
  }
};

/// The answer to --help, --version or a line with no arguments.
struct help_text {
  std::string text;
  bool requested = true;  ///< If not, it goes to standard error and the command fails.
};

/// Throws on bad usage. With several processes, --split cuts between them and not between places.
[[nodiscard]] std::variant<request, help_text> parse_arguments(int argc, const char* const* argv,
                                                               std::size_t processes);

// The values that an environment variable can also give. `source` names the flag or the variable.

/// Nothing for "auto".
[[nodiscard]] std::optional<backend_kind> parse_backend(std::string_view source,
                                                        std::string_view text);
[[nodiscard]] std::size_t parse_place_count(std::string_view source, std::string_view text);
[[nodiscard]] std::uint64_t parse_seed(std::string_view source, std::string_view text);

}  // namespace sharded::cli
