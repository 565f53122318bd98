#include "tests/support/recording_backend.hpp"

#include <functional>
#include <stdexcept>
#include <utility>

namespace sharded::test {
namespace {

using namespace detail;
using oracle = model::stream_program;

oracle::range range_of(const void* first, std::size_t bytes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(first);
  return {begin, begin + bytes};
}

void describe(std::vector<oracle::access>& into, const memory_access& access,
              bool may_be_on_host = false) {
  oracle::access told{.reads = access.mode != access_mode::write,
                      .writes = access.mode != access_mode::read,
                      .may_be_on_host = may_be_on_host,
                      .runs = {}};
  const oracle::range first = range_of(access.first, access.bytes);
  for (std::size_t i = 0; i < access.count && access.bytes != 0; ++i) {
    told.runs.push_back({first.begin + i * access.stride, first.end + i * access.stride});
  }
  if (!told.runs.empty()) {
    into.push_back(std::move(told));
  }
}

[[noreturn]] void no_graphs() {
  throw std::logic_error("the oracle of stream programs does not model graphs");
}

class recorded_adoption final : public handle {
 public:
  recorded_adoption(std::unique_ptr<handle> inner, oracle& program, oracle::range bytes)
      : inner_(std::move(inner)), program_(&program), bytes_(bytes) {}
  recorded_adoption(const recorded_adoption&) = delete;
  recorded_adoption& operator=(const recorded_adoption&) = delete;
  ~recorded_adoption() override { program_->end_adoption(bytes_); }

 private:
  std::unique_ptr<handle> inner_;
  oracle* program_;
  oracle::range bytes_;
};

class recording_backend final : public backend, public capture_backend, public checking_backend {
 public:
  recording_backend(std::unique_ptr<backend> inner, recording& into)
      : inner_(std::move(inner)), log_(&into), program_(&into.program) {}

  [[nodiscard]] backend_kind kind() const noexcept override { return inner_->kind(); }
  [[nodiscard]] std::span<const place> places() const noexcept override { return inner_->places(); }
  [[nodiscard]] bool can_run(const task& work) const noexcept override {
    return inner_->can_run(work);
  }
  std::unique_ptr<handle> activate(std::size_t place) override { return inner_->activate(place); }
  std::size_t granularity() override { return inner_->granularity(); }
  void throw_pending() override { inner_->throw_pending(); }
  void end_test() override { inner_->checker()->end_test(); }
  void begin_teardown() noexcept override { inner_->checker()->begin_teardown(); }
  capture_backend& graphs() noexcept override { return *this; }
  checking_backend* checker() noexcept override { return this; }
  void inject(const sim::faults& faults) override { inner_->checker()->inject(faults); }
  [[nodiscard]] sim::call_counts counts() const override { return inner_->checker()->counts(); }
  void write_trace(std::ostream& out) const override { inner_->checker()->write_trace(out); }
  std::unique_ptr<copy_watch> watch(stream_handle& stream) override {
    return inner_->checker()->watch(stream);
  }
  void host_access(std::span<const std::byte> memory, access_mode mode,
                   const origin& from) override {
    inner_->checker()->host_access(memory, mode, from);
  }
  void relocate(std::span<const std::byte> bytes, const std::byte* to) override {
    inner_->checker()->relocate(bytes, to);
  }
  double elapsed(event_handle& start, event_handle& stop) override {
    return inner_->elapsed(start, stop);
  }
  std::unique_ptr<stream_handle> borrow_stream(native_stream stream,
                                               std::optional<std::size_t> place) override {
    return inner_->borrow_stream(stream, place);
  }

  std::unique_ptr<stream_handle> make_blocking_stream(std::size_t place) override {
    return inner_->graphs().make_blocking_stream(place);
  }
  capture_state capture_of(stream_handle& stream) override {
    return inner_->graphs().capture_of(stream);
  }
  bool probe_legacy_stream() override { return inner_->graphs().probe_legacy_stream(); }

  void begin_capture(stream_handle& /*stream*/, capture_mode /*mode*/) override { no_graphs(); }
  void attach(stream_handle& /*stream*/, std::shared_ptr<const void> /*token*/) override {
    no_graphs();
  }
  std::unique_ptr<graph_handle> end_capture(stream_handle& /*stream*/) override { no_graphs(); }
  void launch(stream_handle& /*stream*/, graph_handle& /*graph*/, const origin& /*from*/) override {
    no_graphs();
  }

  void* allocate(stream_handle& stream, std::size_t bytes, std::size_t alignment,
                 const origin& from) override {
    void* const memory =
        noting_failure([&] { return inner_->allocate(stream, bytes, alignment, from); });
    program_->allocate(&stream, range_of(memory, bytes));
    return memory;
  }

