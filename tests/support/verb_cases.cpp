#include "tests/support/verb_cases.hpp"

#include "tests/support/data.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace sharded::test {
namespace {

std::size_t draw_count(std::mt19937_64& random) {
  return random() % 4 == 0 ? 0 : 1 + (random() % (random() % 8 == 0 ? 700 : 9));
}

bool has_lists(verb kind) {
  return kind == verb::all_gather_v || kind == verb::gather_v || kind == verb::all_to_all_v;
}

bool is_all_to_all(verb kind) {
  return kind == verb::all_to_all || kind == verb::all_to_all_v;
}

/// Sets where the parts start, and returns a buffer that holds them with room to spare.
std::vector<float> lay_out(verb kind, const std::vector<std::size_t>& counts,
                           std::vector<std::size_t>& displs, std::mt19937_64& random) {
  std::vector<std::size_t> order(counts.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  if (has_lists(kind)) {
    std::ranges::shuffle(order, random);
  }
  displs.resize(counts.size());
  std::size_t end = 0;
  for (const std::size_t rank : order) {
    displs[rank] = end + (has_lists(kind) ? random() % 3 : 0);
    end = displs[rank] + counts[rank];
  }
  return random_values<float>(end + 2, random());
}

void draw_send_side(verb_case& call, std::mt19937_64& random) {
  std::vector<std::size_t>& counts =
      call.send_counts.emplace_back(call.in_place.size(), call.count);
  std::vector<std::size_t>& displs = call.send_displs.emplace_back(counts.size(), 0);
  if (call.kind == verb::all_to_all_v) {
    std::ranges::generate(counts, [&] { return draw_count(random); });
  } else if (has_lists(call.kind)) {
    std::ranges::fill(counts, draw_count(random));
  }
  call.sent.push_back(is_all_to_all(call.kind) ? lay_out(call.kind, counts, displs, random)
                                               : random_values<float>(counts[0], random()));
}

/// What a rank receives: one part, or a part from each rank.
model::per_rank<float> arrivals(const verb_case& call, std::size_t rank) {
  switch (call.kind) {
    case verb::message:
      return {call.sent[call.sender]};
    case verb::broadcast:
      return {call.sent[call.root]};
    case verb::all_reduce:
    case verb::reduce:
      return {model::fold_ranks(call.sent, std::plus<>())};
    default:
      return model::parts_for(rank, call.sent, call.send_counts, call.send_displs);
  }
}

void draw_receive_side(verb_case& call, std::size_t rank, std::mt19937_64& random) {
  const model::per_rank<float> parts = arrivals(call, rank);
  std::vector<std::size_t>& counts = call.recv_counts.emplace_back();
  for (const std::vector<float>& part : parts) {
    counts.push_back(part.size());
  }
  std::vector<std::size_t>& displs = call.recv_displs.emplace_back();
  std::vector<float> buffer = lay_out(call.kind, counts, displs, random);
  if (call.kind != verb::message && !is_all_to_all(call.kind) && random() % 3 == 0) {
    call.in_place[rank] = displs[parts.size() == 1 ? 0 : rank];
    buffer = model::gather<float>({call.sent[rank]}, {*call.in_place[rank]}, buffer);
  }
  const bool root_only = call.kind == verb::message || call.kind == verb::reduce ||
                         call.kind == verb::gather || call.kind == verb::gather_v;
  call.before.push_back(buffer);
  call.after.push_back(root_only && rank != call.root ? buffer
                                                      : model::gather(parts, displs, buffer));
}

}  // namespace

verb_case draw_verb_case(verb kind, std::size_t ranks, std::mt19937_64& random) {
  verb_case call{.kind = kind,
                 .count = draw_count(random),
                 .root = random() % ranks,
                 .sender = random() % ranks};
  call.in_place.resize(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    draw_send_side(call, random);
  }
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    draw_receive_side(call, rank, random);
  }
  return call;
}

}  // namespace sharded::test
