#include <sharded/algorithm/count.hpp>
#include <sharded/detail/core/checks.hpp>

#include "algorithm/histogram_kernels.hpp"
#include "algorithm/partial_results.hpp"
#include "core/element_types.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

// Each piece counts into partials in its own place, and the parts of the result then add them up.
namespace sharded::detail {
namespace {

/// Gives the kernels internal linkage.
template <class Bins>
struct precompiled_bins : Bins {
  using Bins::Bins;
};

/// The partials' addresses travel in the kernel's arguments, so one task takes only so many.
struct add_histograms {
  static constexpr std::size_t capacity = 16;

  std::size_t* counts;
  access_mode mode;
  std::size_t sources;
  std::array<const std::size_t*, capacity> partials;

  SHARDED_FN void operator()(std::size_t bin) const {
    std::size_t total = mode == access_mode::update ? counts[bin] : 0;
    for (std::size_t k = 0; k < capacity; ++k) {
      total += k < sources ? partials[k][bin] : 0;
    }
    counts[bin] = total;
  }
};

void enqueue_additions(const result_call& call, std::span<const region> partials,
                       access_mode mode) {
  batch work(internals::state(*call.group), call.from);
  std::size_t offset = 0;
  for (const region& counts : call.results) {
    add_histograms body{counts.as<std::size_t>(), mode, partials.size(), {}};
    step& task = work.add(counts.owner->home()).uses(counts, mode);
    for (std::size_t k = 0; k < partials.size(); ++k) {
      const region part = partials[k].part(offset, counts.bytes);
      body.partials[k] = part.as<std::size_t>();
      task.reads(part);
    }
    task.runs(make_index_entries(counts.bytes / sizeof(std::size_t), body));
    offset += counts.bytes;
  }
  work.run(blocking::no);
}

/// The call's result is the sum of the partials.
void enqueue_total(const result_call& call, std::span<const region> partials) {
  for (std::size_t done = 0; done == 0 || done < partials.size();
       done += add_histograms::capacity) {
    const std::size_t next =
        std::min(partials.size() - done, std::size_t{add_histograms::capacity});
    enqueue_additions(call, partials.subspan(done, next),
                      done == 0 ? access_mode::write : access_mode::update);
  }
}

using histogram_maker = std::function<task_entries(const piece&, const region& partials)>;

void enqueue_histogram(const result_call& call, const raw_array& samples, std::size_t bins,
                       const histogram_maker& make_kernel) {
  const std::array<raw_operand, 1> operands{{{.array = &samples}}};
  const std::size_t bytes = bins * sizeof(std::size_t);
  const auto count = [&](std::span<const piece> pieces, scratch& memory, const result_call& into) {
    batch work(internals::state(*call.group), call.from);
    std::vector<region> partials;
    for (const piece& range : pieces) {
      partials.push_back(memory.take(range.on.place(), bytes));
      range.add_to(work, operands, make_kernel(range, partials.back())).writes(partials.back());
    }
    work.run(blocking::no);
    enqueue_total(into, partials);
  };
  if (!samples.owners()) {
    const std::vector<piece> pieces = pieces_of(call, operands);
    scratch memory(*call.group, call.from, pieces, call.results);
    count(pieces, memory, call);
    return;
  }
  const auto fill = [&](std::span<const piece> pieces, scratch& memory, const region& slot) {
    count(pieces, memory, {call.group, call.from, {slot}});
  };
  const auto add_up = [&](const region& table, const result_call& into) {
    std::vector<region> slots;
    for (std::size_t offset = 0; offset < table.bytes; offset += bytes) {
      slots.push_back(table.part(offset, bytes));
    }
    enqueue_total(into, slots);
  };
  const auto merge = [&](const region& table, leaf_range /*leaves*/, const region& slot) {
    add_up(table, {call.group, call.from, {slot}});
  };
  const auto join = [&](const region& table) { add_up(table, call); };
  reduce_over_processes(call, operands,
                        {[bytes](std::size_t, std::size_t) { return bytes; }, fill, merge, join});
}

/// The least double that is not below the bound, and so parts the samples where the bound does.
double double_from(long double bound) noexcept {
  const auto nearest = static_cast<double>(bound);
  return static_cast<long double>(nearest) < bound
             ? std::nextafter(nearest, std::numeric_limits<double>::infinity())
             : nearest;
}

template <class Bound>
void check_range(std::string_view call, Bound lower, Bound upper) {
  if (!std::isfinite(lower) || !std::isfinite(upper) || lower >= upper) {
    refuse(call, "the range is [", lower, ", ", upper,
           "); give finite bounds, the lower one less than the upper");
  }
}

void check_bins(std::string_view call, std::size_t bins) {
  if (bins == 0) {
    refuse(call, "there are 0 bins; ask for at least one");
  }
  if (bins > max_histogram_bins) {
    fail(error_code::too_large, call, bins, " bins are more than the limit of ", max_histogram_bins,
         "; count the range in several parts");
  }
}

template <number T, class Bins, class Bound>
void count_between(const result_call& call, const raw_array& samples, Bound lower, Bound upper,
                   std::size_t bins) {
  check_range(call.from.label, lower, upper);
  if constexpr (std::same_as<Bins, fraction_bins>) {
    if (!Bins::can_hold(lower, upper)) {
      refuse(call.from.label, "the bounds ", lower, " and ", upper, " together need more than ",
             Bins::bits, " bits to bin integers exactly; round the bounds to whole numbers");
    }
  }
  const precompiled_bins<Bins> bin_of(lower, upper, bins);
  enqueue_histogram(call, samples, bins, [&](const piece& range, const region& partials) {
    return make_entries(histogram_kernel<T, precompiled_bins<Bins>>{
        range.parts[0].as<T>(), range.size, bin_of, partials.as<std::size_t>(), bins});
  });
}

template <number T>
void count_samples(const result_call& call, const even_histogram<T>& job, std::size_t bins) {
  const auto& [samples, lower, upper] = job;
  if constexpr (real_number<T>) {
    count_between<T, real_bins>(call, *samples, double_from(lower.given()),
                                double_from(upper.given()), bins);
  } else if (lower.is_exact() && upper.is_exact()) {
    count_between<T, integer_bins>(call, *samples, lower.value(), upper.value(), bins);
  } else {
    count_between<T, fraction_bins>(call, *samples, lower.given(), upper.given(), bins);
  }
}

}  // namespace

template <number T>
std::vector<std::size_t> even_histogram<T>::fetch(located<place_group> group,
                                                  std::size_t bins) const {
  constexpr std::string_view label = "histogram_even";
  check_bins(label, bins);
  std::vector<std::size_t> counts(bins);
  host_result result(group, label, bins * sizeof(std::size_t));
  count_samples(result.call(), *this, bins);
  result.fetch(std::as_writable_bytes(std::span(counts)));
  return counts;
}

template <number T>
void even_histogram<T>::into(located<place_group> group, const raw_array& counts) const {
  const result_call call = into_arrays(group, "histogram_even_into", {&counts});
  check_bins(call.from.label, counts.size());
  count_samples(call, *this, counts.size());
}

SHARDED_INSTANTIATE_CLASS(FIXED_WIDTH, even_histogram);

}  // namespace sharded::detail
