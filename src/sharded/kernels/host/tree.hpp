#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/kernels/cursors.hpp>
#include <sharded/kernels/gated_cursors.hpp>
#include <sharded/kernels/rounded.hpp>
#include <sharded/kernels/tree_passes.hpp>

#include <array>
#include <concepts>
#include <cstddef>

namespace sharded::detail::host {

/// Keeps the optimizer from fusing a callable's last multiplication into the sum.
template <class T>
void round_leaf([[maybe_unused]] T& leaf) noexcept {
  if constexpr (real_number<T>) {
    leaf = rounded(leaf);
  }
}

template <real_number T, std::size_t Count>
void round_leaf(std::array<T, Count>& leaves) noexcept {
  for (T& leaf : leaves) {
    leaf = rounded(leaf);
  }
}

template <class Value, class Op>
struct joiner {
  const Op* op;
  Value operator()(const Value& left, const Value& right) const {
    return static_cast<Value>((*op)(left, right));
  }
};

/// The values of subtrees. Indices count from where the cursors point.
template <class Term, class Value, class Cursors, class Function, class Op>
struct tree {
  Cursors cursors;
  const Function* function;
  joiner<Value, Op> join;

  [[nodiscard]] Value subtree(std::size_t first, unsigned level) const {
    if constexpr (!std::same_as<Cursors, ungated_t<Cursors>>) {
      const tree<Term, Value, ungated_t<Cursors>, Function, Op> open{ungated(cursors), function,
                                                                     join};
      return is_stopped(cursors) ? Value() : open.subtree(first, level);
    } else if constexpr (order_free<Op, Value>) {
      Value total = leaf(first);
      for (std::size_t i = 1; i < std::size_t{1} << level; ++i) {
        total = join(total, leaf(first + i));
      }
      return total;
    } else {
      if (level == 0 || level == 2 * unrolled_level) {
        return level == 0 ? leaf(first) : two_steps(first);
      }
      const Value left = subtree(first, level - 1);
      return join(left, subtree(first + (std::size_t{1} << (level - 1)), level - 1));
    }
  }

 private:
  static constexpr unsigned unrolled_level = 3;

  [[nodiscard]] Value leaf(std::size_t i) const {
    typename Cursors::frame values;
    cursors.load(i, values);
    auto result = static_cast<Value>(static_cast<Term>(cursors.call_on_host(*function, values)));
    cursors.store(i, values);
    round_leaf(result);
    return result;
  }

  template <unsigned Level, class Leaf>
  [[nodiscard, gnu::always_inline]] Value unrolled(std::size_t first, const Leaf& at) const {
    if constexpr (Level == 0) {
      return at(first);
    } else {
      const Value left = unrolled<Level - 1>(first, at);
      return join(left, unrolled<Level - 1>(first + (std::size_t{1} << (Level - 1)), at));
    }
  }

  /// Enough leaves to hide the cost of a recursive call, from few copies of the callable.
  /// Left to itself, g++ calls some leaves, and several sums then return slowly through memory.
  [[nodiscard, gnu::flatten]] Value two_steps(std::size_t first) const {
    std::array<slot<Value>, 1U << unrolled_level> parts;
    for (std::size_t k = 0; k < parts.size(); ++k) {
      parts[k].value = unrolled<unrolled_level>(first + (k << unrolled_level),
                                                [this](std::size_t i) { return leaf(i); });
    }
    return unrolled<unrolled_level>(0, [&parts](std::size_t k) { return parts[k].value; });
  }
};

}  // namespace sharded::detail::host
