#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/detail/core/internals.hpp>
#include <sharded/detail/runtime/lib_state.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <source_location>
#include <span>
#include <typeindex>
#include <vector>

namespace sharded {

namespace detail {
class csr_state;
template <sparse_value T>
class distributed_rows;
}  // namespace detail

/// The most triplets that `from_triplets` takes.
inline constexpr std::size_t max_triplets = std::numeric_limits<std::uint32_t>::max();

/// How a new `sharded_csr` is laid out over the places.
struct csr_options {
  /// The first row of each shard but the first, never decreasing. If it is empty, the shards get
  /// equal shares of the nonzeros.
  std::vector<std::size_t> boundaries{};
  /// Whether the values and the column indices each lie in one range of addresses.
  sharded::backing backing = sharded::backing::separate;
  /// Which of each place's pooled streams the shards use; see `place_group::stream`.
  std::size_t color = 0;
};

/// A view of one shard: a whole CSR matrix of `rows` by `cols` in its place's memory, fit for any
/// library that takes pointers and a stream. `T` is const in the view of a const matrix.
template <class T>
struct csr_shard {
  using index_type = std::conditional_t<std::is_const_v<T>, const std::int32_t, std::int32_t>;

  const std::int32_t* offsets;  ///< `rows + 1` of them, from zero.
  index_type* colinds;          ///< After editing them, call `drop_plans`.
  T* values;                    ///< They may be edited between products.
  std::size_t rows;
  std::size_t cols;
  std::size_t nnz;
  std::size_t row_offset;  ///< Its first row in the whole matrix.
  std::size_t nnz_offset;  ///< Its first entry in the whole matrix.
  std::size_t place;
  sharded::stream stream;
};

/// The halo exchange of one process in a distributed product. `received` and `sent` count rows of
/// the dense operand.
struct halo_summary {
  std::size_t received = 0;      ///< The distinct columns of its rows that other ranks own.
  std::size_t sent = 0;          ///< Its own columns, once for each rank that needs them.
  std::size_t neighbors = 0;     ///< The ranks that it sends to or receives from.
  std::size_t waiting_rows = 0;  ///< Its rows that need something received.

  friend bool operator==(const halo_summary&, const halo_summary&) = default;
};

/// A CSR matrix split by rows into shards, one in the memory of each place of a group. Entries are
/// never reordered, merged or padded.
///
/// Stream ordering, destruction and use from several threads follow the rules of `sharded_array`. A
/// matrix that was moved from refuses every call.
///
/// A matrix that a `distributed_csr` made is spread over processes. It takes arrays that are spread
/// alike, and refuses the calls that show or move its shards, and `transpose`.
template <sparse_value T>
class sharded_csr {
  using site = std::source_location;

 public:
  using value_type = T;

  /// Validates the matrix and copies it from the host. Blocks. One shard holds at most
  /// `max_sparse_index` rows and as many nonzeros.
  sharded_csr(located<place_group> group, const host_csr<T>& matrix,
              const csr_options& options = {});
  sharded_csr(located<place_group> group, std::size_t rows, std::size_t cols,
              std::span<const std::int64_t> offsets, std::span<const std::int32_t> colinds,
              std::span<const T> values, const csr_options& options = {});
  sharded_csr(located<place_group> group, std::size_t rows, std::size_t cols,
              std::span<const std::int32_t> offsets, std::span<const std::int32_t> colinds,
              std::span<const T> values, const csr_options& options = {});

  /// Validates and copies a matrix that is in memory which the places can reach, after the work now
  /// on `stream`. Only the offsets visit the host. Blocks, so the source may then be reused.
  [[nodiscard]] static sharded_csr from_device(located<place_group> group, std::size_t rows,
                                               std::size_t cols, std::size_t nnz,
                                               const std::int32_t* offsets,
                                               const std::int32_t* colinds, const T* values,
                                               const any_stream& stream,
                                               const csr_options& options = {});
  [[nodiscard]] static sharded_csr from_device(located<place_group> group, std::size_t rows,
                                               std::size_t cols, std::size_t nnz,
                                               const std::int64_t* offsets,
                                               const std::int32_t* colinds, const T* values,
                                               const any_stream& stream,
                                               const csr_options& options = {});

  /// Validates as `from_device` does, and then uses the caller's indices and values in place, in
  /// this split and every later one. On one place it uses 32-bit offsets in place too. All three
  /// arrays must outlive the matrix, its graphs and the work on them, and the offsets must not
  /// change. The matrix is contiguous, whatever `options.backing` says. Blocks.
  [[nodiscard]] static sharded_csr adopt(located<place_group> group, std::size_t rows,
                                         std::size_t cols, std::size_t nnz,
                                         const std::int32_t* offsets, std::int32_t* colinds,
                                         T* values, const any_stream& stream,
                                         const csr_options& options = {});
  [[nodiscard]] static sharded_csr adopt(located<place_group> group, std::size_t rows,
                                         std::size_t cols, std::size_t nnz,
                                         const std::int64_t* offsets, std::int32_t* colinds,
                                         T* values, const any_stream& stream,
                                         const csr_options& options = {});

