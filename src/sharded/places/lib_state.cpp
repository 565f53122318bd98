#include <sharded/core/fail.hpp>
#include <sharded/places/lib_state.hpp>
#include <sharded/places/quietly.hpp>

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace sharded::detail {

struct lib_state_cache::table {
  struct entry {
    void* value = nullptr;
    std::thread::id builder{};  ///< Of no thread unless the factory is running.
  };

  std::mutex mutex;
  std::condition_variable built;
  std::map<key, entry> entries;
  std::vector<std::shared_ptr<void>> values;  ///< Oldest first.
};

lib_state_cache::lib_state_cache() : table_(std::make_unique<table>()) {}

lib_state_cache::~lib_state_cache() {
  // A value may use those that its factory asked for, and they were finished before it.
  while (!table_->values.empty()) {
    table_->values.pop_back();
  }
}

bool lib_state_cache::empty() const {
  const std::scoped_lock lock(table_->mutex);
  return table_->values.empty();
}

void* lib_state_cache::find_or_make(const key& name,
                                    const std::function<std::shared_ptr<void>()>& make) {
  std::unique_lock lock(table_->mutex);
  table::entry& entry = table_->entries[name];
  if (entry.builder == std::this_thread::get_id()) {
    refuse("lib_state", "the factory for slot ", name.slot,
           " asked for the very state that it is building; ask only for other state");
  }
  table_->built.wait(lock, [&entry] { return entry.builder == std::thread::id(); });
  if (entry.value != nullptr) {
    return entry.value;
  }

  entry.builder = std::this_thread::get_id();
  lock.unlock();
  std::shared_ptr<void> value;
  const std::exception_ptr failure = quietly([&] { value = make(); });
  lock.lock();
  entry.builder = std::thread::id();
  table_->built.notify_all();
  if (failure) {
    std::rethrow_exception(failure);
  }
  table_->values.push_back(value);
  entry.value = value.get();
  return entry.value;
}

}  // namespace sharded::detail
