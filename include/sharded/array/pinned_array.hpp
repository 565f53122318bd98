#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/detail/core/scalar_argument.hpp>
#include <sharded/places/call.hpp>
#include <sharded/places/place_group.hpp>

#include <cstddef>
#include <memory>
#include <source_location>
#include <span>
#include <utility>

namespace sharded {
namespace detail {

/// A `pinned_array` without its element type. Copies share the memory.
class raw_pinned {
 public:
  raw_pinned() = default;
  raw_pinned(const place_group& group, std::size_t count, element_type type, const origin& from);

  [[nodiscard]] std::span<std::byte> bytes() const noexcept {
    return memory_ ? bytes_ : std::span<std::byte>();
  }
  /// The elements `[begin, end)`. Refuses a range that is not within this one.
  [[nodiscard]] raw_pinned slice(std::size_t begin, std::size_t end, std::size_t width) const;
  /// Tells a checker that the host is about to use some of these bytes.
  void declare(std::span<const std::byte> part, access_mode mode, const origin& from) const;

 private:
  struct memory;

  std::shared_ptr<const memory> memory_;
  std::span<std::byte> bytes_;
};

[[noreturn]] void refuse_index(std::size_t index, std::size_t size);

/// An index that remembers the line where it was given.
struct located_index {
  // NOLINTNEXTLINE(*-explicit-*)
  located_index(std::size_t index,
                std::source_location at = std::source_location::current()) noexcept
      : value(index), where(at) {}

  std::size_t value;
  std::source_location where;
};

}  // namespace detail

/// Page-locked host memory, for copies that overlap with other work. Kernels can use it too.
///
/// Nothing here waits: as with `cudaMallocHost`, the host must wait for a copy before it touches
/// the memory. The simulator checks each access for that, and names both lines if it has not.
template <array_value T>
class pinned_array {
  using site = std::source_location;
  using mode = detail::access_mode;

 public:
  using value_type = T;

  /// An element, which is read by converting this and written by assigning to it.
  class reference {
   public:
    reference(const reference&) = default;
    ~reference() = default;

    operator T() const { return array_->at(index_, mode::read); }  // NOLINT(*-explicit-*)
    /// Refuses a number that `T` cannot hold.
    reference& operator=(const detail::scalar_argument<T>& value) {
      array_->at(index_, mode::write) =
          detail::checked_scalar<T>(value, "pinned_array::operator[]", "the value");
      return *this;
    }
    // NOLINTNEXTLINE(*-self-assignment, cert-oop54-cpp): it assigns the element.
    reference& operator=(const reference& other) {
      *this = static_cast<T>(other);
      return *this;
    }

   private:
    friend pinned_array;
    reference(const pinned_array& array, detail::located_index index) noexcept
        : array_(&array), index_(index) {}

    const pinned_array* array_;
    detail::located_index index_;
  };

  /// Empty, like an array that was moved from.
  pinned_array() = default;
  pinned_array(pinned_array&&) noexcept = default;
  pinned_array& operator=(pinned_array&&) noexcept = default;
  /// The last of an array and its slices waits for all the group's work, as `cudaFreeHost` does.
  ~pinned_array() = default;

  /// Allocates an uninitialized array. This is slow, so reuse it. Throws during a graph capture.
  [[nodiscard]] static pinned_array allocate(located<place_group> group, std::size_t size) {
    static_assert(alignof(T) <= 256, "pinned memory is aligned to 256 bytes");
    return pinned_array({*group,
                         size,
                         detail::element_type::of<T>(),
                         {.label = "pinned_array::allocate", .where = group.where()}});
  }

  [[nodiscard]] std::size_t size() const noexcept { return raw_.bytes().size() / sizeof(T); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  /// The elements `[begin, end)`, sharing this array's memory and keeping it alive.
  [[nodiscard]] pinned_array slice(std::size_t begin, std::size_t end) const {
    return pinned_array(raw_.slice(begin, end, sizeof(T)));
  }

  /// All the elements, for the host to read now. Call it again after the next copy.
  [[nodiscard]] std::span<const T> read(site where = site::current()) const {
    raw_.declare(raw_.bytes(), mode::read, {.label = "pinned_array::read", .where = where});
    return {data(), size()};
  }
  /// All the elements, for the host to write now. Call it again after the next copy.
  [[nodiscard]] std::span<T> write(site where = site::current()) {
    raw_.declare(raw_.bytes(), mode::write, {.label = "pinned_array::write", .where = where});
    return {data(), size()};
  }

  /// One element. An index past the end throws.
  [[nodiscard]] T operator[](detail::located_index index) const { return at(index, mode::read); }
  [[nodiscard]] reference operator[](detail::located_index index) noexcept {
    return {*this, index};
  }

  /// For a kernel or a CUDA call. Using it on the host is not checked.
  [[nodiscard]] T* data() noexcept { return first(); }
  [[nodiscard]] const T* data() const noexcept { return first(); }

 private:
  explicit pinned_array(detail::raw_pinned raw) noexcept : raw_(std::move(raw)) {}

  [[nodiscard]] T* first() const noexcept { return reinterpret_cast<T*>(raw_.bytes().data()); }

  [[nodiscard]] T& at(detail::located_index index, mode use) const {
    if (index.value >= size()) {
      detail::refuse_index(index.value, size());
    }
    raw_.declare(raw_.bytes().subspan(index.value * sizeof(T), sizeof(T)), use,
                 {.label = "pinned_array::operator[]", .where = index.where});
    return first()[index.value];
  }

  detail::raw_pinned raw_;
};

}  // namespace sharded
