#pragma once

#include <sharded/places/place_group.hpp>

#include "request.hpp"
#include "solve.hpp"
#include "spmv.hpp"
#include "terminal.hpp"

#include <string>

namespace sharded::cli {

[[nodiscard]] std::string info_text(const place_group& group);
[[nodiscard]] std::string info_json(const place_group& group);

[[nodiscard]] std::string spmv_text(const request& wanted, const place_group& group,
                                    const spmv_result& result, const display& screen);
[[nodiscard]] std::string spmv_json(const request& wanted, const place_group& group,
                                    const spmv_result& result);

[[nodiscard]] std::string solve_text(const request& wanted, const place_group& group,
                                     const solve_result& result, const display& screen);
[[nodiscard]] std::string solve_json(const request& wanted, const place_group& group,
                                     const solve_result& result);

}  // namespace sharded::cli
