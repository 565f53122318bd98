#pragma once

#include <sharded/places/segment.hpp>

#include <compare>
#include <cstddef>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

namespace sharded {

namespace detail {
struct iterator_access;
}  // namespace detail

/// A pointer into a shard that remembers the shard, so that an engine call is ordered against other
/// calls on the array, and is refused if it would run past the shard's end. `std::to_address` gives
/// the plain pointer. The host must not read through either. It keeps the array's memory alive.
template <class T>
class shard_iterator {
 public:
  using iterator_concept = std::contiguous_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = std::ptrdiff_t;

  shard_iterator() = default;

  T* operator->() const noexcept { return at_; }
  T& operator*() const noexcept { return *at_; }
  T& operator[](difference_type offset) const noexcept { return at_[offset]; }

  shard_iterator& operator+=(difference_type offset) noexcept {
    at_ += offset;
    return *this;
  }
  shard_iterator& operator-=(difference_type offset) noexcept { return *this += -offset; }
  shard_iterator& operator++() noexcept { return *this += 1; }
  shard_iterator& operator--() noexcept { return *this -= 1; }
  // NOLINTBEGIN(cert-dcl21-cpp)
  shard_iterator operator++(int) noexcept { return ++*this - 1; }
  shard_iterator operator--(int) noexcept { return --*this + 1; }
  // NOLINTEND(cert-dcl21-cpp)

  friend shard_iterator operator+(shard_iterator it, difference_type n) noexcept { return it += n; }
  friend shard_iterator operator+(difference_type n, shard_iterator it) noexcept { return it += n; }
  friend shard_iterator operator-(shard_iterator it, difference_type n) noexcept { return it -= n; }
  friend difference_type operator-(const shard_iterator& a, const shard_iterator& b) noexcept {
    return a.at_ - b.at_;
  }
  friend bool operator==(const shard_iterator& a, const shard_iterator& b) noexcept {
    return a.at_ == b.at_;
  }
  friend std::strong_ordering operator<=>(const shard_iterator& a,
                                          const shard_iterator& b) noexcept {
    return a - b <=> 0;
  }

 private:
  friend struct detail::iterator_access;
  shard_iterator(const detail::region& shard, std::shared_ptr<const void> owner) noexcept
      : at_(shard.as<T>()), shard_(shard), owner_(std::move(owner)) {}

  T* at_ = nullptr;
  detail::region shard_;
  std::shared_ptr<const void> owner_;
};

/// The library's way into an iterator.
struct detail::iterator_access {
  template <class T>
  [[nodiscard]] static shard_iterator<T> make(const region& shard,
                                              std::shared_ptr<const void> owner) noexcept {
    return {shard, std::move(owner)};
  }
  template <class T>
  [[nodiscard]] static region shard(const shard_iterator<T>& of) noexcept {
    return of.shard_;
  }
  /// Any other iterator knows no shard.
  template <class Iterator>
  [[nodiscard]] static region shard(const Iterator& /*of*/) noexcept {
    return {};
  }
};

}  // namespace sharded
