#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sharded {

/// The vector instructions of the CPU's kernels. All give bitwise equal results.
enum class instruction_set : std::uint8_t {
  portable,  ///< Those that the compiler was told it may use anywhere.
  avx2,
  avx512,
};

[[nodiscard]] constexpr std::string_view to_string(instruction_set instructions) noexcept {
  switch (instructions) {
    case instruction_set::avx2:
      return "avx2";
    case instruction_set::avx512:
      return "avx512";
    case instruction_set::portable:
      break;
  }
  return "portable";
}

/// The most threads of one group.
inline constexpr std::size_t max_cpu_threads = 4096;

/// Options for `place_group::cpu`. None of them changes a result.
struct cpu_options {
  /// How many equal parts to divide the cores into. By default there is one place per NUMA node.
  std::optional<std::size_t> places{};
  /// The threads of all places together. By default it is `OMP_NUM_THREADS`, or else one per core.
  std::optional<std::size_t> threads{};
  /// By default `SHARDED_CPU_INSTRUCTIONS`, or else the widest that the processor has.
  std::optional<instruction_set> instructions{};
};

}  // namespace sharded
