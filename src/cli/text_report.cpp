// The reports for people: a chart of the split, a plot of the residuals, a table of the processes,
// and the fields around them.

#include <sharded/core/host_csr.hpp>

#include "machine.hpp"
#include "report.hpp"
#include "text_fields.hpp"
#include "verdict.hpp"
#include "world.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <vector>

namespace sharded::cli {
namespace {

constexpr std::size_t place_width = 5;
constexpr std::string_view gap = "  ";

/// A column of numbers, each followed by its bar.
struct chart_column {
  std::string_view title;
  std::string (*format)(double value);
  std::string_view color;
  double largest = 0;

  [[nodiscard]] std::size_t number_width() const {
    return std::max(title.size(), format(largest).size());
  }
};

std::string format_count(double count) {
  return with_commas(static_cast<std::size_t>(count));
}

std::string format_time(double seconds) {
  return fmt::format("{:.1f} us", seconds * 1e6);
}

std::array<double, 3> values_of(const shard_record& shard) {
  return {static_cast<double>(shard.rows), static_cast<double>(shard.nnz), shard.seconds};
}

/// A split as a table with bars. Every split of one result is drawn to one scale.
class chart {
 public:
  chart(const spmv_record& result, const display& screen) : screen_(screen) {
    fit(result.split);
    if (result.before) {
      fit(*result.before);
    }
    std::size_t taken = place_width + 1;
    for (const chart_column& each : columns_) {
      taken += gap.size() + each.number_width() + 1;
    }
    const std::size_t spare = screen.width - std::min(screen.width, taken);
    bar_width_ = std::clamp<std::size_t>(spare / columns_.size(), 4, 24);
  }

