#include <sharded/io/generators.hpp>
#include <sharded/sparse/spmv.hpp>

#include "sparse/native/native_engine.hpp"
#include "spec/model/spmv.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/plans.hpp"
#include "tests/support/settings.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <string>
#include <utility>

// Matrices made to reach every path of the GPU kernels, and the borders between the paths.
namespace sharded::test {
namespace {

constexpr std::size_t cols = 140'000;

/// How the columns of a run of rows lie. A tile's form follows from it.
enum class lie : std::uint8_t {
  shifted,         ///< One unsorted row, moved along by one each time.
  repeated,        ///< Each row three times.
  nearly_shifted,  ///< As `shifted`, with one column astray in every fifth row.
  band,            ///< Both ends of the widest band that 16 bits span, and between them.
  band_too_wide,
  windows,  ///< The most aligned windows that 16 bits span, far apart.
  too_many_windows,
  scattered,
  ascending,  ///< Scattered, and sorted.
  hot,        ///< Half in a few columns, among them some whose low 16 bits are equal.
};
constexpr std::size_t lie_count = 10;

struct run {
  lie columns;
  std::size_t rows;
  std::size_t shortest;
  std::size_t longest;
};

class matrix_builder {
 public:
  explicit matrix_builder(std::uint64_t seed) : random_(seed) {}

  void add(const run& rows) {
    std::vector<std::size_t> row;
    for (std::size_t i = 0; i < rows.rows; ++i) {
      const bool shifts = rows.columns == lie::shifted || rows.columns == lie::nearly_shifted;
      const bool repeats = rows.columns == lie::repeated && i % 3 != 0;
      if (i == 0 || (!shifts && !repeats)) {
        row.resize(rows.shortest + below(rows.longest - rows.shortest + 1));
        std::ranges::generate(row, [&] { return column(rows.columns); });
      }
      if (rows.columns == lie::ascending) {
        std::ranges::sort(row);
      }
      for (const std::size_t column : row) {
        colinds_.push_back(static_cast<std::int32_t>((column + (shifts ? i : 0)) % cols));
      }
      if (rows.columns == lie::nearly_shifted && i % 5 == 0 && !row.empty()) {
        colinds_.back() = static_cast<std::int32_t>(below(cols));
      }
      offsets_.push_back(static_cast<std::int64_t>(colinds_.size()));
    }
  }

