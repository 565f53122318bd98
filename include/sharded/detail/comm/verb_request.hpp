#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/detail/kernels/fold.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <typeinfo>

namespace sharded::detail {

template <class Op, class T>
concept fold_operator = std::is_trivially_copyable_v<T> && requires(const Op& op, const T& value) {
  { op(value, value) } -> std::convertible_to<T>;
};

/// The operator of `all_reduce` or `reduce`, without its type.
struct erased_fold {
  const std::type_info* identity = nullptr;  ///< Of the element type and the operator.
  std::function<task_entries(const fold_request&)> make{};
};

/// Precompiled for the `wrapping_t` types.
template <number T>
[[nodiscard]] erased_fold make_sum_fold();

inline namespace SHARDED_COMPILER_MODE {

/// A default template argument that gives a member a symbol for each compiler, as this namespace
/// does for a free function.
struct compiler_mode {};

template <class T, class Op>
[[nodiscard]] erased_fold make_fold(const Op& op) {
  if constexpr (number<T> && standard_operator<Op, std::plus, T>) {
    return make_sum_fold<wrapping_t<T>>();
  } else {
    // Shared, since nvcc's wrapper of a lambda cannot safely be moved.
    return {.identity = &typeid(T (*)(Op*)),
            .make = [kept = std::make_shared<const Op>(op)](const fold_request& request) {
              return make_entries(fold_kernel<T, Op>{request, *kept});
            }};
  }
}

}  // namespace SHARDED_COMPILER_MODE

class process_group;
class transport;

/// Processes as ranks: the same ones, for the host and for streams.
struct process_link {
  std::shared_ptr<const process_group> processes;
  std::shared_ptr<const transport> streams;

  friend bool operator==(const process_link&, const process_link&) = default;
};

/// A parameter that takes a count or a displacement for each rank, in host memory that is read
/// during the call. The length of a range is checked; that of a pointer cannot be.
class rank_counts {
 public:
  rank_counts() = default;
  // NOLINTBEGIN(*-explicit-*)
  rank_counts(const std::size_t* first) noexcept : first_(first) {}
  rank_counts(std::nullptr_t /*none*/) noexcept {}
  template <std::ranges::contiguous_range Range>
    requires std::same_as<std::ranges::range_value_t<Range>, std::size_t>
  rank_counts(const Range& list) noexcept
      : first_(std::ranges::data(list)), length_(std::ranges::size(list)) {}
  // NOLINTEND(*-explicit-*)

  [[nodiscard]] const std::size_t* data() const noexcept { return first_; }
  [[nodiscard]] std::optional<std::size_t> length() const noexcept { return length_; }

 private:
  const std::size_t* first_ = nullptr;
  std::optional<std::size_t> length_;
};

/// What a verb can move. `void` stands for bytes.
template <class T>
concept verb_element = std::is_void_v<T> || std::is_trivially_copyable_v<T>;

template <verb_element T>
inline constexpr std::size_t element_bytes = sizeof(std::conditional_t<std::is_void_v<T>, char, T>);

/// Which ranks a verb joins. The root of `send` and `recv` is the peer.
enum class verb_flow : std::uint8_t { all_pairs, to_root, from_root, to_peer, from_peer };

/// What part of a buffer goes with each rank.
enum class buffer_shape : std::uint8_t {
  whole,   ///< The same `count` elements.
  blocks,  ///< `count` elements each, in rank order.
  listed,  ///< By `counts` and `displs`.
};

struct verb_buffer {
  buffer_shape shape = buffer_shape::whole;
  const void* data = nullptr;
  std::size_t count = 0;
  rank_counts counts{};
  rank_counts displs{};
};

/// The arguments of any verb, without their types.
struct verb_request {
  std::string_view name;
  std::size_t element_bytes;
  verb_buffer send{};
  verb_buffer recv{};
  verb_flow flow = verb_flow::all_pairs;
  int root = 0;
  erased_fold fold{};  ///< Unset for a verb that only copies.
};

}  // namespace sharded::detail
