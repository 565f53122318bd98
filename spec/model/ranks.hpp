#pragma once

#include "spec/model/reductions.hpp"

#include <cstddef>
#include <vector>

// The verbs of spec/communicator.md and the reduce of spec/rank_algorithms.md, one step at a time.
namespace model {

/// A buffer for each rank.
template <class T>
using per_rank = std::vector<std::vector<T>>;

template <class T>
std::vector<T> part(const std::vector<T>& buffer, std::size_t first, std::size_t count) {
  std::vector<T> elements;
  elements.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    elements.push_back(buffer.at(first + i));
  }
  return elements;
}

/// What `all_reduce` and `reduce` give.
template <class T, class Op>
std::vector<T> fold_ranks(const per_rank<T>& sent, Op op) {
  std::vector<T> result = sent.front();
  for (std::size_t rank = 1; rank < sent.size(); ++rank) {
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] = op(result[i], sent[rank].at(i));
    }
  }
  return result;
}

/// A receive buffer after any gather: the part from rank r starts at `displs[r]`.
template <class T>
std::vector<T> gather(const per_rank<T>& sent, const std::vector<std::size_t>& displs,
                      std::vector<T> buffer) {
  for (std::size_t rank = 0; rank < sent.size(); ++rank) {
    for (std::size_t i = 0; i < sent[rank].size(); ++i) {
      buffer.at(displs[rank] + i) = sent[rank][i];
    }
  }
  return buffer;
}

/// The parts that an all-to-all has for `receiver`. `counts[r][j]` is what rank r sends to rank j.
template <class T>
per_rank<T> parts_for(std::size_t receiver, const per_rank<T>& sent,
                      const per_rank<std::size_t>& counts, const per_rank<std::size_t>& displs) {
  per_rank<T> parts;
  for (std::size_t rank = 0; rank < sent.size(); ++rank) {
    parts.push_back(part(sent[rank], displs[rank][receiver], counts[rank][receiver]));
  }
  return parts;
}

/// Consecutive parts of a sequence.
template <class T>
per_rank<T> deal(const std::vector<T>& sequence, const std::vector<std::size_t>& sizes) {
  per_rank<T> parts;
  std::size_t first = 0;
  for (const std::size_t size : sizes) {
    parts.push_back(part(sequence, first, size));
    first += size;
  }
  return parts;
}

/// The rank algorithms' `reduce`.
template <class T, class Op>
T reduce_ranks(const per_rank<T>& elements, T init, Op op) {
  per_rank<T> totals;
  for (const std::vector<T>& own : elements) {
    if (!own.empty()) {
      totals.push_back({tree(own, op)});
    }
  }
  return totals.empty() ? init : op(init, fold_ranks(totals, op).front());
}

}  // namespace model
