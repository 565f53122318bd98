#include "settings.hpp"

#include <sharded/core/host_csr.hpp>

#include "usage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <initializer_list>
#include <limits>
#include <memory>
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

}  // namespace

std::string_view environment(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

std::optional<backend_kind> parse_backend(std::string_view source, std::string_view text) {
  return one_of<std::optional<backend_kind>>(
      source, text,
      {{"auto", std::nullopt}, {"sim", backend_kind::sim}, {"cuda", backend_kind::cuda}});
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

preconditioner_kind parse_preconditioner(std::string_view source, std::string_view text) {
  return one_of<preconditioner_kind>(
      source, text, {{"jacobi", preconditioner_kind::jacobi}, {"none", preconditioner_kind::none}});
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

std::size_t parse_place_count(std::string_view source, std::string_view text) {
  return whole_number(source, text, 1, max_places);
}

std::uint64_t parse_seed(std::string_view source, std::string_view text) {
  return whole_number(source, text, 0, std::numeric_limits<std::uint64_t>::max());
}

std::size_t parse_count(std::string_view source, std::string_view text) {
  return whole_number(source, text, 1, max_sparse_index);
}

std::vector<std::size_t> parse_split(std::string_view source, std::string_view text) {
  std::vector<std::size_t> cuts;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    cuts.push_back(whole_number(source, text.substr(start, end - start), 0, max_sparse_index));
    start = end + 1;
  }
  if (const auto drop = std::ranges::is_sorted_until(cuts); drop != cuts.end()) {
    bad_usage("{}: row {} follows row {}; the cuts must not decrease", source, drop[0], drop[-1]);
  }
  if (cuts.size() >= max_places) {
    bad_usage("{}: {} cuts make more than {} places", source, cuts.size(), max_places);
  }
  return cuts;
}

}  // namespace sharded::cli