  template <class T>
  [[nodiscard]] host_csr<T> finish() {
    return {offsets_.size() - 1, cols, offsets_, colinds_,
            random_values<T>(colinds_.size(), random_())};
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::size_t in_band(std::size_t width) {
    return cols - 1 - (below(8) == 0 ? below(2) * (width - 1) : below(width));
  }

  std::size_t column(lie kind) {
    switch (kind) {
      case lie::band:
        return in_band(65'536);
      case lie::band_too_wide:
        return in_band(65'537);
      case lie::windows:
        return below(32) * 4096 + below(2048);
      case lie::too_many_windows:
        return below(33) * 4096 + below(2048);
      case lie::hot:
        return below(2) == 0 ? below(cols) : (below(2) * 65'536) + (below(1000) * 61);
      default:
        return below(cols);
    }
  }

  std::mt19937_64 random_;
  std::vector<std::int64_t> offsets_{0};
  std::vector<std::int32_t> colinds_;
};

constexpr auto border_lengths = std::to_array<std::size_t>(
    {0,   1,   2,   3,    4,    5,    7,    8,    9,    12,   16,     27,
     31,  32,  33,  40,   57,   64,   65,   81,   255,  256,  257,    300,
     513, 767, 768, 1023, 1024, 1025, 1057, 1281, 2048, 2049, 32'768, 32'769});

/// Enough rows of this length to fill a few tiles.
std::size_t rows_for_tiles(std::size_t length) {
  return 1 + 3000 / std::max<std::size_t>(length, 2);
}

/// Every border length in every lie, after rows of mixed lengths.
void add_every_path(matrix_builder& builder, std::size_t longest) {
  for (std::size_t kind = 0; kind < lie_count; ++kind) {
    builder.add({static_cast<lie>(kind), 100, 0, 70});
    builder.add({static_cast<lie>(kind), 20, 0, 400});
    for (const std::size_t length : border_lengths) {
      if (length <= longest) {
        builder.add({static_cast<lie>(kind), rows_for_tiles(length), length, length});
      }
    }
  }
}

template <class T>
bool matches_model(const place_group& group, const host_csr<T>& host, const csr_options& options,
                   const std::vector<T>& x, T beta, sparse_engine engine = native_engine()) {
  const sharded_csr<T> matrix(group, host, options);
  const sharded_array<T> on_x = upload(group, x, backing::contiguous);
  sharded_array<T> on_y = matrix.make_row_partitioned(1, options.backing);
  std::vector<T> y = random_values<T>(host.rows, 5);
  const T alpha = beta == 0 ? T{1} : T{-3} / 7;
  const std::vector<T> expected = model::spmv(host, x, y, alpha, beta);
  if (beta == 0) {
    std::ranges::fill(y, std::numeric_limits<T>::quiet_NaN());
  }
  // Twice, because a plan's scratch outlives a product.
  std::array<std::vector<T>, 2> results{y, y};
  for (std::vector<T>& result : results) {
    on_y.copy_from_host(y);
    spmv(group, matrix, on_x, on_y, alpha, beta, engine);
    on_y.copy_to_host(result);
  }
  return same_bits(results[0], expected) && same_bits(results[1], expected);
}

template <class T>
void check_drawn_runs() {
  const std::vector<T> x = random_values<T>(cols, 1);
  const auto property = [&](const place_group& group) {
    matrix_builder builder(draw_seed());
    for (std::size_t runs = draw(1, 6); runs != 0; --runs) {
      const std::size_t kind = draw(0, lie_count - 1);
      const std::size_t longest = border_lengths.at(draw(0, border_lengths.size() - 1));
      const run rows{static_cast<lie>(kind), draw(1, rows_for_tiles(longest)),
                     draw(0, 1) == 0 ? longest : draw(0, longest), longest};
      note(std::to_string(rows.rows) + " rows of " + std::to_string(rows.shortest) + " to " +
           std::to_string(longest) + " in lie " + std::to_string(kind));
      builder.add(rows);
    }
    const host_csr<T> host = builder.finish<T>();
    // With contiguous backing, a shard starts at whichever element its cut falls on.
    const csr_options options{.boundaries = draw_cuts(host.rows, group.size()),
                              .backing = draw(0, 1) == 0 ? backing::separate : backing::contiguous};
    PROPERTY_ASSERT(matches_model(group, host, options, x, static_cast<T>(draw(0, 2)) / 3));
  };
  check_on_groups(property, 40);
}

template <class T>
host_csr<T> every_path_and(const run& most) {
  matrix_builder builder(2);
  builder.add({lie::band, 1, 3, 3});
  add_every_path(builder, 1025);
  builder.add(most);
  return builder.finish<T>();
}

/// Nearly all the rows go to one place of eight, which has more tiles than its SMs hold at once.
csr_options one_large_shard(std::size_t rows) {
  std::vector<std::size_t> boundaries(7, rows);
  boundaries.front() = 1;
  return {.boundaries = boundaries, .backing = backing::contiguous};
}

template <class T>
void check_large_shard(const run& most) {
  const host_csr<T> host = every_path_and<T>(most);
  with_group(8, [&](const place_group& group) {
    CHECK(matches_model(group, host, one_large_shard(host.rows), random_values<T>(cols, 3),
                        T{1} / 3));
  });
}

/// Plans for ever smaller caches, each of which takes one more pass over x.
template <class T>
void check_passes() {
  with_group(8, [](const place_group& group) {
    const std::size_t rows = 30'000 + (600 * group.place(1).sm_count);
    const host_csr<T> host = every_path_and<T>({lie::ascending, rows, 0, 32});
    const csr_options options = one_large_shard(host.rows);
    const std::vector<T> x = random_values<T>(cols, 3);
    std::size_t moved = overhead_bytes(group, sharded_csr(group, host, options));
    for (const std::size_t passes : {2U, 3U, 4U}) {
      CAPTURE(passes);
      const detail::native::native_kernels kernels(((cols + 100) * sizeof(T) * 3) / (2 * passes));
      const auto engine = detail::internals::make<sparse_engine>(kernels);
      CHECK(matches_model(group, host, options, x, T{1} / 3, engine));
      const std::size_t with_one_less =
          std::exchange(moved, overhead_bytes(group, sharded_csr(group, host, options), engine));
      // A pass reads a row's columns and values, 16 on average, and writes and reads its sum.
      const std::size_t a_pass =
          rows * ((16 * (sizeof(std::int32_t) + sizeof(T))) + (2 * sizeof(T)));
      CHECK((moved > with_one_less + (a_pass * 98 / 100)) == on_gpu());
    }
  });
}

}  // namespace

TEST_CASE("every border length in every lie of columns has the model's bits", "[BITS-1][BITS-3]") {
  matrix_builder builder(1);
  add_every_path(builder, border_lengths.back());
  with_group(2, [&](const place_group& group) {
    CHECK(matches_model(group, builder.finish<double>(), {}, random_values<double>(cols, 1), 0.0));
    CHECK(matches_model(group, builder.finish<float>(), {}, random_values<float>(cols, 1), 0.0f));
  });
}

TEST_CASE("drawn runs of rows, cut anywhere, have the model's bits", "[BITS-1][BITS-3]") {
  check_drawn_runs<double>();
  check_drawn_runs<float>();
}

TEST_CASE("large shards have the model's bits", "[BITS-4]") {
  check_large_shard<double>({lie::band, 20'000, 0, 60});
  check_large_shard<double>({lie::scattered, 20'000, 0, 80});
  check_large_shard<float>({lie::windows, 20'000, 0, 60});
  check_large_shard<float>({lie::scattered, 20'000, 0, 80});
}

TEST_CASE("a shard with hot columns has the model's bits", "[BITS-8]") {
  check_large_shard<double>({lie::hot, 40'000, 0, 80});
  check_large_shard<float>({lie::hot, 40'000, 0, 80});
}

TEST_CASE("two, three and four passes over x have the model's bits", "[BITS-8]") {
  check_passes<double>();
  check_passes<float>();
}

TEST_CASE("a shard scattered over a large x has the model's bits", "[BITS-8]") {
  // Only a GPU makes passes, and only if x is larger than its cache.
  const std::size_t size = on_gpu() ? 10'000'000 : 160'000;
  host_csr<double> host =
      generate_matrix<double>("gen:two-region:" + std::to_string(size), size / 17, size * 2 / 5);
  // Rows that a pass must leave whole, and an infinity that only one pass may multiply.
  for (std::size_t row = 1; row < host.rows; row += 5000) {
    std::swap(host.colinds[static_cast<std::size_t>(host.offsets[row])],
              host.colinds[static_cast<std::size_t>(host.offsets[row + 1] - 1)]);
  }
  host.values[host.nnz() / 2] = std::numeric_limits<double>::infinity();
  matrix_builder builder(4);
  add_every_path(builder, 1025);
  const host_csr<double> rest = builder.finish<double>();
  for (std::size_t row = 1; row <= rest.rows; ++row, ++host.rows) {
    host.offsets.push_back(std::ssize(host.values) + rest.offsets[row]);
  }
  host.colinds.insert(host.colinds.end(), rest.colinds.begin(), rest.colinds.end());
  host.values.insert(host.values.end(), rest.values.begin(), rest.values.end());
  with_group(2, [&](const place_group& group) {
    CHECK(matches_model(group, host, {.boundaries = std::vector{host.rows - 1}},
                        random_values<double>(size, 3), 1.0 / 3));
  });
}

TEST_CASE("a chain of products has the model's bits", "[BITS-9]") {
  // One place, so that nothing but their stream orders them. The R-MAT graphs have long rows.
  with_group(1, [](const place_group& group) {
    for (const char* name :
         {"gen:poisson5:30", "gen:rmat:12", on_gpu() ? "gen:rmat:17" : "gen:rmat:8"}) {
      CAPTURE(name);
      const host_csr<double> host = generate_matrix<double>(name);
      const sharded_csr matrix(group, host);
      std::vector<double> expected = random_values<double>(host.cols, 6);
      std::array vectors{upload(group, expected), matrix.make_row_partitioned()};
      constexpr std::size_t products = 12;
      for (std::size_t i = 0; i < products; ++i) {
        spmv(group, matrix, vectors.at(i % 2), vectors.at(1 - (i % 2)));
      }
      for (std::size_t i = 0; i < products; ++i) {
        expected = model::spmv(host, expected);
      }
      CHECK(same_bits(vectors[0].to_host(), expected));
    }
  });
}

TEST_CASE("infinities stay in their rows, and negative zeros sum to zero", "[BITS-5]") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  matrix_builder builder(3);
  add_every_path(builder, 300);
  host_csr<double> host = builder.finish<double>();
  with_group(2, [&](const place_group& group) {
    // All is positive, since the sign and payload of a NaN are not promised.
    std::vector<double> x(cols, 0.3);
    x.front() = x.back() = infinity;
    for (std::size_t k = 0; k < host.nnz(); ++k) {
      host.values[k] = k % 997 == 0 ? infinity : std::abs(host.values[k]);
    }
    CHECK(matches_model(group, host, {}, x, 0.0));

    std::ranges::fill(host.values, -0.0);
    std::ranges::fill(x, 1.0);
    CHECK(same_bits(model::spmv(host, x), std::vector<double>(host.rows, 0.0)));
    CHECK(matches_model(group, host, {}, x, 0.0));
  });
}

}  // namespace sharded::test
