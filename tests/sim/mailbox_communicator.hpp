#pragma once

#include <sharded/comm/communicator.hpp>
#include <sharded/detail/runtime/batch.hpp>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

namespace sharded::test {

/// Messages in host memory, in order for each sender and receiver.
class mailbox {
 public:
  void put(std::pair<int, int> route, std::vector<std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    queues_[route].push_back(std::move(bytes));
    arrived_.notify_all();
  }

  std::vector<std::byte> take(std::pair<int, int> route) {
    std::unique_lock lock(mutex_);
    std::deque<std::vector<std::byte>>& queue = queues_[route];
    if (!arrived_.wait_for(lock, std::chrono::seconds(60), [&] { return !queue.empty(); })) {
      throw std::runtime_error("a receive has no send");
    }
    std::vector<std::byte> bytes = std::move(queue.front());
    queue.pop_front();
    return bytes;
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::pair<int, int>, std::deque<std::vector<std::byte>>> queues_;
};

/// The least that is a communicator. Each rank has a thread and a group of its own, as it would
/// have a process.
struct mailbox_communicator {
  using native_handle_type = mailbox*;
  struct group_guard_type {
    std::vector<std::function<void()>> receives;

    void close() const {
      for (const auto& receive : receives) {
        receive();
      }
    }
  };

  [[nodiscard]] mailbox* native_handle() const noexcept { return post; }
  [[nodiscard]] int rank() const { return own; }
  [[nodiscard]] int size() const { return all; }
  [[nodiscard]] place_device logical_device() const { return device; }
  [[nodiscard]] static group_guard_type group_guard() { return {}; }

  void send(group_guard_type& /*guard*/, const void* buffer, std::size_t count, int peer,
            const stream& on) const {
    std::vector<std::byte> bytes(count);
    copy(on, detail::copy_kind::place_to_host, bytes.data(), buffer, count);
    post->put({own, peer}, std::move(bytes));
  }

  void recv(group_guard_type& guard, void* buffer, std::size_t count, int peer,
            const stream& on) const {
    guard.receives.emplace_back([=, this] {
      const std::vector<std::byte> bytes = post->take({peer, own});
      if (bytes.size() != count) {
        throw std::runtime_error("a receive and its send differ in size");
      }
      copy(on, detail::copy_kind::host_to_place, buffer, bytes.data(), count);
    });
  }

  static void copy(const stream& on, detail::copy_kind kind, void* to, const void* from,
                   std::size_t count) {
    detail::batch work(detail::internals::group(on), {.label = "mailbox"});
    work.copy(on, kind, detail::untracked(static_cast<std::byte*>(to), count),
              detail::untracked(static_cast<const std::byte*>(from), count));
    work.run(blocking::yes);
  }

  mailbox* post;
  int own;
  int all;
  place_device device;
};

}  // namespace sharded::test
