#pragma once

#include <sharded/core/error.hpp>

#include <functional>
#include <initializer_list>
#include <source_location>
#include <string_view>

namespace sharded::test {

/// Checks that `call` throws `sharded::error` with this code, and these words in its message.
void check_throws(error_code code, std::initializer_list<std::string_view> words,
                  const std::function<void()>& call,
                  std::source_location where = std::source_location::current());

/// `check_throws` for `error_code::invalid_argument`.
void check_refused(std::initializer_list<std::string_view> words, const std::function<void()>& call,
                   std::source_location where = std::source_location::current());

}  // namespace sharded::test
