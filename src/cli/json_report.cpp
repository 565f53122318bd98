// The reports for programs: one JSON object on one line.

#include "machine.hpp"
#include "report.hpp"
#include "verdict.hpp"
#include "world.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace sharded::cli {
namespace {

using json = nlohmann::ordered_json;

/// JSON has no numbers for what is not finite.
json number(double value) {
  if (std::isfinite(value)) {
    return value;
  }
  if (std::isnan(value)) {
    return "nan";
  }
  return value > 0 ? "inf" : "-inf";
}

/// A file's name can hold any bytes, and those that are not UTF-8 become U+FFFD.
std::string line_of(const json& object) {
  return object.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

json group_object(const place_group& group) {
  return {{"backend", to_string(group.backend())}, {"places", group.size()}};
}

json run_object(const request& wanted, const place_group& group, std::string_view engine) {
  json object = group_object(group);
  object.update({{"place_kind", to_string(group.place(0).kind)},
                 {"engine", engine},
                 {"matrix", wanted.matrix}});
  return object;
}

json split_object(const split_record& split) {
  json shards = json::array();
  for (const shard_record& shard : split.shards) {
    shards.push_back({{"rows", shard.rows}, {"nnz", shard.nnz}, {"seconds", shard.seconds}});
  }
  return {{"split", split.cuts}, {"shards", shards}, {"product_seconds", split.product_seconds}};
}

json product_object(const request& wanted, const place_group& group,
                    const product_record& product) {
  json object = run_object(wanted, group, product.engine);
  object.update({{"rows", product.rows},
                 {"cols", product.cols},
                 {"nnz", product.nnz},
                 {"columns", wanted.columns},
                 {"transposed", wanted.transpose},
                 {"digest", product.y.digest},
                 {"sum_y", number(product.y.sum)},
                 {"norm2_y", number(product.y.norm2)}});
  return object;
}

json process_object(const process_location& location) {
  return {{"local_rank", location.local_rank},
          {"backend", to_string(location.backend)},
          {"device", location.device},
          {"places", location.places}};
}

json process_object(const process_record& process) {
  json object = process_object(process.location);
  object.update({{"rows", process.rows},
                 {"nnz", process.nnz},
                 {"halo_received", process.halo_received},
                 {"halo_sent", process.halo_sent},
                 {"neighbors", process.neighbors},
                 {"waiting_rows", process.waiting_rows},
                 {"bytes_sent", process.bytes_sent},
                 {"peak_memory_bytes", process.peak_memory},
                 {"rebalanced", process.rebalanced},
                 {"transport", to_string(process.transport)}});
  return object;
}

template <class Process>
void add_processes(json& object, std::span<const Process> processes) {
  for (std::size_t rank = 0; rank < processes.size(); ++rank) {
    json entry = {{"rank", rank}};
    entry.update(process_object(processes[rank]));
    object["processes"] = processes.size();
    object["process_list"].push_back(entry);
  }
}

std::string processes_json(const request& wanted, const place_group& group,
                           const spmv_record& result) {
  json object = product_object(wanted, group, result.product);
  object["split"] = result.split.cuts;
  if (result.source == time_source::measured) {
    object["time_source"] = to_string(time_source::measured);
    object["product_seconds"] = result.split.product_seconds;
  }
  if (wanted.rebalance) {
    object["rebalance"]["changed"] =
        std::ranges::any_of(result.processes, &process_record::rebalanced);
  }
  add_processes(object, std::span(result.processes));
  return line_of(object);
}

void add_multigrid(json& object, const amg_summary& summary) {
  object["levels"] = summary.levels.size();
  object["operator_complexity"] = summary.operator_complexity();
  object["coarsening_end"] = to_string(summary.end);
  object["float_levels"] = summary.has_float_levels;
  for (const amg_level& level : summary.levels) {
    object["level_list"].push_back({{"rows", level.rows}, {"nnz", level.nnz}});
  }
}

json solve_object(const request& wanted, const solve_result& result) {
  json object = {{"converged", result.converged()},
                 {"reason", to_string(result.reason)},
                 {"method", to_string(result.method)},
                 {"preconditioner", to_string(preconditioner_of(result, wanted))},
                 {"failed_attempts", json::array()},
                 {"iterations", result.iterations},
                 {"restarts", result.restarts},
                 {"relative_residual", number(result.relative_residual)},
                 {"scaled_residual", number(result.scaled_residual)},
                 {"attained_tolerance", number(result.attained_tolerance)},
                 {"returned_iteration", result.returned_iteration}};
  for (const failed_attempt& attempt : result.failed_attempts) {
    object["failed_attempts"].push_back({{"method", to_string(attempt.method)},
                                         {"reason", to_string(attempt.reason)},
                                         {"iterations", attempt.iterations},
                                         {"used_multigrid", attempt.used_multigrid}});
  }
  for (const double residual : result.history) {
    object["history"].push_back(number(residual));
  }
  return object;
}

json symmetry_object(const symmetry_facts& symmetry) {
  json object = {{"symmetric", !symmetry.asymmetry},
                 {"pattern_symmetric", symmetry.unmirrored == 0},
                 {"unmirrored_entries", symmetry.unmirrored}};
  if (symmetry.asymmetry) {
    object["asymmetry"] = *symmetry.asymmetry;
  }
  return object;
}

json preview_object(const request& wanted, const matrix_info& info, const solve_result& preview) {
  json object = {{"method", to_string(preview.method)},
                 {"method_reason", explain_method(preview, info)},
                 {"preconditioner", to_string(preconditioner_of(preview, wanted))},
                 {"preconditioner_reason", explain_preconditioner(preview, info)},
                 {"can_start", preview.reason != stop_reason::non_finite}};
  if (preview.multigrid) {
    add_multigrid(object, *preview.multigrid);
  }
  return object;
}

}  // namespace

std::string matrix_json(const request& wanted, const matrix_info& info) {
  const row_length_facts& lengths = info.row_lengths;
  const value_facts& values = info.values;
  const diagonal_facts& diagonal = info.diagonal;
  const pattern_grid& pattern = info.pattern;
  json object = {{"matrix", wanted.matrix},
                 {"rows", info.shape.rows},
                 {"cols", info.shape.cols},
                 {"nnz", info.nnz},
                 {"row_lengths",
                  {{"min", lengths.least},
                   {"median", lengths.median},
                   {"mean", lengths.mean},
                   {"max", lengths.most}}},
                 {"empty_rows", lengths.empty},
                 {"empty_cols", info.empty_columns},
                 {"stored_zeros", values.zeros},
                 {"non_finite", values.non_finite},
                 {"min_magnitude", values.least_magnitude},
                 {"max_magnitude", values.greatest_magnitude},
                 {"rows_sum_to_zero", info.rows_sum_to_zero},
                 {"symmetric", false},
                 {"pattern_symmetric", false}};
  if (info.symmetry) {
    object.update(symmetry_object(*info.symmetry));
  }
  object["diagonal"] = {{"positive", diagonal.positive},
                        {"negative", diagonal.negative},
                        {"zero", diagonal.zero},
                        {"missing", diagonal.missing},
                        {"nan", diagonal.nan},
                        {"dominant_rows", diagonal.dominant},
                        {"strictly_dominant_rows", diagonal.strictly_dominant}};
  object["pattern"] = {{"cell_rows", pattern.cell.rows},
                       {"cell_cols", pattern.cell.cols},
                       {"counts", pattern.counts}};
  object["solve"] = info.preview ? preview_object(wanted, info, *info.preview) : json();
  return line_of(object);
}

std::string info_json(const place_group& group, std::span<const process_location> processes) {
  json object = group_object(group);
  for (const place& each : group.places()) {
    object["place_list"].push_back({{"kind", to_string(each.kind)},
                                    {"device", each.device},
                                    {"domain", each.domain ? json(*each.domain) : json()},
                                    {"sm_count", each.sm_count},
                                    {"device_name", each.device_name}});
  }
  object["engines"] = built_engines();
  object["version"] = SHARDED_VERSION;
  object["mpi"] = built_with_mpi;
  object["nccl"] = built_with_nccl;
  add_processes(object, processes);
  return line_of(object);
}

std::string spmv_json(const request& wanted, const place_group& group, const spmv_record& result) {
  if (!result.processes.empty()) {
    return processes_json(wanted, group, result);
  }
  json object = product_object(wanted, group, result.product);
  object["time_source"] = to_string(result.source);
  object.update(split_object(result.split));
  if (result.before) {
    object["rebalance"] = {{"changed", result.moved()},
                           {"splits_tried", result.splits_tried},
                           {"before", split_object(*result.before)}};
  }
  return line_of(object);
}

std::string solve_json(const request& wanted, const place_group& group,
                       const solve_record& result) {
  const solve_result& first = result.solves.front().result;
  json object = run_object(wanted, group, result.engine);
  object.update({{"rows", result.rows},
                 {"cols", result.rows},
                 {"nnz", result.nnz},
                 {"split", result.cuts},
                 {"symmetric", result.symmetric},
                 {"preconditioner", to_string(preconditioner_of(first, wanted))},
                 {"tolerance", wanted.tolerance},
                 {"absolute_tolerance", wanted.absolute_tolerance},
                 {"norm", to_string(wanted.norm)},
                 {"columns", result.solves.size()},
                 {"converged", result.converged()},
                 {"digest", result.digest}});
  if (result.error) {
    object["error"] = number(*result.error);
  }
  if (result.seconds) {
    object["seconds"] = *result.seconds;
    object["setup_seconds"] = result.setup_seconds;
    object["solve_seconds"] = *result.seconds - result.setup_seconds;
  }
  if (first.multigrid) {
    add_multigrid(object, *first.multigrid);
  }
  add_processes(object, std::span(result.processes));
  if (result.solves.size() == 1) {
    object.update(solve_object(wanted, first));
  } else {
    for (const column_record& one : result.solves) {
      object["solves"].push_back(solve_object(wanted, one.result));
    }
  }
  return line_of(object);
}

}  // namespace sharded::cli
