#include "sim/clocks.hpp"

#include <sharded/detail/core/checks.hpp>

#include "core/escape.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <functional>
#include <iterator>
#include <ostream>
#include <set>
#include <utility>

namespace sharded::detail::simulated {

namespace {

/// Up to this many entries are cheaper to copy than to share.
constexpr std::size_t short_clock = 16;

std::uint64_t stream_id(const moment& entry) noexcept {
  return entry.stream->id;
}

bool covers(std::span<const moment> entries, const moment& point) noexcept {
  const auto found = std::ranges::lower_bound(entries, stream_id(point), {}, stream_id);
  return found != entries.end() && found->stream == point.stream && found->serial >= point.serial;
}

void show(std::span<const moment> entries) noexcept {
  for (const moment& known : entries) {
    known.stream->host_seen = std::max(known.stream->host_seen, known.serial);
  }
}

void forget_seen(std::vector<moment>& entries) noexcept {
  std::erase_if(entries, std::mem_fn(&moment::seen_by_host));
}

}  // namespace

bool vector_clock::follows(const moment& earlier) const noexcept {
  const moment& point = earlier.resolved();
  return point.seen_by_host() || covers(own_, point) ||
         (shared_ && covers(shared_->entries, point));
}

bool vector_clock::seen_by_host() const noexcept {
  return (!shared_ || shared_->origin.seen_by_host()) &&
         std::ranges::all_of(own_, &moment::seen_by_host);
}

void vector_clock::advance(const moment& latest) {
  const auto found = std::ranges::lower_bound(own_, stream_id(latest), {}, stream_id);
  if (found != own_.end() && found->stream == latest.stream) {
    found->serial = std::max(found->serial, latest.serial);
    return;
  }
  own_.insert(found, latest);
  if (std::has_single_bit(own_.size())) {
    forget_seen(own_);
  }
}

// A clock that follows the origin of a snapshot has all that the snapshot has.
void vector_clock::join(const vector_clock& other) {
  const auto take_in = [this](std::span<const moment> entries) {
    for (const moment& known : entries) {
      if (!follows(known)) {
        advance(known);
      }
    }
  };
  if (other.shared_ && !follows(other.shared_->origin)) {
    if (!shared_ || other.follows(shared_->origin)) {
      shared_ = other.shared_;
      std::erase_if(own_, [this](const moment& known) { return covers(shared_->entries, known); });
    } else {
      take_in(other.shared_->entries);
    }
  }
  take_in(other.own_);
}

void vector_clock::show_to_host() noexcept {
  if (shared_ && !shared_->origin.seen_by_host()) {
    show(shared_->entries);
  }
  show(own_);
  shared_.reset();
  own_.clear();
}

bool vector_clock::is_long() noexcept {
  if (own_.size() > short_clock) {
    forget_seen(own_);
  }
  return own_.size() > short_clock;
}

void vector_clock::take_snapshot(const moment& now) {
  advance(now);
  snapshot made{.origin = now, .entries = {}};
  if (shared_ && !shared_->origin.seen_by_host()) {
    // Of two entries for one stream this takes the clock's own, which is the later.
    made.entries.reserve(own_.size() + shared_->entries.size());
    std::ranges::set_union(own_, shared_->entries, std::back_inserter(made.entries), {}, stream_id,
                           stream_id);
    forget_seen(made.entries);
  } else {
    made.entries = own_;
  }
  shared_ = std::make_shared<const snapshot>(std::move(made));
  own_.clear();
}

vector_clock vector_clock::shared_part() const {
  vector_clock part;
  part.shared_ = shared_;
  return part;
}

void polled_steps::add(const vector_clock& finished) {
  if (const auto& shared = finished.shared_;
      shared && std::exchange(last_snapshot_, shared->origin.serial) != shared->origin.serial) {
    add(shared->entries);
  }
  add(finished.own_);
}

void polled_steps::add(std::span<const moment> finished) {
  for (const moment& known : finished) {
    std::uint64_t& latest = latest_[known.stream];
    latest = std::max(latest, known.serial);
  }
  if (latest_.size() > 2 * size_after_forgetting_) {
    std::erase_if(latest_, [](const auto& entry) { return entry.first.expired(); });
    size_after_forgetting_ = latest_.size();
  }
}

void polled_steps::show_to_host() noexcept {
  for (const auto& [stream, serial] : latest_) {
    if (const std::shared_ptr<stream_info> alive = stream.lock()) {
      alive->host_seen = std::max(alive->host_seen, serial);
    }
  }
  latest_.clear();
  size_after_forgetting_ = 0;
}

namespace {

// Keeps every sum of durations finite, whatever the costs and speeds are.
constexpr double longest_duration = 1e100;

double cost(const sim::cost_model& costs, const workload& load) {
  const auto times = [](std::size_t count, double price) {
    return static_cast<double>(count) * price;
  };
  return costs.per_task + times(load.bytes, costs.per_byte) + times(load.rows, costs.per_row) +
         times(load.nonzeros, costs.per_nonzero) +
         times(load.scattered_gathers, costs.per_scattered_gather);
}

// The rounded sum, and exactly what the rounding lost.
instant exact_sum(double a, double b) noexcept {
  const double sum = a + b;
  const double from_b = sum - a;
  return {.seconds = sum, .remainder = (a - (sum - from_b)) + (b - from_b)};
}

}  // namespace

instant instant::after(double duration) const noexcept {
  const instant sum = exact_sum(seconds, duration);
  return exact_sum(sum.seconds, sum.remainder + remainder);
}

timeline::timeline(const sim::options& options)
    : costs_(options.costs),
      tracing_(options.trace),
      speeds_(options.speeds),
      busy_until_(options.devices * options.domains) {
  speeds_.resize(busy_until_.size(), 1.0);
}

instant timeline::run(const step_ptr& what, const workload& load, instant ready) {
  const std::size_t place = what->stream->place;
  const instant start = std::max({ready, host_, busy_until_[place]});
  const double duration = std::min(cost(costs_, load) / speeds_[place], longest_duration);
  if (tracing_ == sim::tracing::on) {
    trace_.push_back({what, start.seconds, duration});
  }
  return busy_until_[place] = start.after(duration);
}

void timeline::host_waits_until(instant time) noexcept {
  host_ = std::max(host_, time);
}

const std::vector<timed_step>& timeline::trace() const {
  if (tracing_ == sim::tracing::off) {
    refuse("sim::write_trace", "tracing is off; set sim::options::trace to sim::tracing::on");
  }
  return trace_;
}

namespace {

std::string microseconds(double seconds) {
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), seconds * 1e6).ptr};
}

std::string track_of(const stream_info& stream) {
  return concat(R"("pid":)", stream.place, R"(,"tid":)", stream.id);
}

std::string name_event(std::string_view what, const stream_info& stream, std::string_view name) {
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
    const stream_info& stream = *timed.what->stream;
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