  std::unique_ptr<host_block> allocate_on_host(std::size_t bytes, const origin& from) override {
    return inner_->allocate_on_host(bytes, from);
  }

  void* map(std::size_t bytes, std::span<const granule_run> runs, const origin& from) override {
    void* const memory = noting_failure([&] { return inner_->map(bytes, runs, from); });
    program_->allocate(nullptr, range_of(memory, bytes));
    return memory;
  }

  void free(stream_handle& stream, void* memory, const origin& from) noexcept override {
    log_->findings.merge(program_->free(&stream, range_of(memory, 0).begin));
    inner_->free(stream, memory, from);
  }

  void retire(void* memory, event_list last_uses, const origin& from) noexcept override {
    std::vector<oracle::name> events;
    for (const auto& use : last_uses) {
      events.push_back(use.get());
    }
    log_->findings.merge(program_->retire(events, range_of(memory, 0).begin));
    inner_->checker()->retire(memory, last_uses, from);
  }

  void unmap(void* memory, const origin& from) noexcept override {
    log_->findings.merge(program_->free(nullptr, range_of(memory, 0).begin));
    inner_->unmap(memory, from);
  }

  std::unique_ptr<handle> adopt(std::span<const std::byte> memory, const origin& from) override {
    if (memory.empty()) {
      return inner_->checker()->adopt(memory, from);
    }
    const oracle::range bytes = range_of(memory.data(), memory.size());
    log_->findings.merge(program_->adopt(bytes));
    return std::make_unique<recorded_adoption>(inner_->checker()->adopt(memory, from), *program_,
                                               bytes);
  }

  std::unique_ptr<stream_handle> make_stream(std::size_t place, std::string_view name) override {
    std::unique_ptr<stream_handle> made = inner_->make_stream(place, name);
    program_->create(made.get());
    return made;
  }

  std::unique_ptr<event_handle> make_event(stream_handle& stream, event_timing timing) override {
    std::unique_ptr<event_handle> made = inner_->make_event(stream, timing);
    program_->create(made.get());
    return made;
  }

  void record(event_handle& event, stream_handle& stream) override {
    inner_->record(event, stream);
    program_->record(&event, &stream);
  }

  void wait(stream_handle& stream, event_handle& event) override {
    inner_->wait(stream, event);
    if (counts().waits != log_->dropped_wait) {
      program_->wait(&stream, &event);
    }
  }

  void synchronize(stream_handle& stream) override {
    inner_->synchronize(stream);
    program_->wait(nullptr, &stream);
  }

  void synchronize(event_handle& event) override {
    inner_->synchronize(event);
    program_->wait(nullptr, &event);
  }

  bool finished(event_handle& event) override {
    const bool done = inner_->finished(event);
    if (done) {
      program_->poll(&event);
    }
    return done;
  }

  bool settled(event_handle& event) override { return inner_->checker()->settled(event); }

  void synchronize_polled() override {
    inner_->checker()->synchronize_polled();
    program_->wait_for_polled();
  }

  void copy(stream_handle& stream, const copy_request& request, const origin& from) override {
    std::vector<oracle::access> accesses;
    describe(accesses, {access_mode::read, request.from, request.bytes},
             request.kind == copy_kind::host_to_place);
    describe(accesses, {access_mode::write, request.to, request.bytes},
             request.kind == copy_kind::place_to_host);
    log_->findings.merge(program_->run(&stream, accesses));
    if (request.kind != copy_kind::place_to_place) {
      log_->largest_host_copy = std::max(log_->largest_host_copy, request.bytes);
    }
    inner_->copy(stream, request, from);
  }

  void submit(stream_handle& stream, task work) override {
    std::vector<oracle::access> accesses;
    for (const memory_access& access : work.accesses) {
      describe(accesses, access);
    }
    log_->findings.merge(program_->run(&stream, accesses));
    inner_->submit(stream, std::move(work));
  }

 private:
  void* noting_failure(const std::function<void*()>& allocation) {
    try {
      return allocation();
    } catch (...) {
      log_->could_reclaim = program_->has_retired_range();
      throw;
    }
  }

  std::unique_ptr<backend> inner_;
  recording* log_;
  oracle* program_;
};

}  // namespace

std::unique_ptr<detail::backend> record_calls(std::unique_ptr<detail::backend> simulator,
                                              recording& into) {
  return std::make_unique<recording_backend>(std::move(simulator), into);
}

}  // namespace sharded::test
