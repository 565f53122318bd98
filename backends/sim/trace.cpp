#include "sim/trace.hpp"

#include <sharded/detail/core/checks.hpp>

#include "core/escape.hpp"

#include <array>
#include <charconv>
#include <ostream>
#include <set>

namespace sharded::detail::simulated {
namespace {

std::string microseconds(double seconds) {
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), seconds * 1e6).ptr};
}

std::string track_of(const lane& stream) {
  return concat(R"("pid":)", stream.place, R"(,"tid":)", stream.id);
}

std::string name_event(std::string_view what, const lane& stream, std::string_view name) {
  return concat(R"({"ph":"M","name":")", what, R"(",)", track_of(stream), R"(,"args":{"name":)",
                json_string(name), "}}");
}

std::string work_event(const timed_step& timed) {
  const step& what = *timed.what;
  return concat(R"({"ph":"X","cat":"modelled","name":)", json_string(what.label), ',',
                track_of(*what.stream), R"(,"ts":)", microseconds(timed.start), R"(,"dur":)",
                microseconds(timed.duration), R"(,"args":{"at":)",
                json_string(concat(what.where.file_name(), ':', what.where.line())), "}}");
}

}  // namespace

void write_chrome_trace(std::ostream& out, std::span<const timed_step> steps) {
  out << R"({"displayTimeUnit":"ns","otherData":{"time":"modelled"},"traceEvents":[)";
  std::string_view separator = "\n";
  const auto emit = [&](const std::string& event) {
    out << separator << event;
    separator = ",\n";
  };
  std::set<std::size_t> named_places;
  std::set<std::uint64_t> named_streams;
  for (const timed_step& timed : steps) {
    const lane& stream = *timed.what->stream;
    if (named_places.insert(stream.place).second) {
      emit(name_event("process_name", stream, concat("place ", stream.place, " (modelled time)")));
    }
    if (named_streams.insert(stream.id).second) {
      emit(name_event("thread_name", stream, stream.name));
    }
    emit(work_event(timed));
  }
  out << "\n]}\n";
}

}  // namespace sharded::detail::simulated
