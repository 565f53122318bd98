#include <sharded/algorithm/blocks.hpp>
#include <sharded/detail/algorithm/results.hpp>

#include "algorithm/block_kernels.hpp"
#include "algorithm/partial_results.hpp"
#include "algorithm/temporaries.hpp"
#include "array/buffer.hpp"
#include "comm/distribution.hpp"
#include "core/element_types.hpp"
#include "runtime/capture.hpp"

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace sharded {
namespace detail::blocks {
namespace {

/// The two blocks of a call, as operands whose elements are whole rows.
class block_pair {
 public:
  block_pair(std::span<const block_part> x, std::span<const block_part> y, access_mode y_mode,
             std::string_view call)
      : x_parts_(x.size()) {
    if (x.empty() || y.empty()) {
      refuse(call, x.empty() ? "x" : "y", " holds no vector; give it at least one");
    }
    // Only a row-major array needs a view of its own, and the operands point at those.
    views_.reserve(x.size() + y.size());
    for (const block_part& part : x) {
      add(part, access_mode::read, x_width_, call);
    }
    for (const block_part& part : y) {
      add(part, y_mode, y_width_, call);
    }
    results_ = checked_bytes(call, x_width_, y_width_);
  }
  block_pair(const block_pair&) = delete;
  block_pair& operator=(const block_pair&) = delete;
  ~block_pair() = default;

  [[nodiscard]] std::span<const raw_operand> operands() const noexcept { return operands_; }
  [[nodiscard]] std::size_t x_width() const noexcept { return x_width_; }
  [[nodiscard]] std::size_t y_width() const noexcept { return y_width_; }
  /// One for each vector of x and each of y.
  [[nodiscard]] std::size_t pairs() const noexcept { return results_; }

  void check_pairs(std::size_t count, std::string_view call, std::string_view name) const {
    if (count != pairs()) {
      refuse(call, "there are ", count, ' ', name, ", and ", x_width_, " vectors of x by ",
             y_width_, " of y need ", pairs(), "; give one per pair of vectors");
    }
  }

  /// Any other overlap was refused with the piece.
  void check_apart(const piece& range, std::string_view call) const {
    for (std::size_t out = x_parts_; out < operands_.size(); ++out) {
      for (std::size_t in = 0; in < x_parts_; ++in) {
        if (range.parts[in].data == range.parts[out].data) {
          refuse(call, "an array is in both x and y; give y arrays of its own");
        }
      }
    }
  }

  /// Calls `add_step(x_chunk, y_chunk, first pair, declare)` for all chunks, by ascending x. It
  /// passes the step that uses them to `declare`.
  template <real_number T, class AddStep>
  void for_each_chunk(const piece& range, const AddStep& add_step) const {
    constexpr std::size_t chunk = column_chunk<T>::capacity;
    std::vector<column<T>> columns;
    std::vector<std::size_t> operand_of;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const std::size_t width = operands_[i].array->type().size / sizeof(T);
      for (std::size_t k = 0; k < width; ++k) {
        columns.push_back({range.parts[i].as<T>() + k, width});
        operand_of.push_back(i);
      }
    }
    const std::span<const column<T>> all = columns;
    for (std::size_t a = 0; a < x_width_; a += chunk) {
      for (std::size_t b = 0; b < y_width_; b += chunk) {
        const auto x = column_chunk<T>::of(all.first(x_width_), a);
        const auto y = column_chunk<T>::of(all.subspan(x_width_), b);
        add_step(x, y, (a * y_width_) + b, [&](step& task) {
          declare(task, range, operand_of[a], operand_of[a + x.count - 1]);
          declare(task, range, operand_of[x_width_ + b], operand_of[x_width_ + b + y.count - 1]);
        });
      }
    }
  }

 private:
  void declare(step& task, const piece& range, std::size_t first, std::size_t last) const {
    for (std::size_t i = first; i <= last; ++i) {
      task.uses(range.parts[i], operands_[i].mode);
    }
  }

  void add(const block_part& part, access_mode mode, std::size_t& width, std::string_view call) {
    const raw_array& rows =
        part.width == 1 ? *part.array : views_.emplace_back(part.array->in_rows(part.width, call));
    if (!operands_.empty() && rows.global_size() != operands_.front().array->global_size()) {
      refuse(call, "one vector has ", operands_.front().array->global_size(),
             " elements and another ", rows.global_size(),
             "; they must be equal, and a row-major array needs its width, as in {X, k}");
    }
    operands_.push_back({.array = &rows, .mode = mode});
    width += part.width;
  }

  std::vector<raw_array> views_;
  std::vector<raw_operand> operands_;
  std::size_t x_parts_;
  std::size_t x_width_ = 0;
  std::size_t y_width_ = 0;
  std::size_t results_ = 0;
};

template <real_number T>
class dots_call {
 public:
  dots_call(const result_call& call, const block_pair& vectors) noexcept
      : call_(&call), vectors_(&vectors), dots_(vectors.pairs()) {}

  void enqueue() const {
    const std::span<const raw_operand> operands = vectors_->operands();
    if (!first_array(operands).owners()) {
      const std::vector<piece> pieces = pieces_of(*call_, operands);
      scratch memory(*call_->group, call_->from, pieces, call_->results);
      join_into_results(climb_pieces(pieces, memory));
      return;
    }
    const auto slot_bytes = [&](std::size_t begin, std::size_t end) {
      return leaf_range{begin, end}.subtree_count() * node_bytes();
    };
    const auto merge = [&](const region& table, leaf_range leaves, const region& slot) {
      const join_nodes<T> body{
          {table.as<node>(), table.bytes / node_bytes(), leaves, slot.as<node>()},
          dots_,
          nullptr,
          dots_};
      batch work = new_batch();
      work.add(root_stream(*call_), make_entries(body)).updates(table).writes(slot);
      work.run(blocking::no);
    };
    const auto fill = [&](std::span<const piece> pieces, scratch& memory, const region& slot) {
      if (!pieces.empty()) {
        merge(climb_pieces(pieces, memory),
              {pieces.front().begin, pieces.back().begin + pieces.back().size}, slot);
      }
    };
    reduce_over_processes(*call_, operands, {slot_bytes, fill, merge, [&](const region& all) {
                                               join_into_results(all);
                                             }});
  }

 private:
  using node = subtree_value<T>;

  [[nodiscard]] std::size_t node_bytes() const noexcept { return dots_ * sizeof(node); }
  [[nodiscard]] batch new_batch() const { return {internals::state(*call_->group), call_->from}; }

  /// The subtrees that a piece leaves for the first place to join.
  [[nodiscard]] static subtree_cover last_cover(const piece& range) noexcept {
    return plan_passes(range.begin, range.begin + range.size, tile_level + climb_levels,
                       climb_levels, climb_width)
        .cover;
  }

  /// Returns the table of what is left.
  [[nodiscard]] region climb_pieces(std::span<const piece> pieces, scratch& memory) const {
    std::size_t count = 0;
    for (const piece& range : pieces) {
      count += last_cover(range).size();
    }
    const region table = memory.take(root_stream(*call_).place(), count * node_bytes());
    // A piece's steps follow one another on its stream.
    batch work = new_batch();
    for (std::size_t offset = 0; const piece& range : pieces) {
      const region nodes = table.part(offset, last_cover(range).size() * node_bytes());
      add_steps(work, range, memory, nodes);
      offset += nodes.bytes;
    }
    work.run(blocking::no);
    return table;
  }

  /// The chunks take turns at the piece's tables, so a wide block needs no more than a narrow one.
  void add_steps(batch& work, const piece& range, scratch& memory, const region& nodes) const {
    constexpr std::size_t chunk = column_chunk<T>::capacity;
    const std::size_t most =
        std::min(chunk, vectors_->x_width()) * std::min(chunk, vectors_->y_width());
    std::vector<subtree_cover> covers;
    std::vector<region> tables;
    for (unsigned top = tile_level, last = last_cover(range).top(); top <= last;
         top += climb_levels) {
      const std::size_t count =
          covers.emplace_back(range.begin, range.begin + range.size, top).size();
      tables.push_back(top == last ? nodes
                                   : memory.take(range.on.place(), count * most * sizeof(T)));
    }
    const auto add_chunk = [&](const auto& x, const auto& y, std::size_t at, const auto& declare) {
      declare(work.add(range.on, make_entries(tile_dots<T>{covers[0], x, y, tables[0].as<T>()}))
                  .writes(tables[0]));
      const std::size_t dots = std::size_t{x.count} * y.count;
      for (std::size_t k = 1; k < covers.size(); ++k) {
        const climb<T> body{covers[k - 1],
                            covers[k],
                            dots,
                            tables[k - 1].as<T>(),
                            tables[k].as<T>(),
                            k + 1 == covers.size() ? nodes.as<node>() + at : nullptr,
                            dots_,
                            vectors_->y_width(),
                            y.count};
        work.add(range.on, make_index_entries(covers[k].size() * dots, body))
            .reads(tables[k - 1])
            .writes(tables[k]);
      }
    };
    vectors_->for_each_chunk<T>(range, add_chunk);
  }

  void join_into_results(const region& table) const {
    batch work = new_batch();
    for (std::size_t first = 0; const region& part : call_->results) {
      const std::size_t count = table.bytes / node_bytes();
      const join_nodes<T> body{{table.as<node>() + (count != 0 ? first : 0), count, {}, nullptr},
                               dots_,
                               part.as<T>(),
                               part.bytes / sizeof(T)};
      work.add(root_stream(*call_), make_entries(body)).updates(table).writes(part);
      first += part.bytes / sizeof(T);
    }
    work.run(blocking::no);
  }

  const result_call* call_;
  const block_pair* vectors_;
  std::size_t dots_;
};

template <real_number T>
std::vector<T> fetch_dots(located<place_group> group, const vector_block<const T>& x,
                          const vector_block<const T>& y) {
  constexpr std::string_view call = "block_dots";
  const block_pair vectors(internals::raw(x), internals::raw(y), access_mode::read, call);
  std::vector<T> dots(vectors.pairs());
  host_result result(group, call, dots.size() * sizeof(T));
  dots_call<T>(result.call(), vectors).enqueue();
  result.fetch(std::as_writable_bytes(std::span(dots)));
  return dots;
}

/// Only enqueues.
template <real_number T>
void enqueue_combination(const place_group& group, const block_pair& vectors,
                         std::span<const region> coefficients, coefficient<T> beta,
                         const origin& from) {
  const std::vector<piece> pieces =
      cut_into_pieces(group, vectors.operands(), from.label, call_scope::all_processes);
  std::vector<region> scalars(coefficients.begin(), coefficients.end());
  if (const raw_array* const scalar = internals::raw(beta)) {
    scalar->check_group(internals::state(group), from.label, "beta");
    scalars.push_back(scalar->at(0).memory);
  }
  for (const piece& range : pieces) {
    vectors.check_apart(range, from.label);
  }
  for (const raw_operand& operand : vectors.operands()) {
    if (operand.mode != access_mode::read &&
        overlap(operand.array->regions(0, operand.array->size()), scalars)) {
      refuse(from.label, "the coefficients overlap y; give them an array of their own");
    }
  }
  scratch memory(group, from, pieces, scalars);
  batch work(internals::state(group), from);
  region factors = coefficients.front();
  if (coefficients.size() > 1) {
    const stream& home = factors.owner->home();
    factors = memory.take(home.place(), vectors.pairs() * sizeof(T));
    gather_into(work, home, factors, coefficients);
    work.run(blocking::no);
  }
  for (const piece& range : pieces) {
    vectors.for_each_chunk<T>(
        range, [&](const auto& x, const auto& y, std::size_t at, const auto& declare) {
          // The chunks of x after the first add to what is there.
          const coefficient_view<T> factor =
              at < vectors.y_width() ? internals::state(beta) : coefficient_view<T>{nullptr, 1};
          const combination<T> kernel{range.size,        x,     y, factors.as<T>() + at,
                                      vectors.y_width(), factor};
          declare(work.add(range.on, make_entries(kernel))
                      .reads(factors)
                      .uses(std::span(scalars).subspan(coefficients.size()), access_mode::read));
        });
  }
  work.run(blocking::no);
}

template <real_number T>
void combine(located<place_group> group, const vector_block<const T>& x, const raw_array& factors,
             coefficient<T> beta, const vector_block<T>& y, blocking mode) {
  const origin from{.label = "block_combine", .where = group.where()};
  const eager_scope scope(internals::state(*group), from.label, mode);
  const access_mode y_mode =
      internals::state(beta).is_zero() ? access_mode::write : access_mode::update;
  const block_pair vectors(internals::raw(x), internals::raw(y), y_mode, from.label);
  factors.check_group(internals::state(*group), from.label, "the array of coefficients");
  vectors.check_pairs(factors.size(), from.label, "coefficients");
  enqueue_combination(*group, vectors, factors.regions(0, factors.size()), beta, from);
  if (mode == blocking::yes) {
    for (const block_part& part : internals::raw(y)) {
      const raw_array own = part.array->local();
      sync({&own});
    }
  }
}

}  // namespace
}  // namespace detail::blocks

