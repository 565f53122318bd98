#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/mpi/mpi_communicator.hpp>
#include <sharded/mpi/partition.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <source_location>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace sharded {

namespace detail {

/// A distributed vector without its element type.
class raw_vector {
 public:
  raw_vector() = default;
  raw_vector(raw_array local, partition owners) noexcept
      : local_(std::move(local)), owners_(std::move(owners)) {}
  raw_vector(raw_vector&& other) noexcept;
  raw_vector& operator=(raw_vector&& other) noexcept;
  ~raw_vector() = default;

  [[nodiscard]] static raw_vector allocate(const place_group& group, const mpi_communicator& comm,
                                           const shard_layout& layout, const array_options& options,
                                           element_type type, const origin& from);
  [[nodiscard]] raw_vector allocate_like(element_type type, const origin& from) const;

  [[nodiscard]] const raw_array& local() const noexcept { return local_; }
  [[nodiscard]] bool has_owners() const noexcept { return owners_.has_value(); }
  /// Refuses a vector that is default-constructed or was moved from.
  [[nodiscard]] const partition& owners(std::string_view call) const;

  void scatter_from_host(std::span<const std::byte> whole, int root, const origin& from) const;
  /// On the root alone, `make_room` is called for the bytes of all elements.
  void gather_to_host(const std::function<std::span<std::byte>()>& make_room, int root,
                      const origin& from) const;

 private:
  raw_array local_;
  std::optional<partition> owners_;
};

struct vector_access;

}  // namespace detail

/// A vector of which each process holds consecutive elements, in rank order, as a contiguous
/// `sharded_array` of its own group. It is ordered and destroyed as that array is.
template <array_value T>
class distributed_vector {
  using site = std::source_location;

 public:
  using value_type = T;

  /// Has no processes, like a vector that was moved from. Calls on its data are refused.
  distributed_vector() = default;

  /// Uninitialized memory. `layout` is that of this process's own elements. Collective, and what it
  /// refuses is a `collective_error`.
  [[nodiscard]] static distributed_vector allocate(located<place_group> group,
                                                   const mpi_communicator& comm,
                                                   const shard_layout& layout,
                                                   const array_options& options = {}) {
    return distributed_vector(detail::raw_vector::allocate(
        *group, comm, layout, options, type, {.label = "allocate", .where = group.where()}));
  }

  /// Uninitialized memory, split as `model` is. Not collective.
  template <array_value U>
  [[nodiscard]] static distributed_vector allocate_like(const distributed_vector<U>& model,
                                                        site where = site::current()) {
    return distributed_vector(
        model.raw_.allocate_like(type, {.label = "allocate_like", .where = where}));
  }

  /// Of the whole vector.
  [[nodiscard]] std::size_t size() const {
    return raw_.has_owners() ? raw_.owners("size").total() : 0;
  }
  /// The index in the whole vector of `local()`'s first element.
  [[nodiscard]] std::size_t global_offset() const {
    return raw_.has_owners() ? raw_.owners("global_offset").own_first() : 0;
  }
  /// This process's elements, as a `slice`, which can be written. A reduction of it is of these
  /// elements alone.
  [[nodiscard]] sharded_array<T> local() const {
    return detail::array_access::make<T>(raw_.local().slice(0, raw_.owners("local").own_size()));
  }

  /// `whole` has all `size()` elements on the root, and is ignored elsewhere. Both are collective,
  /// and what they refuse is a `collective_error`.
  void scatter_from_host(std::span<const T> whole, int root = 0, site where = site::current()) {
    raw_.scatter_from_host(std::as_bytes(whole), root,
                           {.label = "scatter_from_host", .where = where});
  }
  /// All elements on the root, and none elsewhere.
  [[nodiscard]] std::vector<T> gather_to_host(int root = 0, site where = site::current()) const
    requires std::default_initializable<T> && (!std::same_as<T, bool>)
  {
    std::vector<T> whole;
    const auto make_room = [&] {
      whole.resize(size());
      return std::as_writable_bytes(std::span(whole));
    };
    raw_.gather_to_host(make_room, root, {.label = "gather_to_host", .where = where});
    return whole;
  }

 private:
  template <array_value U>
  friend class distributed_vector;
  friend struct detail::vector_access;

  static constexpr detail::element_type type = detail::element_type::of<T>();

  explicit distributed_vector(detail::raw_vector raw) noexcept : raw_(std::move(raw)) {}

  detail::raw_vector raw_;
};

/// The library's way into a distributed vector.
struct detail::vector_access {
  template <array_value T>
  [[nodiscard]] static const raw_vector& raw(const distributed_vector<T>& vector) noexcept {
    return vector.raw_;
  }
  template <array_value T>
  [[nodiscard]] static distributed_vector<T> make(raw_vector raw) noexcept {
    return distributed_vector<T>(std::move(raw));
  }
};

}  // namespace sharded
