#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sharded {

/// Why a call failed.
enum class error_code : std::uint8_t {
  invalid_argument,  ///< An argument breaks the call's contract.
  too_large,         ///< A size is past a stated limit.
  out_of_memory,     ///< A place, or the host, has no room.
  no_device,         ///< CUDA was asked for, and this build or machine has none.
  unsupported,       ///< The backend or the hardware cannot do this.
  no_device_code,    ///< A callable built by a host compiler was given to a CUDA group.
  bad_input,         ///< A file or a generator name is missing, unreadable or malformed.
  write_failed,      ///< A file could not be written.
  backend_failure,   ///< The driver or a vendor library failed, or a fault was injected.
  hazard,            ///< The simulator found a stream or memory bug: see `sim::hazard_error`.
  capture,           ///< A call breaks the rules of graph capture: see `capture_error`.
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(error_code code) noexcept;

/// What the library throws. The message names the call, the offending value and the remedy.
class error : public std::runtime_error {
 public:
  error(error_code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] error_code code() const noexcept { return code_; }

 private:
  error_code code_;
};

/// A failure that every rank is throwing, so each may go on or end without leaving another waiting.
class collective_error : public error {
 public:
  collective_error(error_code code, const std::string& message, int rank)
      : error(code, message), rank_(rank) {}

  /// The lowest rank on which it arose.
  [[nodiscard]] int rank() const noexcept { return rank_; }

 private:
  int rank_;
};

}  // namespace sharded
