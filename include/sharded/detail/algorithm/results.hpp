#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/places/call.hpp>
#include <sharded/places/place_group.hpp>

#include <array>
#include <bit>
#include <cstddef>
#include <exception>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

// A call that returns a value and its `_into` form differ only in where the result goes.
namespace sharded::detail {

/// A call, and the memory that takes its result.
struct result_call {
  const place_group* group;
  origin from;
  std::vector<region> results;   ///< The result's parts, in order.
  std::vector<region> inputs{};  ///< What the task that writes them also reads.
  /// Why there is no memory for the result. The call throws it where other processes learn of it.
  std::exception_ptr failure{};
  bool blocks = false;  ///< Whether the host will wait for the result.

  /// Where element `index` of the result goes.
  template <class T>
  [[nodiscard]] T* target(std::size_t index = 0) const noexcept {
    return results.size() == 1 ? results.front().as<T>() + index : results[index].as<T>();
  }
};

/// Refuses an array of another group, and one that is named twice.
[[nodiscard]] result_call into_arrays(located<place_group> group, std::string_view call,
                                      std::initializer_list<const raw_array*> results);

template <array_value... Values>
[[nodiscard]] result_call into(located<place_group> group, std::string_view call,
                               device_scalar<Values>&... results) {
  return into_arrays(group, call, {&internals::raw(results)...});
}

/// Where a blocking call's result goes on its way to the host. It refuses to be made under capture.
class host_result {
 public:
  host_result(located<place_group> group, std::string_view call, std::size_t bytes);
  host_result(const host_result&) = delete;
  host_result& operator=(const host_result&) = delete;
  ~host_result();

  [[nodiscard]] const result_call& call() const noexcept { return call_; }

  /// Waits for what was enqueued for `call()`, and copies the result.
  void fetch(std::span<std::byte> host);
  template <class T>
  [[nodiscard]] T fetch() {
    std::array<std::byte, sizeof(T)> bytes{};
    fetch(bytes);
    return std::bit_cast<T>(bytes);
  }

 private:
  struct state;

  std::unique_ptr<state> state_;
  result_call call_;
};

}  // namespace sharded::detail
