#include "tests/support/errors.hpp"

#include "tests/support/catch.hpp"

namespace sharded::test {

void check_throws(error_code code, std::initializer_list<std::string_view> words,
                  const std::function<void()>& call, std::source_location where) {
  INFO("at " << where.file_name() << ':' << where.line());
  try {
    call();
  } catch (const error& thrown) {
    const std::string_view message = thrown.what();
    INFO("message: " << message);
    CHECK(thrown.code() == code);
    for (const std::string_view word : words) {
      INFO("expected words: " << word);
      CHECK(message.find(word) != std::string_view::npos);
    }
    return;
  }
  FAIL_CHECK("nothing was thrown");
}

void check_refused(std::initializer_list<std::string_view> words, const std::function<void()>& call,
                   std::source_location where) {
  check_throws(error_code::invalid_argument, words, call, where);
}

}  // namespace sharded::test
