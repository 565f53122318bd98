#pragma once

#include <sharded/places/place_group.hpp>

#include <cstddef>
#include <source_location>

namespace sharded {

/// Stream-ordered memory from one place's own pool. Copies are equal, and keep the pool alive.
///
/// With `<sharded/cuda.hpp>` it is a device-accessible resource of libcu++. It has both sets of
/// names that libcu++ has used, before and since CCCL 3.1.
class place_memory_resource {
  using site = std::source_location;

 public:
  static constexpr std::size_t default_alignment = 256;

  place_memory_resource(const place_group& group, std::size_t place);

  [[nodiscard]] std::size_t place() const noexcept { return home_.place(); }

  /// Memory for later work on `on`, a stream of this place or a CUDA stream of its device. Does not
  /// block. The alignment is a power of two. Zero bytes give a null pointer. Under capture the
  /// graph owns the memory, and each launch allocates it at the same address.
  [[nodiscard]] void* allocate(const any_stream& on, std::size_t bytes,
                               std::size_t alignment = default_alignment,
                               site where = site::current()) const;
  /// Frees after the work now on `on`. Does not block. `place_group::check` throws any failure,
  /// such as a size or a place other than the allocation's; that memory is still freed. Under
  /// capture the graph's own memory is freed by each launch, and any other when the capture has
  /// ended.
  void deallocate(const any_stream& on, void* memory, std::size_t bytes,
                  std::size_t alignment = default_alignment,
                  site where = site::current()) const noexcept;

  /// Memory for any stream. Blocks.
  [[nodiscard]] void* allocate_sync(std::size_t bytes, std::size_t alignment = default_alignment,
                                    site where = site::current()) const;
  /// Frees memory whose uses the host has already waited for.
  void deallocate_sync(void* memory, std::size_t bytes, std::size_t alignment = default_alignment,
                       site where = site::current()) const noexcept {
    deallocate(home_, memory, bytes, alignment, where);
  }

  /// The same four, as libcu++ named them before CCCL 3.1.
  [[nodiscard]] void* allocate_async(std::size_t bytes, std::size_t alignment, const any_stream& on,
                                     site where = site::current()) const {
    return allocate(on, bytes, alignment, where);
  }
  void deallocate_async(void* memory, std::size_t bytes, std::size_t alignment,
                        const any_stream& on, site where = site::current()) const noexcept {
    deallocate(on, memory, bytes, alignment, where);
  }
  [[nodiscard]] void* allocate(std::size_t bytes, std::size_t alignment,
                               site where = site::current()) const {
    return allocate_sync(bytes, alignment, where);
  }
  void deallocate(void* memory, std::size_t bytes, std::size_t alignment,
                  site where = site::current()) const noexcept {
    deallocate_sync(memory, bytes, alignment, where);
  }

  friend bool operator==(const place_memory_resource&, const place_memory_resource&) = default;

 private:
  stream home_;
};

}  // namespace sharded