template <real_number T>
void detail::block_dots_into_array(located<place_group> group, const vector_block<const T>& x,
                                   const vector_block<const T>& y, sharded_array<T>& result) {
  constexpr std::string_view call = "block_dots_into";
  const blocks::block_pair vectors(internals::raw(x), internals::raw(y), access_mode::read, call);
  vectors.check_pairs(result.size(), call, "elements in the result");
  const result_call target = into_arrays(group, call, {&internals::raw(result)});
  blocks::dots_call<T>(target, vectors).enqueue();
}

std::vector<float> block_dots(located<place_group> group, const vector_block<const float>& x,
                              const vector_block<const float>& y) {
  return detail::blocks::fetch_dots<float>(group, x, y);
}

std::vector<double> block_dots(located<place_group> group, const vector_block<const double>& x,
                               const vector_block<const double>& y) {
  return detail::blocks::fetch_dots<double>(group, x, y);
}

template <real_number T>
void block_combine(located<place_group> group, const std::type_identity_t<vector_block<const T>>& x,
                   const sharded_array<T>& coefficients, std::type_identity_t<coefficient<T>> beta,
                   const std::type_identity_t<vector_block<T>>& y, blocking mode) {
  detail::blocks::combine<T>(group, x, detail::internals::raw(coefficients), beta, y, mode);
}

