#pragma once

#include <sharded/places/place_group.hpp>

#include "arguments.hpp"
#include "console.hpp"
#include "matrix_info.hpp"
#include "results.hpp"

#include <span>
#include <string>

// The report of each command, as text and as JSON. With several processes the group is rank 0's.
// With one, a list of processes is empty.
namespace sharded::cli {

[[nodiscard]] std::string info_text(const place_group& group,
                                    std::span<const process_location> processes);
[[nodiscard]] std::string info_json(const place_group& group,
                                    std::span<const process_location> processes);

[[nodiscard]] std::string matrix_text(const request& wanted, const matrix_info& info,
                                      const display& screen);
[[nodiscard]] std::string matrix_json(const request& wanted, const matrix_info& info);

[[nodiscard]] std::string spmv_text(const request& wanted, const place_group& group,
                                    const spmv_record& result, const display& screen);
[[nodiscard]] std::string spmv_json(const request& wanted, const place_group& group,
                                    const spmv_record& result);

[[nodiscard]] std::string solve_text(const request& wanted, const place_group& group,
                                     const solve_record& result, const display& screen);
[[nodiscard]] std::string solve_json(const request& wanted, const place_group& group,
                                     const solve_record& result);

}  // namespace sharded::cli
