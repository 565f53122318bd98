#include "cuda/pending_frees.hpp"

#include <bit>
#include <vector>

namespace sharded::detail::gpu {

void pending_frees::note(const gpu_stream& on) {
  constexpr std::size_t few = 16;
  const std::scoped_lock lock(mutex_);
  const std::pair key(on.primary(), on.get());
  auto found = last_.find(key);
  if (found == last_.end()) {
    if (last_.size() >= few && std::has_single_bit(last_.size())) {
      std::erase_if(last_, [](const auto& entry) {
        const bool finished = entry.second->finished();
        if (finished) {
          entry.second->synchronize();  // The pool need not take notice of a query.
        }
        return finished;
      });
    }
    found = last_.emplace(key, std::make_shared<gpu_event>(on.primary(), event_timing::off)).first;
  }
  check(cudaEventRecord(found->second->get(), on.get()), "free", "cudaEventRecord");
}

void pending_frees::await() {
  std::vector<std::shared_ptr<gpu_event>> frees;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [stream, last] : last_) {
      frees.push_back(last);
    }
  }
  for (const std::shared_ptr<gpu_event>& last : frees) {
    last->synchronize();
  }
}

}  // namespace sharded::detail::gpu
