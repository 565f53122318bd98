#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace model {

/// The bugs in a program of streams, by brute force: every call is a node of a graph, order is
/// reachability, and every access is compared run by run with every earlier one.
class stream_program {
 public:
  using name = const void*;  ///< Of a stream or an event. Null is the host.
  using findings = std::set<std::string>;

  struct range {
    std::uintptr_t begin;
    std::uintptr_t end;

    [[nodiscard]] bool holds(std::uintptr_t byte) const { return begin <= byte && byte < end; }
    friend bool operator==(const range&, const range&) = default;
  };

  struct access {
    bool reads;
    bool writes;
    bool may_be_on_host;
    std::vector<range> runs;  ///< Ascending, and none is empty.
  };

  /// A new stream or event, perhaps with the name of a dead one.
  void create(name made) { latest_.erase(made); }
  void record(name event, name stream) { latest_[event] = add_node(stream); }
  /// Makes a stream, or the host, follow an event or a stream.
  void wait(name waiter, name awaited) { add_node(waiter, awaited); }

  /// A poll that finds an event finished orders nothing, until the host waits for all of those.
  void poll(name event) { wait(this, event); }
  void wait_for_polled() { wait(nullptr, this); }

  [[nodiscard]] bool has_retired_range() const { return !retired_.empty(); }

  void allocate(name stream, range bytes) {
    blocks_.push_back({bytes, add_node(stream), stream == nullptr});
    blocks_.back().written.assign(bytes.end - bytes.begin, '-');
  }

  /// A free that only races still takes effect. With no stream it is an unmap.
  findings free(name stream, std::uintptr_t pointer) {
    if (stream == nullptr && retired_.erase(pointer) != 0) {
      return {};
    }
    return end_block(stream, pointer, stream == nullptr);
  }

  /// Frees a mapping after the events. The one unmap that follows is then no second free.
  findings retire(const std::vector<name>& last_uses, std::uintptr_t pointer) {
    const name after_all = &retired_;
    create(after_all);
    for (const name event : last_uses) {
      wait(after_all, event);
    }
    const findings found = end_block(after_all, pointer, true);
    if (!found.contains("double free") && !found.contains("invalid free")) {
      retired_.insert(pointer);
    }
    return found;
  }

  findings adopt(range bytes) {
    const access whole{.reads = false, .writes = true, .may_be_on_host = true, .runs = {bytes}};
    const findings found = misplaced(whole);
    if (found.empty()) {
      mark_written(whole);
      adopted_.push_back(bytes);
    }
    return found;
  }

  void end_adoption(range bytes) { adopted_.erase(std::ranges::find(adopted_, bytes)); }

  /// A task or a copy. One with findings does not take effect.
  findings run(name stream, const std::vector<access>& accesses) {
    const node now = add_node(stream);
    const node_set before = ancestors(now);
    findings found;
    for (const access& each : accesses) {
      const findings placement = misplaced(each);
      found.merge(placement.empty() ? misused(each, before) : findings(placement));
    }
    if (found.empty()) {
      for (const access& each : accesses) {
        past_.emplace_back(now, each);
        mark_written(each);
      }
    }
    return found;
  }

 private:
  using node = std::size_t;
  using node_set = std::vector<char>;  ///< Not zero at each member.

  struct block {
    range bytes;
    node allocated;
    bool mapped;
    bool freed = false;
    std::string written{};  ///< A character a byte: 'w', or '-' if nothing wrote it.
  };

  findings end_block(name stream, std::uintptr_t pointer, bool mapped) {
    block* const owner = block_at(pointer);
    if (owner != nullptr && owner->freed) {
      return {"double free"};
    }
    if (owner == nullptr || owner->bytes.begin != pointer || owner->mapped != mapped) {
      return {"invalid free"};
    }
    const node_set before = ancestors(add_node(stream));
    findings found;
    if (before[owner->allocated] == 0) {
      found.insert("use before allocation");
    }
    for (const auto& [by, earlier] : past_) {
      if (by > owner->allocated && before[by] == 0 && overlap(earlier.runs, {owner->bytes})) {
        found.insert("free during use");
      }
    }
    owner->freed = true;
    return found;
  }