  [[nodiscard]] std::string draw(const split_record& split, time_source source) const {
    std::string text = "place";
    for (const chart_column& each : columns_) {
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

  [[nodiscard]] std::size_t cell_width(const chart_column& of) const {
    return gap.size() + of.number_width() + 1 + bar_width_;
  }

  [[nodiscard]] std::string cell(const chart_column& of, double value) const {
    constexpr std::array<std::string_view, 8> eighths{"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    const std::size_t steps_per_cell = screen_.unicode ? eighths.size() : 1;
    const double share = value > 0 ? value / of.largest : 0;
    auto steps = static_cast<std::size_t>(
        std::ceil(share * static_cast<double>(bar_width_ * steps_per_cell)));
    std::string bar;
    std::size_t cells = 0;
    for (; steps > 0; ++cells) {
      const std::size_t drawn = std::min(steps, steps_per_cell);
      bar += screen_.unicode ? eighths.at(drawn - 1) : "#";
      steps -= drawn;
    }
    if (screen_.color) {
      bar = fmt::format("\x1B[{}m{}\x1B[0m", of.color, bar);
    }
    return fmt::format("{}{:>{}} {}{}", gap, of.format(value), of.number_width(), bar,
                       std::string(bar_width_ - cells, ' '));
  }

  display screen_;
  std::array<chart_column, 3> columns_{{{"rows", format_count, "34"},
                                        {"nonzeros", format_count, "36"},
                                        {"time", format_time, "33"}}};
  std::size_t bar_width_ = 0;
};

constexpr int max_plot_steps = 10;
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

/// The history against the iterations, on a logarithmic scale. Empty if there was no iteration.
std::string residual_plot(std::span<const double> history, const display& screen) {
  if (history.size() < 2) {
    return "";
  }
  const std::size_t width = std::clamp<std::size_t>(screen.width, 30, 70) - plot_margin - 2;
  const std::vector<double> exponents = sampled_exponents(history, std::min(history.size(), width));
  const auto [lowest, highest] = std::ranges::minmax(exponents);
  const auto top = static_cast<int>(std::lround(highest));
  const int decades = top - static_cast<int>(std::lround(lowest));
  const int decades_per_line = std::max(1, (decades + max_plot_steps - 1) / max_plot_steps);
  const auto line_of_exponent = [&](double exponent) {
    return std::max(0L, std::lround((top - exponent) / decades_per_line));
  };

  const std::string_view mark = screen.unicode ? "•" : "*";
  std::string text = "residual\n";
  for (int line = 0; line <= line_of_exponent(lowest); ++line) {
    std::string marks;
    for (const double exponent : exponents) {
      marks += line_of_exponent(exponent) == line ? mark : " ";
    }
    marks.resize(marks.find_last_not_of(' ') + 1);
    text += fmt::format("  1e{:+03} {}{}\n", top - (line * decades_per_line),
                        screen.unicode ? "│" : "|", marks);
  }
  return fmt::format("{}{:{}}0 {:>{}} iterations\n", text, "", plot_margin + 1,
                     with_commas(history.size() - 1),
                     std::max<std::size_t>(exponents.size(), 3) - 2);
}

/// A line of titles, and a line for each rank.
std::string process_table(std::span<const process_record> processes) {
  using line = std::array<std::string, 9>;
  std::vector<line> lines{{"rank", "device", "rows", "nonzeros", "peers", "halo in", "halo out",
                           "bytes sent", "peak MiB"}};
  for (const process_record& each : processes) {
    lines.push_back({std::to_string(lines.size() - 1),
                     each.location.backend == backend_kind::cuda
                         ? std::to_string(each.location.device)
                         : std::string(to_string(each.location.backend)),
                     with_commas(each.rows), with_commas(each.nnz), with_commas(each.neighbors),
                     with_commas(each.halo_received), with_commas(each.halo_sent),
                     with_commas(each.bytes_sent), with_commas(each.peak_memory >> 20U)});
  }
  std::array<std::size_t, std::tuple_size_v<line>> widths{};
  for (const line& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      widths.at(i) = std::max(widths.at(i), cells.at(i).size());
    }
  }
  std::string text;
  for (const line& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      text += fmt::format("{}{:>{}}", i == 0 ? "" : "  ", cells.at(i), widths.at(i));
    }
    text += '\n';
  }
  return text;
}

std::string describe(const place& where) {
  const std::string domain = where.domain ? fmt::format(", domain {}", *where.domain) : "";
  if (where.kind == place_kind::simulated) {
    return fmt::format("simulated, device {}{}", where.device, domain);
  }
  if (where.kind == place_kind::cores) {
    return fmt::format("{} ({}){}", counted(where.sm_count, "thread"), where.device_name,
                       where.domain ? fmt::format(", NUMA node {}", *where.domain) : "");
  }
  return fmt::format("{}, {} SMs of device {} ({}){}", to_string(where.kind), where.sm_count,
                     where.device, where.device_name, domain);
}

std::string describe(const place_group& group) {
  const place& first = group.place(0);
  const std::string_view plural = group.size() == 1 ? "" : "s";
  if (first.kind == place_kind::simulated) {
    return fmt::format("sim, {} place{}", group.size(), plural);
  }
  if (first.kind == place_kind::cores) {
    std::size_t threads = 0;
    for (const place& each : group.places()) {
      threads += each.sm_count;
    }
    return fmt::format("cpu, {} place{}, {} ({})", group.size(), plural, counted(threads, "thread"),
                       first.device_name);
  }
  return fmt::format("cuda, {} {}{} ({})", group.size(), to_string(first.kind), plural,
                     first.device_name);
}

std::string heading(const request& wanted, const place_group& group, matrix_shape shape,
                    std::size_t nnz, std::string_view engine) {
  const std::string tiled = wanted.tile > 1 ? fmt::format(", tiled {} times", wanted.tile) : "";
  std::string text = field("matrix", fmt::format("{:?}{}{}", wanted.matrix, tiled,
                                                 wanted.transpose ? ", transposed" : ""));
  text += field("size", fmt::format("{} x {}, {} nonzeros", with_commas(shape.rows),
                                    with_commas(shape.cols), with_commas(nnz)));
  if (wanted.columns > 1) {
    text += field("columns", with_commas(wanted.columns));
  }
  return text + field("backend", fmt::format("{}, {} engine", describe(group), engine));
}

std::string section(std::string_view title, const split_record& split, const spmv_record& result,
                    const display& screen) {
  const std::string cuts =
      split.cuts.empty() ? "" : fmt::format(" (--split {})", fmt::join(split.cuts, ","));
  return fmt::format("\n{}{}{}{}\n{}", screen.color ? "\x1B[1m" : "", title,
                     screen.color ? "\x1B[0m" : "", cuts,
                     chart(result, screen).draw(split, result.source));
}

std::string verdict(const spmv_record& result) {
  if (!result.moved()) {
    return "No faster split was found, so the first one is kept.\n";
  }
  return fmt::format("The product is {:.2f}x as fast ({}).\n",
                     result.before->product_seconds / result.split.product_seconds,
                     to_string(result.source));
}

std::string heading(const request& wanted, const place_group& group,
                    const product_record& product) {
  return heading(wanted, group, {product.rows, product.cols}, product.nnz, product.engine);
}

std::string summary_fields(const vector_summary& y) {
  return field("sum y", fmt::to_string(y.sum)) + field("norm2 y", fmt::to_string(y.norm2)) +
         field("digest", y.digest);
}

std::string cuts_field(const std::vector<std::size_t>& cuts) {
  return cuts.empty() ? "" : field("split", fmt::format("{}", fmt::join(cuts, ",")));
}

std::string ranks_field(const request& wanted, std::span<const process_record> processes) {
  const std::string moved =
      fmt::format("; --rebalance changed the split within {} of them",
                  std::ranges::count_if(processes, &process_record::rebalanced));
  return processes.empty()
             ? ""
             : field("ranks",
                     fmt::format(
                         "{} processes{}{}", processes.size(),
                         processes.front().transport == transport_kind::nccl ? " over NCCL" : "",
                         wanted.rebalance ? moved : ""));
}

std::string processes_text(const request& wanted, const place_group& group,
                           const spmv_record& result) {
  std::string text = heading(wanted, group, result.product) +
                     ranks_field(wanted, result.processes) + cuts_field(result.split.cuts);
  text += '\n' + process_table(result.processes) + '\n';
  if (result.source == time_source::measured) {
    text +=
        field("time", fmt::format("{:.1f} us per product, including the halo exchange (measured)",
                                  result.split.product_seconds * 1e6));
  }
  return text + summary_fields(result.product.y);
}

std::string method_field(const request& wanted, const solve_record& record) {
  return field(
      "method",
      fmt::format(
          "{}, preconditioner {}, tolerance {}{}{}{}",
          record.solves.size() == 1 ? describe_methods(record.solves.front().result)
                                    : "see each column",
          to_string(preconditioner_of(record.solves.front().result, wanted)), wanted.tolerance,
          wanted.norm == residual_norm::plain ? " on the plain residual" : "",
          wanted.absolute_tolerance > 0 ? fmt::format(" or {} absolute", wanted.absolute_tolerance)
                                        : "",
          record.symmetric ? "" : "; the matrix is not symmetric"));
}

std::string multigrid_fields(const solve_record& record) {
  const std::optional<amg_summary>& summary = record.solves.front().result.multigrid;
  if (!summary) {
    return "";
  }
  const std::size_t count = summary->levels.size();
  std::string text = field(
      "amg", fmt::format("{} level{} in {}, operator complexity {:.2f}; {}", count,
                         count == 1 ? "" : "s", summary->has_float_levels ? "float" : "double",
                         summary->operator_complexity(), describe_end(summary->end)));
  text += "\nlevel           rows       nonzeros\n";
  for (std::size_t l = 0; const amg_level& level : summary->levels) {
    text += fmt::format("{:>5}  {:>13}  {:>13}\n", l++, with_commas(level.rows),
                        with_commas(level.nnz));
  }
  return text;
}

std::string work_field(const solve_record& record) {
  std::size_t iterations = 0;
  std::size_t runs = 0;
  for (const column_record& one : record.solves) {
    iterations += one.result.iterations;
    runs += 1 + one.result.restarts + one.result.failed_attempts.size();
  }
  const bool shows_setup = record.seconds && record.solves.front().result.multigrid;
  return (shows_setup
              ? field("set-up", fmt::format("{:.1f} ms (measured)", record.setup_seconds * 1e3))
              : "") +
         field("work", fmt::format("{} iteration{}{}{}", with_commas(iterations),
                                   iterations == 1 ? "" : "s",
                                   runs == 1 ? "" : fmt::format(" in {} runs", runs),
                                   record.seconds
                                       ? fmt::format(", {:.1f} ms (measured)",
                                                     (*record.seconds - record.setup_seconds) * 1e3)
                                       : ""));
}

std::string one_solve_text(const solve_record& record, const display& screen) {
  const auto& [result, verdict] = record.solves.front();
  const std::string plot = residual_plot(result.history, screen);
  return fmt::format("\n{}{}", plot, plot.empty() ? "" : "\n") + field("result", verdict) +
         work_field(record) +
         field("residual",
               fmt::format("{:.3e}, recomputed from x", std::abs(result.relative_residual))) +
         field("scaled", fmt::format("{:.3e}, with each row divided by its diagonal entry",
                                     std::abs(result.scaled_residual)));
}

std::string many_solves_text(const solve_record& record) {
  std::string text = "\ncolumn  method    iterations   residual     scaled  result\n";
  for (std::size_t column = 1; const auto& [result, verdict] : record.solves) {
    text += fmt::format("{:>6}  {:<8}  {:>10}  {:>9.3e}  {:>9.3e}  {}\n", column++,
                        title_of(result.method), with_commas(result.iterations),
                        std::abs(result.relative_residual), std::abs(result.scaled_residual),
                        to_string(result.reason));
  }
  return text + '\n' + work_field(record);
}

}  // namespace

std::string info_text(const place_group& group, std::span<const process_location> processes) {
  std::string text = field("version", SHARDED_VERSION) + field("backend", describe(group));
  for (std::size_t i = 0; i < group.size(); ++i) {
    text += field(fmt::format("place {}", i), describe(group.place(i)));
  }
  text += field("engines", fmt::format("{}", fmt::join(built_engines(), ", ")));
  text += field("mpi", built_with_mpi ? "yes" : "no");
  text += built_with_nccl ? field("nccl", "yes") : "";
  for (std::size_t rank = 0; rank < processes.size(); ++rank) {
    const process_location& location = processes[rank];
    text += field(fmt::format("rank {}", rank),
                  fmt::format("local rank {}, {}, device {}, {} place{}", location.local_rank,
                              to_string(location.backend), location.device, location.places,
                              location.places == 1 ? "" : "s"));
  }
  return text;
}

std::string spmv_text(const request& wanted, const place_group& group, const spmv_record& result,
                      const display& screen) {
  if (!result.processes.empty()) {
    return processes_text(wanted, group, result);
  }
  std::string text = heading(wanted, group, result.product);
  const std::string_view start = wanted.split ? "as given" : "by nonzeros";
  if (result.before) {
    text += section(fmt::format("Before: split {}", start), *result.before, result, screen);
    text += section(result.moved() ? "After: rebalanced" : "After: unchanged", result.split, result,
                    screen);
    text += '\n' + verdict(result);
  } else {
    text += section(fmt::format("Split {}", start), result.split, result, screen);
  }
  return text + '\n' + summary_fields(result.product.y);
}

std::string solve_text(const request& wanted, const place_group& group, const solve_record& result,
                       const display& screen) {
  std::string text = heading(wanted, group, {result.rows, result.rows}, result.nnz, result.engine);
  text += ranks_field(wanted, result.processes) + cuts_field(result.cuts);
  text += method_field(wanted, result) + multigrid_fields(result);
  if (!result.processes.empty()) {
    text += '\n' + process_table(result.processes);
  }
  text += result.solves.size() == 1 ? one_solve_text(result, screen) : many_solves_text(result);
  if (result.error) {
    text += field("error",
                  fmt::format("{:.3e}, the largest difference from the exact solution, all ones",
                              *result.error));
  }
  return text + field("digest", result.digest);
}

}  // namespace sharded::cli
