#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <vector>

namespace sharded::detail {

/// A list that allocates nothing until it has more than `Capacity` items. A small call makes
/// several short lists, and their allocations would be much of its time on the host.
template <class T, std::size_t Capacity>
  requires std::is_trivially_copyable_v<T>
class small_vector {
 public:
  void push_back(const T& item) {
    if (size_ < Capacity) {
      inside_[size_] = item;
    } else {
      if (size_ == Capacity) {
        spilled_.assign(inside_.begin(), inside_.end());
      }
      spilled_.push_back(item);
    }
    ++size_;
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] const T* data() const noexcept {
    return size_ <= Capacity ? inside_.data() : spilled_.data();
  }
  [[nodiscard]] const T* begin() const noexcept { return data(); }
  [[nodiscard]] const T* end() const noexcept { return data() + size_; }
  [[nodiscard]] const T& operator[](std::size_t index) const noexcept { return data()[index]; }
  [[nodiscard]] const T& back() const noexcept { return data()[size_ - 1]; }

 private:
  std::size_t size_ = 0;
  std::array<T, Capacity> inside_{};
  std::vector<T> spilled_;
};

}  // namespace sharded::detail