  /// The matrix with `values[k]` in row `i[k]` and column `j[k]`, which count from zero. The
  /// triplets are on the host or in arrays, in any order. They are sorted on the places, so each
  /// row's columns ascend, and repeats are added in the order given. Zeros are kept. Blocks.
  ///
  /// It takes at most `max_triplets`. For `set_values`, the matrix keeps a value and four more
  /// bytes per triplet, and four bytes per entry.
  [[nodiscard]] static sharded_csr from_triplets(located<place_group> group, std::size_t rows,
                                                 std::size_t cols, std::span<const std::int32_t> i,
                                                 std::span<const std::int32_t> j,
                                                 std::span<const T> values,
                                                 const csr_options& options = {});
  [[nodiscard]] static sharded_csr from_triplets(located<place_group> group, std::size_t rows,
                                                 std::size_t cols,
                                                 const sharded_array<std::int32_t>& i,
                                                 const sharded_array<std::int32_t>& j,
                                                 const sharded_array<T>& values,
                                                 const csr_options& options = {});
  [[nodiscard]] static sharded_csr from_triplets(located<place_group> group, std::size_t rows,
                                                 std::size_t cols, std::span<const std::int64_t> i,
                                                 std::span<const std::int64_t> j,
                                                 std::span<const T> values,
                                                 const csr_options& options = {});
  [[nodiscard]] static sharded_csr from_triplets(located<place_group> group, std::size_t rows,
                                                 std::size_t cols,
                                                 const sharded_array<std::int64_t>& i,
                                                 const sharded_array<std::int64_t>& j,
                                                 const sharded_array<T>& values,
                                                 const csr_options& options = {});

  sharded_csr(sharded_csr&& other) noexcept;
  /// Graphs that recorded the old matrix become stale.
  sharded_csr& operator=(sharded_csr&& other) noexcept;
  /// Blocks only if there is `lib_state`, which running work may be using.
  ~sharded_csr();

  /// The number of rows, over all processes.
  [[nodiscard]] std::size_t rows() const;
  /// The number of columns, over all processes.
  [[nodiscard]] std::size_t cols() const;
  /// The number of stored entries, over all processes.
  [[nodiscard]] std::size_t nnz() const;
  /// The `rows() + 1` offsets of the whole matrix, on the host. For a matrix that was built on the
  /// places, such as a product, the first call fetches them, and blocks.
  [[nodiscard]] std::span<const std::int64_t> host_offsets() const;
  /// The first row of each shard but the first, or of each process if it is spread over several.
  [[nodiscard]] std::vector<std::size_t> boundaries() const;

  /// The first row that this process holds.
  [[nodiscard]] std::size_t row_offset() const;
  /// The number of rows that this process holds.
  [[nodiscard]] std::size_t local_rows() const;
  /// The first element of x that this process holds in y = A x.
  [[nodiscard]] std::size_t column_offset() const;
  /// The number of elements of x that this process holds.
  [[nodiscard]] std::size_t local_cols() const;
  /// The number of stored entries in this process's rows.
  [[nodiscard]] std::size_t local_nnz() const;
  /// What this process exchanges with the others in a product.
  [[nodiscard]] halo_summary halo() const;

  /// A number that no other matrix in the process has, for use as a cache key. It changes when the
  /// matrix is repartitioned or drops its plans, but not when it is moved.
  [[nodiscard]] std::uint64_t revision() const;

  /// The number of shards, which is one per place.
  [[nodiscard]] std::size_t shard_count() const;
  /// A view of one shard, for your own kernels or another library.
  [[nodiscard]] csr_shard<T> shard(std::size_t index);
  [[nodiscard]] csr_shard<const T> shard(std::size_t index) const;

  /// This matrix's one `State` for the shard, such as another library's analysis of it, made by
  /// `factory()` on first use. It lasts until `revision()` changes or the matrix ends, and is then
  /// destroyed once the work that `sync` waits for has finished. A graph from `capture` whose body
  /// asked for it keeps it longer.
  ///
  /// The factory and the destructor run with the shard's place current, as in a `place_scope`. The
  /// factory may use the group and read the matrix. If it throws, the next call tries again. A
  /// capture refuses to run it.
  ///
  /// Thread-safe, but a green context may be current on only one thread at a time, so keep other
  /// threads off such a place while the factory runs. The destructor holds the group's lock, so it
  /// must not wait for a thread that uses the group.
  template <class State, detail::state_factory<State> Factory>
  [[nodiscard]] State& lib_state(std::size_t shard, Factory factory) const {
    return *static_cast<State*>(find_state(shard, typeid(State), detail::maker_of<State>(factory)));
  }

