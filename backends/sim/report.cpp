#include "sim/report.hpp"

#include <sharded/detail/core/checks.hpp>

#include "core/escape.hpp"

#include <algorithm>
#include <limits>
#include <ostream>

namespace sharded::detail::simulated::report {
namespace {

using sim::hazard_error;
using sim::hazard_kind;

// Starts a row of a report with its heading, or goes on with the row when that is empty.
template <class... Parts>
std::string row(std::string_view heading, const Parts&... parts) {
  constexpr std::size_t width = 10;
  return concat("\n  ", heading, std::string(width - heading.size(), ' '), parts...);
}

hazard_error hazard(hazard_kind kind, const std::string& summary, const std::string& rows) {
  return {kind, concat(to_string(kind), ": ", summary, rows)};
}

std::string name(const step& call) {
  return json_string(call.label);
}

std::string name(const stream_info& stream) {
  return concat("stream ", json_string(stream.name), " of place ", stream.place);
}

std::string at(const step& call) {
  if (call.where.line() == 0) {
    return {};
  }
  // Without its quotation marks, so that an editor can follow it.
  const std::string file = json_string(call.where.file_name());
  return row("", "at ", file.substr(1, file.size() - 2), ':', call.where.line());
}

std::string call_rows(action call) {
  const step& by = *call.by;
  return row(call.verb, name(by), " on ", by.stream ? name(*by.stream) : "the host") + at(by);
}

std::string memory_rows(const std::string& part, const region& in) {
  const std::size_t size = in.bytes.end - in.bytes.begin;
  if (in.kind == memory_kind::host) {
    return row("memory", part, " of the ", size, " host bytes of the copy");
  }
  // To the checker a pinned array is adopted memory.
  const bool is_adopted = in.kind == memory_kind::adopted && !in.made->label.ends_with("allocate");
  const std::string_view how = is_adopted ? "adopted" : "allocated";
  return row("memory", part, " of the ", size, ' ', how, " by ", name(*in.made)) + at(*in.made);
}

std::string memory_rows(interval bytes, const region& in) {
  // Negative for a range that starts before its memory.
  const auto offset = [&in](address byte) {
    return byte < in.bytes.begin ? concat('-', in.bytes.begin - byte)
                                 : concat(byte - in.bytes.begin);
  };
  if (bytes.end == std::numeric_limits<address>::max()) {
    return memory_rows(concat("an overflowed length from byte ", offset(bytes.begin)), in);
  }
  return memory_rows(concat("bytes [", offset(bytes.begin), ", ", offset(bytes.end), ')'), in);
}

std::string wait_rows(const step& earlier, const step& later) {
  if (!later.stream) {
    return row("fix", "between the two calls, wait for ", name(*earlier.stream),
               " (the earlier one):") +
           row("", "  container.fork_from(earlier), if a container owns the memory") +
           row("", "  or sync() on that stream or on the group");
  }
  const std::string waiter = name(*later.stream);
  const std::string awaited = name(*earlier.stream);
  return row("fix", "between the two calls, make ", waiter, " (the waiter)") +
         row("", "wait for ", awaited == waiter ? "another " : "", awaited, " (the earlier one):") +
         row("", "  make_stream_wait_for(waiter, earlier) or waiter.wait(earlier.record())") +
         row("", "  container.join_into(waiter), if the first call was on a container") +
         row("", "  container.fork_from(earlier), if the second call is on a container") +
         row("", "  or sync(), to wait on the host");
}

std::string host_wait_rows(const step& earlier) {
  return row("fix", "before the host touches the memory, wait for ", name(*earlier.stream), ':') +
         row("",
             "  sync() on that stream, on the container or on an event recorded after the call") +
         row("", "  or use another buffer while this one is in flight");
}

hazard_error unordered(hazard_kind kind, action first, action second, const std::string& memory) {
  return hazard(kind, concat("nothing makes ", name(*second.by), " wait for ", name(*first.by)),
                call_rows(first) + call_rows(second) + memory + wait_rows(*first.by, *second.by));
}

}  // namespace

std::string_view verb(access_mode mode) noexcept {
  if (mode == access_mode::update) {
    return "update";
  }
  return mode == access_mode::read ? "read" : "write";
}

hazard_error race(access_mode mode, const step& later, const conflict& with, const region& in) {
  hazard_kind kind = hazard_kind::write_after_read;
  if (with.mode != access_mode::read) {
    kind =
        mode == access_mode::write ? hazard_kind::write_after_write : hazard_kind::read_after_write;
  }
  const action first{verb(with.mode), with.earlier.get()};
  const action second{verb(mode), &later};
  if (later.stream) {
    return unordered(kind, first, second, memory_rows(with.bytes, in));
  }
  return hazard(kind, concat("the host has not waited for ", name(*first.by)),
                call_rows(first) + call_rows(second) + memory_rows(with.bytes, in) +
                    host_wait_rows(*first.by));
}

hazard_error host_write(access_mode mode, const step& copy, interval bytes, interval of_copy) {
  const bool is_source = mode == access_mode::read;
  return hazard(is_source ? hazard_kind::write_after_read : hazard_kind::write_after_write,
                concat("the host changed the ", is_source ? "source" : "destination", " of ",
                       name(copy), " before it had waited for it"),
                call_rows({verb(mode), &copy}) +
                    row("write", "by the host; with a pinned_array this would name the line") +
                    memory_rows(bytes, {memory_kind::host, of_copy, nullptr}) +
                    host_wait_rows(copy));
}

hazard_error never_waited_for(const step& copy) {
  return hazard(
      hazard_kind::free_during_use,
      concat("the test ended, and its host buffers with it, without waiting for ", name(copy)),
      call_rows({"copy", &copy}) + host_wait_rows(copy));
}

hazard_error undeclared_write(const step& launch, interval bytes, const region& in) {
  return hazard(
      hazard_kind::undeclared_write, concat(name(launch), " writes memory that it did not declare"),
      call_rows({"write", &launch}) + memory_rows(bytes, in) +
          row("fix", "check its indices, or declare those bytes with writes() or updates()"));
}

hazard_error free_during_use(const step& free, const conflict& with, const block& owner) {
  return unordered(hazard_kind::free_during_use, {verb(with.mode), with.earlier.get()},
                   {"free", &free}, memory_rows(with.bytes, region::of(owner)));
}

hazard_error use_before_allocation(action use, const block& owner) {
  return unordered(hazard_kind::use_before_allocation, {"allocate", owner.allocated.get()}, use,
                   row("memory", owner.memory.size(), " bytes, which exist in stream order"));
}

hazard_error reuse_before_free(const step& allocation, const block& owner) {
  return unordered(hazard_kind::free_during_use, {"free", owner.freed.get()},
                   {"allocate", &allocation}, memory_rows("all", region::of(owner)));
}

hazard_error use_after_free(action use, interval bytes, const block& owner) {
  return hazard(hazard_kind::use_after_free, concat(name(*use.by), " uses memory that was freed"),
                call_rows({"free", owner.freed.get()}) + call_rows(use) +
                    memory_rows(bytes, region::of(owner)) +
                    row("fix", "keep the memory's owner alive until after the last call using it"));
}

hazard_error double_free(const step& free, const block& owner) {
  return hazard(hazard_kind::double_free, concat(name(free), " frees memory that was freed"),
                call_rows({"free", owner.freed.get()}) + call_rows({"again", &free}) +
                    memory_rows("all", region::of(owner)) + row("fix", "free it once"));
}

hazard_error invalid_free(const step& free, address pointer, const block* owner) {
  const std::string memory =
      owner == nullptr
          ? row("memory", "not allocated by this group, or freed long ago")
          : memory_rows(concat("byte ", pointer - owner->bytes().begin), region::of(*owner));
  return hazard(
      hazard_kind::invalid_free, concat(name(free), " cannot free this pointer"),
      call_rows({"free", &free}) + memory +
          row("fix", "free the pointer that the allocation returned, with the matching call"));
}

hazard_error out_of_bounds(action use, interval bytes, const region& in) {
  return hazard(hazard_kind::out_of_bounds, concat(name(*use.by), " goes outside its memory"),
                call_rows(use) + memory_rows(bytes, in) +
                    row("fix", "check the range's offset, length and stride"));
}

hazard_error unknown_memory(action use, std::size_t bytes) {
  return hazard(
      hazard_kind::unknown_memory,
      concat(name(*use.by), " uses memory that the group does not know"),
      call_rows(use) +
          row("memory", bytes,
              " bytes that belong to the host or another group, or were freed long ago") +
          row("fix", "copy host data into a container, or adopt memory that a GPU can reach"));
}

hazard_error uninitialized_read(action use, address first, const block& owner) {
  return hazard(
      hazard_kind::uninitialized_read, concat(name(*use.by), " reads memory that nothing wrote"),
      call_rows(use) +
          memory_rows(concat("first at byte ", first - owner.bytes().begin), region::of(owner)) +
          row("fix", "write it first; if a launch does, declare that with writes()"));
}

hazard_error stale_replica(const step& use, const step& refresh, const step* write) {
  const std::string change =
      write != nullptr ? call_rows({"write", write}) : row("write", "an assignment to the source");
  return hazard(
      hazard_kind::stale_replica, concat(name(use), " reads a replica whose source has changed"),
      row("copy", name(refresh)) + at(refresh) + change + row("read", name(use)) + at(use) +
          row("fix", "call refresh on the replica between the write and the read"));
}

void print_leaks(std::ostream& log, std::span<const block* const> leaked) {
  constexpr std::size_t most = 10;
  for (const block* lost : leaked.first(std::min(leaked.size(), most))) {
    log << "sharded: leak: a simulated group ended with memory that was never freed"
        << memory_rows("all", region::of(*lost)) << '\n';
  }
  if (leaked.size() > most) {
    log << concat("sharded: and ", leaked.size() - most, " more leaks\n");
  }
}

}  // namespace sharded::detail::simulated::report
