#include <sharded/core/host_csr.hpp>

#include "machine.hpp"
#include "process_table.hpp"
#include "report.hpp"
#include "residual_plot.hpp"
#include "split_chart.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace sharded::cli {
namespace {

std::string field(std::string_view name, std::string_view value) {
  return fmt::format("{:<8} {}\n", name, value);
}

std::string describe(const place& where) {
  const std::string domain = where.domain ? fmt::format(", domain {}", *where.domain) : "";
  if (where.kind == place_kind::simulated) {
    return fmt::format("simulated, device {}{}", where.device, domain);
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
  return fmt::format("cuda, {} {}{} ({})", group.size(), to_string(first.kind), plural,
                     first.device_name);
}

std::string heading(const request& wanted, const place_group& group, matrix_shape shape,
                    std::size_t nnz, std::string_view engine) {
  const std::string tiled = wanted.tile > 1 ? fmt::format(", tiled {} times", wanted.tile) : "";
  std::string text = field("matrix", fmt::format("{:?}{}{}", wanted.matrix, tiled,
                                                 wanted.transpose ? ", transposed" : ""));
  text += field("size", fmt::format("{} x {}, {} nonzeros", grouped(shape.rows),
                                    grouped(shape.cols), grouped(nnz)));
  if (wanted.columns > 1) {
    text += field("columns", grouped(wanted.columns));
  }
  return text + field("backend", fmt::format("{}, {} engine", describe(group), engine));
}

std::string section(std::string_view title, const split_record& split, const spmv_result& result,
                    const display& screen) {
  const std::string cuts =
      split.cuts.empty() ? "" : fmt::format(" (--split {})", fmt::join(split.cuts, ","));
  return fmt::format("\n{}{}{}{}\n{}", screen.color ? "\x1B[1m" : "", title,
                     screen.color ? "\x1B[0m" : "", cuts, split_chart(split, result, screen));
}

std::string verdict(const spmv_result& result) {
  if (!result.moved()) {
    return "No faster split was found, so the first one stays.\n";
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
      fmt::format("; --rebalance moved the cuts within {} of them",
                  std::ranges::count_if(processes, &process_record::rebalanced));
  return processes.empty() ? ""
                           : field("ranks", fmt::format("{} processes{}", processes.size(),
                                                        wanted.rebalance ? moved : ""));
}

std::string processes_text(const request& wanted, const place_group& group,
                           const spmv_result& result) {
  std::string text = heading(wanted, group, result.product) +
                     ranks_field(wanted, result.processes) + cuts_field(result.split.cuts);
  text += '\n' + process_table(result.processes) + '\n';
  if (result.source == time_source::measured) {
    text += field("time", fmt::format("{:.1f} us a product, with its exchange (measured)",
                                      result.split.product_seconds * 1e6));
  }
  return text + summary_fields(result.product.y);
}

}  // namespace

std::string info_text(const place_group& group, std::span<const process_site> processes) {
  std::string text = field("version", SHARDED_VERSION) + field("backend", describe(group));
  for (std::size_t i = 0; i < group.size(); ++i) {
    text += field(fmt::format("place {}", i), describe(group.place(i)));
  }
  text += field("engines", fmt::format("{}", fmt::join(built_engines(), ", ")));
  text += field("mpi", built_with_mpi ? "yes" : "no");
  for (std::size_t rank = 0; rank < processes.size(); ++rank) {
    const process_site& site = processes[rank];
    text += field(fmt::format("rank {}", rank),
                  fmt::format("local rank {}, {}, device {}, {} place{}", site.local_rank,
                              to_string(site.backend), site.device, site.places,
                              site.places == 1 ? "" : "s"));
  }
  return text;
}

std::string spmv_text(const request& wanted, const place_group& group, const spmv_result& result,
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
  const solve_result& cg = result.cg;
  std::string text = heading(wanted, group, {result.rows, result.rows}, result.nnz, result.engine);
  text += ranks_field(wanted, result.processes) + cuts_field(result.cuts);
  text += field("method",
                fmt::format("CG, preconditioner {}, tolerance {}{}{}{}",
                            to_string(wanted.preconditioner), wanted.tolerance,
                            wanted.norm == residual_norm::plain ? " on the plain residual" : "",
                            wanted.absolute_tolerance > 0
                                ? fmt::format(" or {} absolute", wanted.absolute_tolerance)
                                : "",
                            result.symmetric ? "" : "; the matrix is not symmetric"));
  if (!result.processes.empty()) {
    text += '\n' + process_table(result.processes);
  }
  const std::string plot = residual_plot(cg.history, screen);
  text += fmt::format("\n{}{}{}", plot, plot.empty() ? "" : "\n", field("result", result.verdict));
  text +=
      field("work",
            fmt::format("{} iteration{}{}{}", grouped(cg.iterations), cg.iterations == 1 ? "" : "s",
                        cg.restarts == 0 ? "" : fmt::format(" in {} runs", cg.restarts + 1),
                        result.seconds ? fmt::format(", {:.1f} ms", *result.seconds * 1e3) : ""));
  text +=
      field("residual", fmt::format("{:.3e}, recomputed from x", std::abs(cg.relative_residual)));
  text += field("scaled", fmt::format("{:.3e}, with each row divided by its diagonal entry",
                                      std::abs(cg.scaled_residual)));
  if (result.error) {
    text += field("error",
                  fmt::format("{:.3e}, the most that x differs from the true solution, all ones",
                              *result.error));
  }
  return text + field("digest", result.digest);
}

}  // namespace sharded::cli