  template <std::default_initializable State>
  [[nodiscard]] State& lib_state(std::size_t shard) const {
    return lib_state<State>(shard, [] { return State(); });
  }

  /// Whether the column indices of each row strictly ascend. It blocks if they have not been
  /// checked since `drop_plans`.
  [[nodiscard]] bool has_canonical_format(site where = site::current()) const;

  /// Whether the matrix has `backing::contiguous`.
  [[nodiscard]] bool is_contiguous() const;
  /// All the values, in CSR order. Throws unless `is_contiguous()`.
  [[nodiscard]] T* contiguous_values();
  [[nodiscard]] const T* contiguous_values() const;
  /// All the column indices, in CSR order. Throws unless `is_contiguous()`.
  [[nodiscard]] std::int32_t* contiguous_colinds();
  [[nodiscard]] const std::int32_t* contiguous_colinds() const;

  /// Allocates an uninitialized array of `n_cols` elements per row, split as the rows are. A
  /// product writes such an output with no copy. Does not block.
  [[nodiscard]] sharded_array<T> make_row_partitioned(std::size_t n_cols = 1,
                                                      backing kind = backing::separate,
                                                      site where = site::current()) const;
  /// Allocates an uninitialized, contiguous array of `n_cols` elements per column. A product reads
  /// such an input with no copy.
  [[nodiscard]] sharded_array<T> make_column_partitioned(std::size_t n_cols = 1,
                                                         site where = site::current()) const;
  /// A vector of zeros that a square matrix reads and writes with no copy. Does not block.
  [[nodiscard]] sharded_array<T> make_vector(site where = site::current()) const;
  /// The split of the rows, for `sharded_array::allocate` and `repartition`.
  [[nodiscard]] std::vector<shard_spec> row_layout(std::size_t n_cols = 1) const;

  /// Replaces this process's values, given in the order that it was built from: one for each entry,
  /// or for each triplet. It sorts and allocates nothing, and plans and graphs stay valid. Blocks.
  void set_values(std::span<const T> values, site where = site::current());
  /// The same from an array in any layout, for a matrix of one process. With `blocking::no` it can
  /// be captured.
  void set_values(const sharded_array<T>& values, blocking mode = blocking::yes,
                  site where = site::current());

  /// Copies the matrix to the host. Blocks.
  [[nodiscard]] host_csr<T> to_host(site where = site::current()) const;

  /// Moves the rows to a new split, as in `csr_options`, keeping the backing and the color. Blocks.
  /// Raw pointers become invalid. Adopted entries stay where they are. A failure changes nothing.
  void repartition(located<place_group> group, const std::vector<std::size_t>& boundaries);
  /// Frees the plans, which are what the engines have precomputed for products. Call it after
  /// editing column indices. It also destroys the `lib_state`, and the `refresh_` calls then refuse
  /// this matrix.
  void drop_plans();

  /// Makes later calls on this matrix wait for the work now on `source`. Does not block.
  void fork_from(const any_stream& source) const;
  /// Makes later work on `target` wait for the earlier calls on this matrix. Does not block.
  void join_into(const any_stream& target) const;
  /// Blocks until the earlier calls on this matrix have finished.
  void sync() const;

  /// From one measurement, computes the split that would give every shard the same time.
  ///
  /// `seconds[i]` is what shard i took when `offsets` was cut at `boundaries`. It is spread evenly
  /// over that shard's nonzeros, or over its rows if it has none. Each new boundary is the row
  /// border nearest to an equal share. If no time was taken, the split stays.
  [[nodiscard]] static std::vector<std::size_t> time_balanced_boundaries(
      std::span<const std::int64_t> offsets, const std::vector<std::size_t>& boundaries,
      const std::vector<double>& seconds);

 protected:
  explicit sharded_csr(std::unique_ptr<detail::distributed_rows<T>> distributed) noexcept;

 private:
  friend struct detail::internals;
  [[nodiscard]] std::unique_ptr<detail::csr_state>& raw() noexcept { return state_; }
  [[nodiscard]] detail::distributed_rows<T>* distributed() const noexcept {
    return distributed_.get();
  }
  explicit sharded_csr(std::unique_ptr<detail::csr_state> state) noexcept;
  /// Refuses a matrix that is spread over processes.
  [[nodiscard]] detail::csr_state& state() const;
  [[nodiscard]] void* find_state(std::size_t shard, std::type_index type,
                                 const detail::state_maker& make) const;

  /// One of them is set.
  std::unique_ptr<detail::csr_state> state_;
  std::unique_ptr<detail::distributed_rows<T>> distributed_;
};

}  // namespace sharded
