#include "bench/cuda/sparse/report.hpp"

#include <sharded/io/output_file.hpp>

#include "bench/sparse/targets.hpp"

#include <nlohmann/json.hpp>

#include <cmath>
#include <iomanip>

namespace sharded::bench {
namespace {

using json = nlohmann::ordered_json;

/// A count stays whole. Anything else keeps four decimals, which is finer than its noise.
json number(double value) {
  constexpr double largest_count = 1e15;
  if (value == std::round(value) && std::abs(value) < largest_count) {
    return std::llround(value);
  }
  return std::round(value * 1e4) / 1e4;
}

/// A name need not be UTF-8, and may hold control characters.
std::string to_text(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

json to_record(const measurement& row) {
  json record{{"workload", to_string(row.work)}, {"matrix", row.matrix}, {"variant", row.variant}};
  for (const auto& [kind, value] : row.figures) {
    record[std::string(to_string(kind))] = number(value);
  }
  for (const auto& [name, microseconds] : row.baselines) {
    record["baselines_us"][name] = number(microseconds);
  }
  for (const split_time& split : row.sweep) {
    record["sweep"].push_back(json::array({number(split.share), number(split.microseconds)}));
  }
  if (!row.errors.empty()) {
    record["errors"] = row.errors;
  }
  return record;
}

json to_record(const target& goal, const judgement& result) {
  return {{"workload", to_string(goal.work)},
          {"variant", goal.variant},
          {"statistic", to_string(goal.over)},
          {"figure", to_string(goal.of)},
          {"limit", number(goal.limit)},
          {"value", result.value ? number(*result.value) : json()},
          {"verdict", to_string(result.outcome)}};
}

json machine_record(const run_report& run) {
  const gpu_setting& gpu = run.setting;
  return {{"card", gpu.card},
          {"sms", gpu.sms},
          {"place_sms", gpu.place_sms},
          {"driver", gpu.driver},
          {"driver_api", gpu.driver_api},
          {"cuda", gpu.cuda},
          {"cusparse", gpu.cusparse},
          {"copy_bytes_per_second", std::llround(run.bytes_per_microsecond * 1e6)}};
}

void print_label(std::ostream& out, workload work, std::string_view variant) {
  out << to_string(work) << (variant.empty() ? "" : ", ") << variant;
}

}  // namespace

void print_row(std::ostream& out, const measurement& row) {
  out << std::fixed << std::setprecision(2) << to_text(row.matrix) << ' ';
  print_label(out, row.work, row.variant);
  out << ':';
  for (const auto& [kind, value] : row.figures) {
    if (std::ranges::count(targets, kind, &target::of) != 0) {
      out << ' ' << to_string(kind) << ' ' << value;
    }
  }
  for (const std::string& error : row.errors) {
    out << "\n  ERROR " << to_text(error);
  }
  out << '\n' << std::flush;
}

void print_verdicts(std::ostream& out, const run_report& run) {
  out << '\n'
      << std::fixed << std::setprecision(2) << run.setting << "; copies at "
      << run.bytes_per_microsecond / 1e6 << " TB/s; " << std::lround(run.seconds) << " s\n";
  for (const target& goal : targets) {
    const judgement result = judge(goal, run.rows);
    out << std::left << std::setw(9) << to_string(result.outcome);
    print_label(out, goal.work, goal.variant);
    out << ": " << to_string(goal.over) << " of " << to_string(goal.of);
    if (result.value) {
      out << ' ' << std::setprecision(3) << *result.value;
    }
    out << " (target " << std::setprecision(2) << goal.limit << ")\n";
  }
}

void write_json(const std::filesystem::path& path, const run_report& run) {
  json whole{{"benchmark", "sparse"},
             {"finished", run.finished},
             {"seconds", std::lround(run.seconds)},
             {"machine", machine_record(run)},
             {"targets", json::array()},
             {"rows", json::array()}};
  for (const target& goal : targets) {
    whole["targets"].push_back(to_record(goal, judge(goal, run.rows)));
  }
  for (const measurement& row : run.rows) {
    whole["rows"].push_back(to_record(row));
  }
  output_file file(path);
  file.write(to_text(whole) + '\n');
  file.commit();
}

}  // namespace sharded::bench
