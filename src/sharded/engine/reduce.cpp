#include <sharded/engine/reduce.hpp>

namespace sharded::detail {

void reduce_ranks(const team& ranks, std::span<const region> inputs,
                  std::span<const region> outputs, const total_kernels& kernels,
                  const total_folder& all_reduce) {
  // An output may lie in any input, since all of those are read first.
  ranks.check_apart(outputs, outputs);
  const std::vector<lease> tables = enqueue_totals(ranks, inputs, kernels);
  std::vector<region> terms;
  terms.reserve(tables.size());
  for (std::size_t i = 0; i < tables.size(); ++i) {
    terms.push_back(all_reduce ? ranks.row(tables[i], ranks.members[i].rank) : tables[i].memory);
  }
  if (all_reduce) {
    all_reduce(terms);
  } else {
    ranks.all_gather(tables);
  }
  batch work(ranks.group(), ranks.site);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const prefix_request request{.totals = terms[i].data,
                                 .count = terms[i].bytes / kernels.total.size,
                                 .next = nullptr,
                                 .out = outputs[i].data,
                                 .copy = nullptr};
    work.add(ranks.members[i].at.on, kernels.prefix(request)).reads(terms[i]).writes(outputs[i]);
  }
  work.run(blocking::no);
}

}  // namespace sharded::detail
