#include "split_chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

namespace sharded::cli {
namespace {

constexpr std::size_t place_width = 5;
constexpr std::string_view gap = "  ";

/// A column of numbers, each followed by its bar.
struct column {
  std::string_view title;
  std::string (*spell)(double value);
  std::string_view color;
  double largest = 0;

  [[nodiscard]] std::size_t number_width() const {
    return std::max(title.size(), spell(largest).size());
  }
};

std::string spell_count(double count) {
  return grouped(static_cast<std::size_t>(count));
}

std::string spell_time(double seconds) {
  return fmt::format("{:.1f} us", seconds * 1e6);
}

std::array<double, 3> values_of(const shard_record& shard) {
  return {static_cast<double>(shard.rows), static_cast<double>(shard.nnz), shard.seconds};
}

class chart {
 public:
  chart(const spmv_result& result, const display& screen) : screen_(screen) {
    fit(result.split);
    if (result.before) {
      fit(*result.before);
    }
    std::size_t taken = place_width + 1;
    for (const column& each : columns_) {
      taken += gap.size() + each.number_width() + 1;
    }
    const std::size_t spare = screen.width - std::min(screen.width, taken);
    bar_width_ = std::clamp<std::size_t>(spare / columns_.size(), 4, 24);
  }

  [[nodiscard]] std::string draw(const split_record& split, time_source source) const {
    std::string text = "place";
    for (const column& each : columns_) {
      text += fmt::format("{}{:>{}} {:{}}", gap, each.title, each.number_width(), "", bar_width_);
    }
    end_line(text);
    text.insert(text.size() - 1, fmt::format(" ({})", to_string(source)));
    for (std::size_t place = 0; place < split.shards.size(); ++place) {
      text += fmt::format("{:>{}}", place, place_width);
      const std::array<double, 3> values = values_of(split.shards[place]);
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        text += cell(columns_.at(i), values.at(i));
      }
      end_line(text);
    }
    const std::size_t label_width = place_width + cell_width(columns_[0]) + cell_width(columns_[1]);
    text += fmt::format("{:>{}}{}", "whole product", label_width,
                        cell(columns_[2], split.product_seconds));
    end_line(text);
    return text;
  }

 private:
  static void end_line(std::string& text) {
    text.resize(text.find_last_not_of(' ') + 1);
    text += '\n';
  }

  void fit(const split_record& split) {
    for (const shard_record& shard : split.shards) {
      const std::array<double, 3> values = values_of(shard);
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        columns_.at(i).largest = std::max(columns_.at(i).largest, values.at(i));
      }
    }
    columns_[2].largest = std::max(columns_[2].largest, split.product_seconds);
  }

  [[nodiscard]] std::size_t cell_width(const column& of) const {
    return gap.size() + of.number_width() + 1 + bar_width_;
  }

  [[nodiscard]] std::string cell(const column& of, double value) const {
    constexpr std::array<std::string_view, 8> eighths{"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    const std::size_t steps_a_cell = screen_.unicode ? eighths.size() : 1;
    const double share = value > 0 ? value / of.largest : 0;
    auto steps =
        static_cast<std::size_t>(std::ceil(share * static_cast<double>(bar_width_ * steps_a_cell)));
    std::string bar;
    std::size_t cells = 0;
    for (; steps > 0; ++cells) {
      const std::size_t drawn = std::min(steps, steps_a_cell);
      bar += screen_.unicode ? eighths.at(drawn - 1) : "#";
      steps -= drawn;
    }
    if (screen_.color) {
      bar = fmt::format("\x1B[{}m{}\x1B[0m", of.color, bar);
    }
    return fmt::format("{}{:>{}} {}{}", gap, of.spell(value), of.number_width(), bar,
                       std::string(bar_width_ - cells, ' '));
  }

  display screen_;
  std::array<column, 3> columns_{
      {{"rows", spell_count, "34"}, {"nonzeros", spell_count, "36"}, {"time", spell_time, "33"}}};
  std::size_t bar_width_ = 0;
};

}  // namespace

std::string grouped(std::size_t count) {
  return count < 1000 ? std::to_string(count)
                      : fmt::format("{},{:03}", grouped(count / 1000), count % 1000);
}

std::string split_chart(const split_record& split, const spmv_result& result,
                        const display& screen) {
  return chart(result, screen).draw(split, result.source);
}

}  // namespace sharded::cli
