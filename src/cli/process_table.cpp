#include "process_table.hpp"

#include "split_chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

namespace sharded::cli {

std::string process_table(std::span<const process_record> processes) {
  using line = std::array<std::string, 9>;
  std::vector<line> lines{{"rank", "device", "rows", "nonzeros", "peers", "halo in", "halo out",
                           "bytes sent", "peak MiB"}};
  for (const process_record& each : processes) {
    lines.push_back(
        {std::to_string(lines.size() - 1),
         each.site.backend == backend_kind::sim ? "sim" : std::to_string(each.site.device),
         grouped(each.rows), grouped(each.nnz), grouped(each.neighbors),
         grouped(each.halo_received), grouped(each.halo_sent), grouped(each.bytes_sent),
         grouped(each.peak_memory >> 20U)});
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

}  // namespace sharded::cli
