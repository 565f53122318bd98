#include <sharded/array/transfer.hpp>
#include <sharded/mpi/distributed_vector.hpp>
#include <sharded/mpi/transfers.hpp>
#include <sharded/places/eager_scope.hpp>

namespace sharded::detail {
namespace {

/// A collective call that moves a whole vector between the processes and the host of one of them.
struct rooted_call {
  rooted_call(const raw_vector& vector, int named_root, std::string_view call)
      : split(vector.owners(call)),
        scope(vector.local().group(call), call),
        processes(split.processes()),
        root(processes.agreed_root(named_root, call)),
        width(vector.local().type().size) {}

  [[nodiscard]] bool is_root() const noexcept { return processes.rank() == root; }

  /// The bytes of `whole` that a rank owns.
  template <class Byte>
  [[nodiscard]] std::span<Byte> part(std::span<Byte> whole, std::size_t rank) const {
    return whole.subspan(split.first(rank) * width, split.size(rank) * width);
  }

  const partition& split;
  eager_scope scope;
  const process_set& processes;
  std::size_t root;
  std::size_t width;
};

}  // namespace

raw_vector::raw_vector(raw_vector&& other) noexcept
    : local_(std::exchange(other.local_, {})), owners_(std::exchange(other.owners_, {})) {}

raw_vector& raw_vector::operator=(raw_vector&& other) noexcept {
  local_.assign(std::move(other.local_));
  owners_ = std::exchange(other.owners_, {});
  return *this;
}

raw_vector raw_vector::allocate(const place_group& group, const mpi_communicator& comm,
                                const shard_layout& layout, const array_options& options,
                                element_type type, const origin& from) {
  const eager_scope scope(group_access::state(group), from.label);
  const std::shared_ptr<const process_set>& processes = mpi_access::processes(comm);
  raw_array local;
  processes->together([&] {
    local = raw_array::allocate(place_shards(layout, group, options, from.label), type,
                                backing::contiguous, from);
  });
  return {local, partition::gather(processes, local.size(), from.label)};
}

raw_vector raw_vector::allocate_like(element_type type, const origin& from) const {
  const partition& split = owners(from.label);
  return {raw_array::allocate(local_.layout(), type, backing::contiguous, from), split};
}

const partition& raw_vector::owners(std::string_view call) const {
  if (!owners_) {
    refuse(call, "the distributed vector is default-constructed or was moved from; allocate it");
  }
  return *owners_;
}

void raw_vector::scatter_from_host(std::span<const std::byte> whole, int root,
                                   const origin& from) const {
  const rooted_call call(*this, root, from.label);
  std::vector<std::byte> own;
  call.processes.together([&] {
    if (call.is_root() && whole.size() != call.split.total() * call.width) {
      refuse(from.label, "the vector has ", call.split.total(),
             " elements and the root's host range ", whole.size() / call.width,
             "; they must be equal");
    }
    own.resize(local_.size() * call.width);
  });
  transfers post(call.processes, from.label);
  post.receive(call.root, std::span(own));
  for (std::size_t rank = 0; rank < call.processes.size() && call.is_root(); ++rank) {
    post.send(rank, call.part(whole, rank));
  }
  post.wait();
  call.processes.together([&] { copy_from_host(local_, own, blocking::yes, from); });
}

void raw_vector::gather_to_host(const std::function<std::span<std::byte>()>& make_room, int root,
                                const origin& from) const {
  const rooted_call call(*this, root, from.label);
  std::vector<std::byte> own;
  std::span<std::byte> whole;
  call.processes.together([&] {
    own.resize(local_.size() * call.width);
    copy_to_host(local_, own, blocking::yes, from);
    whole = call.is_root() ? make_room() : whole;
  });
  transfers post(call.processes, from.label);
  for (std::size_t rank = 0; rank < call.processes.size() && call.is_root(); ++rank) {
    post.receive(rank, call.part(whole, rank));
  }
  post.send(call.root, std::span(own));
  post.wait();
}

}  // namespace sharded::detail
