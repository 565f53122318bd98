#include <sharded/array/transfer.hpp>
#include <sharded/mpi/distributed_vector.hpp>
#include <sharded/mpi/transfers.hpp>
#include <sharded/places/eager_scope.hpp>

namespace sharded::detail {

raw_vector::raw_vector(raw_vector&& other) noexcept
    : local_(std::exchange(other.local_, {})), owners_(std::exchange(other.owners_, {})) {}

raw_vector& raw_vector::operator=(raw_vector&& other) noexcept {
  local_ = std::exchange(other.local_, {});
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
  const partition& split = owners(from.label);
  const eager_scope scope(local_.group(from.label), from.label);
  const process_set& processes = split.processes();
  const std::size_t source = processes.agreed_root(root, from.label);
  const std::size_t width = local_.type().size;
  std::vector<std::byte> own;
  processes.together([&] {
    if (processes.rank() == source && whole.size() != split.total() * width) {
      refuse(from.label, "the vector has ", split.total(), " elements and the root's host range ",
             whole.size() / width, "; they must be equal");
    }
    own.resize(local_.size() * width);
  });
  transfers post(processes, from.label);
  post.receive(source, std::span(own));
  for (std::size_t rank = 0; rank < processes.size() && processes.rank() == source; ++rank) {
    post.send(rank, whole.subspan(split.first(rank) * width, split.size(rank) * width));
  }
  post.wait();
  processes.together([&] { copy_from_host(local_, own, blocking::yes, from); });
}

void raw_vector::gather_to_host(const std::function<std::span<std::byte>()>& make_room, int root,
                                const origin& from) const {
  const partition& split = owners(from.label);
  const eager_scope scope(local_.group(from.label), from.label);
  const process_set& processes = split.processes();
  const std::size_t target = processes.agreed_root(root, from.label);
  const std::size_t width = local_.type().size;
  std::vector<std::byte> own;
  std::span<std::byte> whole;
  processes.together([&] {
    own.resize(local_.size() * width);
    copy_to_host(local_, own, blocking::yes, from);
    whole = processes.rank() == target ? make_room() : whole;
  });
  transfers post(processes, from.label);
  for (std::size_t rank = 0; rank < processes.size() && processes.rank() == target; ++rank) {
    post.receive(rank, whole.subspan(split.first(rank) * width, split.size(rank) * width));
  }
  post.send(target, std::span(own));
  post.wait();
}

}  // namespace sharded::detail