template <real_number T>
void block_combine(located<place_group> group, const std::type_identity_t<vector_block<const T>>& x,
                   const std::vector<T>& coefficients, std::type_identity_t<coefficient<T>> beta,
                   const std::type_identity_t<vector_block<T>>& y) {
  const detail::eager_scope scope(detail::internals::state(*group), "block_combine",
                                  "put the coefficients in an array");
  auto placed = sharded_array<T>::allocate(group, {shard_spec{.size = coefficients.size()}});
  placed.copy_from_host(coefficients, blocking::yes, group.where());
  block_combine<T>(group, x, placed, beta, y);
}

template <class T>
using combine_with_array = void(located<place_group>, const vector_block<const T>&,
                                const sharded_array<T>&, coefficient<T>, const vector_block<T>&,
                                blocking);
template <class T>
using combine_with_host = void(located<place_group>, const vector_block<const T>&,
                               const std::vector<T>&, coefficient<T>, const vector_block<T>&);

SHARDED_INSTANTIATE_OVERLOAD(REAL, block_combine, combine_with_array);
SHARDED_INSTANTIATE_OVERLOAD(REAL, block_combine, combine_with_host);

namespace detail {
SHARDED_INSTANTIATE(REAL, block_dots_into_array);
}  // namespace detail

}  // namespace sharded
