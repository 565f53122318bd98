#include "report.hpp"

#include "outputs.hpp"
#include "status.hpp"

namespace sharded::cli {

void print_info(const request& wanted, const place_group& group,
                std::span<const process_site> processes) {
  print(stdout, wanted.json ? info_json(group, processes) : info_text(group, processes));
}

void print_report(const request& wanted, const place_group& group, const spmv_result& result) {
  std::FILE* const stream = report_stream(wanted);
  print(stream, wanted.json ? spmv_json(wanted, group, result)
                            : spmv_text(wanted, group, result, display_of(stream)));
}

void print_report(const request& wanted, const place_group& group, const solve_record& result) {
  std::FILE* const stream = report_stream(wanted);
  print(stream, wanted.json ? solve_json(wanted, group, result)
                            : solve_text(wanted, group, result, display_of(stream)));
  if (!result.cg.converged()) {
    complain(result.verdict);
  }
}

}  // namespace sharded::cli
