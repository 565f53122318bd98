#include "sim/written_bytes.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <bit>

namespace sharded::detail::simulated {
namespace {

constexpr std::size_t page_bytes = std::size_t{1} << 16U;
constexpr std::size_t word_bits = 64;

// Cuts [begin, end) at the multiples of Unit, and calls `visit(unit, begin, end)` with the offsets
// inside each unit until that returns true.
template <std::size_t Unit, class Visit>
bool any_piece(std::size_t begin, std::size_t end, const Visit& visit) {
  for (std::size_t unit = begin / Unit; unit * Unit < end; ++unit) {
    const std::size_t start = unit * Unit;
    if (visit(unit, std::max(begin, start) - start, std::min(end - start, Unit))) {
      return true;
    }
  }
  return false;
}

template <class Visit>
void any_page(const byte_runs& runs, address base, const Visit& visit) {
  for (std::size_t i = 0; i < runs.count; ++i) {
    if (any_piece<page_bytes>(runs.run(i).begin - base, runs.run(i).end - base, visit)) {
      return;
    }
  }
}

std::uint64_t mask(std::size_t begin, std::size_t end) {
  return (~std::uint64_t{0} >> (word_bits - (end - begin))) << begin;
}

std::optional<std::size_t> first_clear(const std::vector<std::uint64_t>& bits, std::size_t begin,
                                       std::size_t end) {
  if (bits.empty()) {
    return begin;
  }
  std::optional<std::size_t> found;
  any_piece<word_bits>(begin, end, [&](std::size_t word, std::size_t low, std::size_t high) {
    if (const std::uint64_t clear = ~bits[word] & mask(low, high); clear != 0) {
      found = (word * word_bits) + static_cast<std::size_t>(std::countr_zero(clear));
    }
    return found.has_value();
  });
  return found;
}

}  // namespace

written_bytes::written_bytes(interval whole)
    : base_(whole.begin), missing_(whole.end - whole.begin) {
  pages_.reserve(ceil_div(missing_, page_bytes));
  for (std::size_t start = 0; start < missing_; start += page_bytes) {
    pages_.push_back({.missing = std::min(page_bytes, missing_ - start)});
  }
}

void written_bytes::add(const byte_runs& runs) {
  if (missing_ != 0) {
    any_page(runs, base_, [this](std::size_t index, std::size_t begin, std::size_t end) {
      add_to_page(pages_[index], begin, end);
      return missing_ == 0;
    });
  }
}

std::optional<address> written_bytes::first_missing(const byte_runs& runs) const {
  std::optional<address> found;
  if (missing_ != 0) {
    any_page(runs, base_, [&](std::size_t index, std::size_t begin, std::size_t end) {
      if (const page& part = pages_[index]; part.missing != 0) {
        if (const std::optional<std::size_t> offset = first_clear(part.bits, begin, end)) {
          found = base_ + (index * page_bytes) + *offset;
        }
      }
      return found.has_value();
    });
  }
  return found;
}

void written_bytes::add_to_page(page& part, std::size_t begin, std::size_t end) {
  if (part.missing == 0) {
    return;
  }
  std::size_t added = 0;
  if (part.bits.empty() && end - begin == part.missing) {
    added = part.missing;
  } else {
    if (part.bits.empty()) {
      part.bits.resize(ceil_div(part.missing, word_bits));
    }
    any_piece<word_bits>(begin, end, [&](std::size_t word, std::size_t low, std::size_t high) {
      added += static_cast<std::size_t>(std::popcount(~part.bits[word] & mask(low, high)));
      part.bits[word] |= mask(low, high);
      return false;
    });
  }
  part.missing -= added;
  missing_ -= added;
  if (part.missing == 0) {
    part = {};
  }
}

}  // namespace sharded::detail::simulated
