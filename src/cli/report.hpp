#pragma once

#include <sharded/places/place_group.hpp>

#include "process_record.hpp"
#include "request.hpp"
#include "solve.hpp"
#include "spmv.hpp"
#include "terminal.hpp"

#include <span>
#include <string>

// With several processes the group is rank 0's. With one, a list of processes is empty.
namespace sharded::cli {

/// As text or JSON, on the stream that is free for it. An unconverged solve also complains.
void print_info(const request& wanted, const place_group& group,
                std::span<const process_site> processes);
void print_report(const request& wanted, const place_group& group, const spmv_result& result);
void print_report(const request& wanted, const place_group& group, const solve_record& result);

[[nodiscard]] std::string info_text(const place_group& group,
                                    std::span<const process_site> processes);
[[nodiscard]] std::string info_json(const place_group& group,
                                    std::span<const process_site> processes);

[[nodiscard]] std::string spmv_text(const request& wanted, const place_group& group,
                                    const spmv_result& result, const display& screen);
[[nodiscard]] std::string spmv_json(const request& wanted, const place_group& group,
                                    const spmv_result& result);

[[nodiscard]] std::string solve_text(const request& wanted, const place_group& group,
                                     const solve_record& result, const display& screen);
[[nodiscard]] std::string solve_json(const request& wanted, const place_group& group,
                                     const solve_record& result);

}  // namespace sharded::cli
