#include <sharded/io/assemble.hpp>
#include <sharded/io/fields.hpp>
#include <sharded/io/host_memory.hpp>
#include <sharded/io/matrix_market.hpp>
#include <sharded/io/quote.hpp>
#include <sharded/io/read_plan.hpp>
#include <sharded/io/read_triplets.hpp>

#include <cerrno>
#include <fstream>
#include <system_error>

namespace sharded {
namespace detail {
namespace {

std::ifstream open_input(std::string_view call, const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    fail(error_code::bad_input, call, printable(path.native()),
         " is a directory; name a file inside it");
  }
  std::ifstream in(path, std::ios::binary);
  if (!in) {
    const std::string cause = std::generic_category().message(errno);
    fail(error_code::bad_input, call, "cannot open '", printable(path.native()), "': ", cause);
  }
  return in;
}

template <sparse_value T>
std::vector<T> read_market_vector(line_reader& lines, const market_banner& banner,
                                  const read_options& options) {
  const market_header header = read_size_line(lines, banner);
  const auto [rows, cols] = header.shape;
  if (rows != 1 && cols != 1) {
    lines.reject("a vector has one column or one row, and this matrix is ", rows, " x ", cols);
  }
  const std::size_t size = rows * cols;
  require_memory(lines.where(lines.line()), concat("a vector of ", size, " values"),
                 static_cast<double>(size * (sizeof(T) + 1)));
  const read_plan plan;
  thread_team team(plan.threads, plan.start_thread);
  const triplets<T> entries = read_triplets<T>(lines, header, options, team, plan.block_bytes);
  std::vector<T> vector(size);
  std::vector<bool> given(size);
  entries.for_each([&](const triplet<T>& entry) {
    // Adding the first value to zero would lose the sign of -0.
    const auto at = static_cast<std::size_t>(cols == 1 ? entry.row : entry.col);
    vector[at] = given[at] ? vector[at] + entry.value : entry.value;
    given[at] = true;
  });
  return vector;
}

template <sparse_value T>
std::vector<T> read_number_list(line_reader& lines, const read_options& options) {
  std::vector<T> vector;
  for (bool more = true; more; more = lines.next()) {
    fields line(lines, lines.text());
    // Taking it for a comment would make the size line the first value.
    if (resembles_banner(line.rest())) {
      lines.reject(quote(line.rest()), " is a misplaced or damaged banner; make it the first ",
                   "line, with plain spaces between its words");
    }
    if (line.empty() || line.rest().starts_with('#')) {
      continue;
    }
    if (vector.size() == vector.capacity()) {
      require_memory(lines.where(lines.line()), "a longer vector",
                     static_cast<double>(3 * vector.size() * sizeof(T)));
    }
    vector.push_back(line.real<T>());
    line.finish("one number, as the file has no %%MatrixMarket banner");
    if (options.on_progress && vector.size() % entries_between_reports == 0) {
      options.on_progress(vector.size(), 0);
    }
  }
  return vector;
}

}  // namespace

template <sparse_value T>
host_csr<T> read_matrix(std::istream& in, std::string_view name, const read_options& options,
                        const read_plan& plan) {
  line_reader lines("read_matrix_market", in, name);
  const std::string_view first = first_line(lines);
  const std::optional<market_banner> banner = parse_banner(lines, first);
  if (!banner) {
    lines.reject("expected a banner such as '%%MatrixMarket matrix coordinate real general', ",
                 "found ", quote(first));
  }
  if (banner->object != market_object::matrix) {
    lines.reject("the banner's object is vector, and a matrix is needed here");
  }
  const market_header header = read_size_line(lines, *banner);
  thread_team team(plan.threads, plan.start_thread);
  return assemble(header.shape, read_triplets<T>(lines, header, options, team, plan.block_bytes),
                  team);
}

template host_csr<float> read_matrix(std::istream&, std::string_view, const read_options&,
                                     const read_plan&);
template host_csr<double> read_matrix(std::istream&, std::string_view, const read_options&,
                                      const read_plan&);

}  // namespace detail

template <sparse_value T>
host_csr<T> read_matrix_market(std::istream& in, std::string_view name,
                               const read_options& options) {
  return detail::read_matrix<T>(in, name, options, {});
}

template <sparse_value T>
host_csr<T> read_matrix_market(const std::filesystem::path& path, const read_options& options) {
  std::ifstream in = detail::open_input("read_matrix_market", path);
  return read_matrix_market<T>(in, path.native(), options);
}

template <sparse_value T>
std::vector<T> read_vector(std::istream& in, std::string_view name, const read_options& options) {
  detail::line_reader lines("read_vector", in, name);
  const std::string_view first = detail::first_line(lines);
  const std::optional<detail::market_banner> banner = detail::parse_banner(lines, first);
  return banner ? detail::read_market_vector<T>(lines, *banner, options)
                : detail::read_number_list<T>(lines, options);
}

template <sparse_value T>
std::vector<T> read_vector(const std::filesystem::path& path, const read_options& options) {
  std::ifstream in = detail::open_input("read_vector", path);
  return read_vector<T>(in, path.native(), options);
}

template host_csr<float> read_matrix_market(std::istream&, std::string_view, const read_options&);
template host_csr<double> read_matrix_market(std::istream&, std::string_view, const read_options&);
template host_csr<float> read_matrix_market(const std::filesystem::path&, const read_options&);
template host_csr<double> read_matrix_market(const std::filesystem::path&, const read_options&);
template std::vector<float> read_vector(std::istream&, std::string_view, const read_options&);
template std::vector<double> read_vector(std::istream&, std::string_view, const read_options&);
template std::vector<float> read_vector(const std::filesystem::path&, const read_options&);
template std::vector<double> read_vector(const std::filesystem::path&, const read_options&);

}  // namespace sharded