  node add_node(name stream, name awaited = nullptr) {
    std::vector<node> parents;
    for (const name source : {name{nullptr}, stream, awaited}) {
      if (latest_.contains(source)) {
        parents.push_back(latest_.at(source));
      }
    }
    parents_.push_back(parents);
    return latest_[stream] = parents_.size() - 1;
  }

  /// A node's parents come before it, so one sweep backward finds them all.
  [[nodiscard]] node_set ancestors(node of) const {
    node_set seen(parents_.size());
    for (node next = of + 1; next-- > 0;) {
      if (next == of || seen[next] != 0) {
        for (const node parent : parents_[next]) {
          seen[parent] = 1;
        }
      }
    }
    return seen;
  }

  static bool overlap(const std::vector<range>& a, const std::vector<range>& b) {
    return std::ranges::any_of(a, [&b](range x) {
      return std::ranges::any_of(b, [x](range y) { return x.begin < y.end && y.begin < x.end; });
    });
  }

  block* block_at(std::uintptr_t byte) {
    block* latest = nullptr;
    for (block& each : blocks_) {
      latest = each.bytes.holds(byte) ? &each : latest;
    }
    return latest;
  }

  findings misplaced(const access& use) {
    const std::uintptr_t first = use.runs.front().begin;
    const std::uintptr_t last = use.runs.back().end - 1;
    if (const block* owner = block_at(first)) {
      if (owner->freed) {
        return {"use after free"};
      }
      return owner->bytes.holds(last) ? findings{} : findings{"out of bounds"};
    }
    const auto has_some = [=](range each) { return each.begin <= last && first < each.end; };
    const auto has_all = [=](range each) { return each.holds(first) && each.holds(last); };
    if (use.may_be_on_host || std::ranges::any_of(adopted_, has_all)) {
      return {};
    }
    const bool partly_known = std::ranges::any_of(adopted_, has_some) ||
                              std::ranges::any_of(blocks_, has_some, &block::bytes);
    return {partly_known ? "out of bounds" : "unknown memory"};
  }

  findings misused(const access& use, const node_set& before) {
    findings found;
    for (const auto& [by, earlier] : past_) {
      if (before[by] != 0 || !overlap(earlier.runs, use.runs)) {
        continue;
      }
      if (earlier.writes) {
        found.insert(use.reads ? "read after write" : "write after write");
      } else if (use.writes) {
        found.insert("write after read");
      }
    }
    if (const block* owner = block_at(use.runs.front().begin)) {
      if (before[owner->allocated] == 0) {
        found.insert("use before allocation");
      }
      if (use.reads && !all_written(use, *owner)) {
        found.insert("uninitialized read");
      }
    }
    return found;
  }

  static bool all_written(const access& use, const block& owner) {
    return std::ranges::all_of(use.runs, [&owner](range run) {
      return std::string_view(owner.written)
                 .substr(run.begin - owner.bytes.begin, run.end - run.begin)
                 .find('-') == std::string_view::npos;
    });
  }

  void mark_written(const access& use) {
    block* const owner = block_at(use.runs.front().begin);
    if (owner == nullptr || !use.writes) {
      return;
    }
    for (const range run : use.runs) {
      const std::size_t length = run.end - run.begin;
      owner->written.replace(run.begin - owner->bytes.begin, length, length, 'w');
    }
  }

  std::vector<std::vector<node>> parents_;
  std::map<name, node> latest_;
  std::vector<block> blocks_;
  std::vector<range> adopted_;
  std::set<std::uintptr_t> retired_;
  std::vector<std::pair<node, access>> past_;
};

}  // namespace model
