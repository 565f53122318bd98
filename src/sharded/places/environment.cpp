#include <sharded/core/fail.hpp>
#include <sharded/places/environment.hpp>

#include <charconv>
#include <cstdlib>
#include <limits>
#include <string_view>

namespace sharded::detail {
namespace {

constexpr std::string_view automatic_call = "place_group::automatic";

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

std::optional<std::uint64_t> number(const char* name, std::uint64_t low, std::uint64_t high) {
  const std::string_view text = variable(name);
  if (text.empty()) {
    return std::nullopt;
  }
  std::uint64_t value = 0;
  const auto [end, status] = std::from_chars(text.begin(), text.end(), value);
  if (status != std::errc() || end != text.end() || value < low || value > high) {
    refuse(automatic_call, name, " is '", text, "'; set it to a whole number from ", low, " to ",
           high);
  }
  return value;
}

std::optional<backend_kind> chosen_backend() {
  const std::string_view text = variable("SHARDED_BACKEND");
  for (const backend_kind kind : {backend_kind::sim, backend_kind::cuda}) {
    if (text == to_string(kind)) {
      return kind;
    }
  }
  if (!text.empty() && text != "auto") {
    refuse(automatic_call, "SHARDED_BACKEND is '", text, "'; set it to auto, sim or cuda");
  }
  return std::nullopt;
}

}  // namespace

environment read_environment() {
  return {.backend = chosen_backend(),
          .places = number("SHARDED_PLACES", 1, max_places),
          .seed = number("SHARDED_SEED", 0, std::numeric_limits<std::uint64_t>::max())};
}

}  // namespace sharded::detail
