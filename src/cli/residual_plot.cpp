#include "residual_plot.hpp"

#include "split_chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace sharded::cli {
namespace {

constexpr int most_plot_steps = 10;
constexpr std::size_t plot_margin = 8;

/// The logarithm of the residual under each column. What has none, being zero or not finite, is
/// drawn at the edge.
std::vector<double> sampled_exponents(std::span<const double> history, std::size_t columns) {
  std::vector<double> exponents(columns);
  for (std::size_t column = 0; column < columns; ++column) {
    const double residual = history[column * (history.size() - 1) / (columns - 1)];
    exponents[column] = std::isnan(residual) ? 20 : std::clamp(std::log10(residual), -20.0, 20.0);
  }
  return exponents;
}

}  // namespace

std::string residual_plot(std::span<const double> history, const display& screen) {
  if (history.size() < 2) {
    return "";
  }
  const std::size_t room = std::clamp<std::size_t>(screen.width, 30, 70) - plot_margin - 2;
  const std::vector<double> exponents = sampled_exponents(history, std::min(history.size(), room));
  const auto [lowest, highest] = std::ranges::minmax(exponents);
  const auto top = static_cast<int>(std::lround(highest));
  const int decades = top - static_cast<int>(std::lround(lowest));
  const int decades_a_line = std::max(1, (decades + most_plot_steps - 1) / most_plot_steps);
  const auto line_of_exponent = [&](double exponent) {
    return std::max(0L, std::lround((top - exponent) / decades_a_line));
  };

  const std::string_view mark = screen.unicode ? "•" : "*";
  std::string text = "residual\n";
  for (int line = 0; line <= line_of_exponent(lowest); ++line) {
    std::string marks;
    for (const double exponent : exponents) {
      marks += line_of_exponent(exponent) == line ? mark : " ";
    }
    marks.resize(marks.find_last_not_of(' ') + 1);
    text += fmt::format("  1e{:+03} {}{}\n", top - (line * decades_a_line),
                        screen.unicode ? "│" : "|", marks);
  }
  return fmt::format("{}{:{}}0 {:>{}} iterations\n", text, "", plot_margin + 1,
                     grouped(history.size() - 1), std::max<std::size_t>(exponents.size(), 3) - 2);
}

}  // namespace sharded::cli
