#pragma once

#include <sharded/algorithm/pieces.hpp>

#include <array>
#include <span>
#include <string_view>
#include <vector>

// The start and the end of a call that maps one array to another in several stages.
namespace sharded::detail {

/// Pieces whose parts are the output's and then the input's.
[[nodiscard]] inline std::vector<piece> cut_output_and_input(const place_group& group,
                                                             const raw_array& out,
                                                             const raw_array& in,
                                                             std::string_view call) {
  const std::array<raw_operand, 2> operands{
      {{.array = &out, .mode = access_mode::write}, {.array = &in}}};
  return cut_into_pieces(group, operands, call);
}

/// Waits for the pieces' streams, if the call blocks. Its scratch must have ended.
inline void finish(std::span<const piece> pieces, blocking mode) {
  if (mode == blocking::yes) {
    for (const piece& range : pieces) {
      range.on.sync();
    }
  }
}

}  // namespace sharded::detail
