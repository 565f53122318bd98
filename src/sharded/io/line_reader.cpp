#include <sharded/core/escape.hpp>
#include <sharded/io/line_reader.hpp>

#include <algorithm>

namespace sharded::detail {

line_reader::line_reader(std::string_view call, std::istream& in, std::string_view name)
    : context_(concat(call, ": ", printable(name))), blocks_(std::in_place, in) {}

std::string line_reader::where(std::size_t line) const {
  return concat(context_, ", line ", std::max<std::size_t>(line, 1));
}

std::span<char> line_reader::take_block(std::vector<char>& buffer, std::size_t bytes) {
  if (unread_.empty() && blocks_) {
    return blocks_->next(buffer, bytes);
  }
  buffer.assign(unread_.begin(), unread_.end());
  unread_ = {};
  return buffer;
}

bool line_reader::next_after_refill() {
  if (!blocks_) {
    return false;
  }
  unread_ = unify_line_ends(blocks_->next(buffer_, 1));
  if (!unread_.empty()) {
    take_line(unread_.find('\n'));
    return true;
  }
  try {
    blocks_->throw_any_fault();
  } catch (const text_fault& fault) {
    fail(fault.code, where(line_ + 1), fault.what());
  }
  return false;
}

}  // namespace sharded::detail
