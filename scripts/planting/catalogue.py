"""The faults. Each compiles, leaves the usual case working, and changes something a user can see.

`old` must occur exactly once in its file. When a change to the code breaks that, give the fault
its new spelling. `suspects` only saves time: every suite runs before a fault is said to survive.
"""

from __future__ import annotations

from .fault import Fault

CORE = "src/sharded/core/"
SIM = "backends/sim/"
PLACES = "src/sharded/places/"
ARRAY = "src/sharded/array/"
COMM = "src/sharded/comm/"
ALGORITHM = "src/sharded/algorithm/"
SPARSE = "src/sharded/sparse/"
SOLVE = "src/sharded/solve/"
IO = "src/sharded/io/"
MPI = "src/sharded/mpi/"

FAULTS = (
    Fault(
        "column-one-past-the-last-is-accepted",
        CORE + "csr_checks.cpp",
        "std::cmp_greater_equal(col, cols)",
        "std::cmp_greater(col, cols)",
        suspects="property/csr",
    ),
    Fault(
        "time-of-an-empty-shard-counts",
        CORE + "split.cpp",
        "starts[shard] == starts[shard + 1] ? 0 : static_cast<weight>(seconds[shard])",
        "static_cast<weight>(seconds[shard])",
        suspects="host/splits",
    ),
    Fault(
        "place-cannot-be-filled-exactly",
        SIM + "heap.cpp",
        "bytes > capacities_[place] - used_[place]",
        "bytes >= capacities_[place] - used_[place]",
        suspects="sim/machine",
    ),
    Fault(
        "update-of-unwritten-memory-passes",
        SIM + "checker.cpp",
        "if (mode != access_mode::write) {",
        "if (mode == access_mode::read) {",
        suspects="sim/hazards",
    ),
    Fault(
        "access-hides-the-tail-of-an-earlier-one",
        SIM + "history.cpp",
        "cut_at(runs.end());",
        "",
        suspects="sim/hazards sim/random_programs",
    ),
    Fault(
        "merge-invalidates-only-one-capture",
        SIM + "captures.cpp",
        "event.of->status = capture_status::invalidated;",
        "",
        suspects="property/capture_seam",
    ),
    Fault(
        "write-forgets-the-oldest-of-many-readers",
        PLACES + "history.cpp",
        "if (!read.by->has_finished(read.tick)) {",
        "if (!read.by->has_finished(read.tick) && kept.size() < slack) {",
        suspects="sim/ordering",
    ),
    Fault(
        "wait-is-not-passed-on",
        PLACES + "lane.cpp",
        "++ticks_;  // Whoever",
        "// Whoever",
        suspects="property/capture_graphs",
    ),
    Fault(
        "new-color-misses-earlier-forks",
        PLACES + "group_state.cpp",
        "made->owe(first, first->tick());",
        "",
        suspects="sim/ordering property/streams",
    ),
    Fault(
        "full-place-does-not-wait-for-retired-memory",
        PLACES + "allocator.cpp",
        "    drain();\n",
        "",
        suspects="sim/faults_arrays",
    ),
    Fault(
        "graph-that-reads-then-writes-counts-as-a-reader",
        PLACES + "recording.cpp",
        "found->second.use.mode = mode;",
        "",
        suspects="property/capture_graphs property/capture_programs",
    ),
    Fault(
        "stream-follows-only-the-last-launch",
        PLACES + "graph_state.cpp",
        "member->pass_on_debt(*on);",
        "",
        suspects="property/capture_graphs sim/graphs",
    ),
    Fault(
        "failed-blocking-call-does-not-wait",
        PLACES + "batch.cpp",
        "if (mode == blocking::yes) {",
        "if (mode == blocking::yes && !failure) {",
        suspects="sim/ordering",
    ),
    Fault(
        "free-does-not-wait-for-readers",
        ARRAY + "storage.cpp",
        "order(*lanes[i], access_mode::write)",
        "order(*lanes[i], access_mode::read)",
        suspects="sim/container_frees property/arrays",
    ),
    Fault(
        "half-made-array-leaks",
        ARRAY + "storage.cpp",
        "else if (!adopted_) {",
        "else if (!adopted_ && (regions_.back().data != nullptr ||"
        " std::uncaught_exceptions() == 0)) {",
        suspects="sim/faults_arrays",
    ),
    Fault(
        "join-does-not-wait-for-readers",
        ARRAY + "fork_join.cpp",
        "order(*order.on(into), access_mode::write)",
        "order(*order.on(into), access_mode::read)",
        suspects="sim/ordering property/streams",
    ),
    Fault(
        "repartition-leaves-graphs-valid",
        ARRAY + "raw_array.cpp",
        "invalidate_layout(call);",
        "identity_->reshape(call);",
        suspects="property/capture_graphs",
    ),
    Fault(
        "ranks-fold-in-reverse",
        COMM + "round.cpp",
        "for (const region& term : terms) {",
        "for (const region& term : std::vector(terms.rbegin(), terms.rend())) {",
        suspects="property/communicator_folds",
    ),
    Fault(
        "owners-do-not-wait-for-a-failed-collective",
        COMM + "round.cpp",
        "for (auto& [waiter, earlier] : links) {",
        "links.resize(failure ? 0 : links.size());\nfor (auto& [waiter, earlier] : links) {",
        suspects="sim/ranks",
    ),
    Fault(
        "short-buffer-hides-a-clash-with-a-long-one",
        COMM + "clashes.cpp",
        "std::less<>()(end(used), end(use))",
        "end(use) != nullptr",
        suspects="property/communicator_refusals",
    ),
    Fault(
        "difference-does-not-declare-its-neighbour",
        ALGORITHM + "adjacent_difference.cpp",
        ".reads(previous)",
        "",
        suspects="sim/sequences property/sequences_precompiled",
    ),
    Fault(
        "copy-if-leaves-graphs-of-its-output-valid",
        ALGORITHM + "selection.cpp",
        "out.invalidate_layout(from.label);\n  out.assign(std::move(result));",
        "out = std::move(result);",
        suspects="property/capture_graphs",
    ),
    Fault(
        "offsets-are-rebased-one-short",
        SPARSE + "csr_state.cpp",
        "offset - own.front()",
        "offset - own.front() + (own.front() != 0 && offset != own.back())",
        suspects="property/csr",
    ),
    Fault(
        "new-split-trusts-unchecked-columns",
        SPARSE + "csr_state.cpp",
        "result->doubt_columns();",
        "",
        suspects="property/rows",
    ),
    Fault(
        "operand-may-be-one-too-long",
        SPARSE + "bound_operand.cpp",
        "length <= most",
        "length <= most + (layout_.stride > 1)",
        suspects="property/spmm",
    ),
    Fault(
        "product-does-not-declare-its-scalars",
        SPARSE + "product.cpp",
        ".uses(scalars_, access_mode::read)",
        "",
        suspects="sim/sparse_operands property/spmv",
    ),
    Fault(
        "transpose-does-not-declare-the-values-it-reads",
        SPARSE + "transpose.cpp",
        ".uses(memory, access_mode::read)",
        "",
        suspects="property/rows",
    ),
    Fault(
        "solver-keeps-the-method-of-another-matrix",
        SOLVE + "cg.cpp",
        "revision != A.revision()",
        "revision < A.revision()",
        suspects="property/cg_solver",
    ),
    Fault(
        "cg-runs-without-its-last-step-at-the-limit",
        SOLVE + "cg_method.cpp",
        "if (counts) {\n          recurrence_",
        "if (counts && record.reason == stop_reason::converged) {\n          recurrence_",
        suspects="property/cg_bits",
    ),
    Fault(
        "cg-scales-by-the-largest-signed-element",
        SOLVE + "cg_method.cpp",
        "std::max(largest, -least)",
        "std::max(largest, least)",
        suspects="property/cg_endings",
    ),
    Fault(
        "crlf-across-two-blocks-is-two-lines",
        IO + "block_reader.cpp",
        "text.begin += text.end == 0 ? 1 : 0;",
        "",
        suspects="host/reading_blocks",
    ),
    Fault(
        "repeats-are-summed-out-of-order",
        IO + "assemble.cpp",
        "a.rank < b.rank",
        "a.rank > b.rank",
        suspects="host/reading_blocks",
    ),
    Fault(
        "halo-sends-from-the-offset-that-it-receives-at",
        MPI + "halo.cpp",
        "out += next.sent;",
        "out += std::min(next.sent, next.received);",
        suspects="mpi/products",
    ),
    Fault(
        "halo-sends-before-its-gather-has-finished",
        MPI + "halo.cpp",
        "stream_.sync();",
        "",
        suspects="mpi/products",
    ),
)

# ThreadSanitizer must report these.
RACES = (
    Fault(
        "memory-usage-is-read-without-the-lock",
        PLACES + "allocator.cpp",
        "const std::scoped_lock lock(mutex_);\n  return usage_[place];",
        "return usage_[place];",
    ),
    Fault(
        "stream-pool-is-searched-without-the-lock",
        PLACES + "group_state.cpp",
        "const auto held = lock();\n  auto found = pool_.find({place, color});",
        "auto found = pool_.find({place, color});",
    ),
    Fault(
        "groups-share-a-plain-counter",
        SPARSE + "csr_state.cpp",
        "static std::atomic<std::uint64_t> last",
        "static std::uint64_t last",
    ),
    Fault(
        "long-rows-share-their-scratch-without-the-lock",
        IO + "assemble.cpp",
        "const std::scoped_lock turn(long_row_mutex_);",
        "",
    ),
)
