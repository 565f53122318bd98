// The formats and the archives that the command opens.

#include "tests/cli/shell.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/packing.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace sharded::test::files {
namespace {

/// [1 0 2; 0 3 0], as `a.mtx` is.
constexpr const char* matrix_text =
    "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 1\n1 3 2\n2 2 3\n";
constexpr const char* array_banner = "%%MatrixMarket matrix array real general\n";

std::string column(const std::string& size_and_values) {
  return array_banner + size_and_values;
}

/// Checks that the file holds that matrix, by its product with (1, 10, 100).
void check_matrix(const shell& sh, const std::string& bytes, const std::string& how = "m") {
  sh.put("m", bytes);
  sh.put("x", "1\n10\n100\n");
  static_cast<void>(sh.output("cat m | sharded spmv " + how + " --x x --out y"));
  CHECK(sh.get("y") == column("2 1\n201\n30\n"));
}

void check_refused(const shell& sh, const std::string& bytes,
                   std::initializer_list<std::string_view> words) {
  sh.put("m", bytes);
  sh.check_fails(2, "sharded spmv m", words);
}

/// The solutions for these right-hand sides of the 3 x 3 identity.
std::string solutions(const shell& sh, const std::string& bytes) {
  sh.put("i", "%%MatrixMarket matrix coordinate pattern general\n3 3 3\n1 1\n2 2\n3 3\n");
  sh.put("b", bytes);
  static_cast<void>(sh.output("sharded solve i --rhs b --out y"));
  return sh.get("y");
}

std::string integers(const std::vector<std::int32_t>& values) {
  return npy("<i4", std::to_string(values.size()) + ",", values);
}

std::string reals(const std::vector<double>& values, const std::string& shape = "") {
  return npy("<f8", shape.empty() ? std::to_string(values.size()) + "," : shape, values);
}

std::string npz(const std::string& format, archive_members arrays,
                const std::vector<std::int32_t>& shape = {2, 3}) {
  arrays.emplace_back("format.npy", npy("|S3", "", std::vector(format.begin(), format.end())));
  arrays.emplace_back("shape.npy", integers(shape));
  return packed("zip", "", arrays);
}

std::string compressed_rows(const std::string& format, const std::vector<std::int32_t>& offsets,
                            const std::vector<std::int32_t>& indices, const std::string& data) {
  return npz(
      format,
      {{"indptr.npy", integers(offsets)}, {"indices.npy", integers(indices)}, {"data.npy", data}});
}

TEST_CASE("compression and archives change nothing", "[CLI-70]") {
  const shell sh;
  for (const char* filter : {"gzip", "bzip2", "xz", "zstd"}) {
    CAPTURE(filter);
    check_matrix(sh, compressed(filter, matrix_text));
    check_matrix(sh, packed("pax", filter, {{"data.txt", matrix_text}}), "-");
    check_matrix(sh, packed("zip", "", {{"a.mtx.z", compressed(filter, matrix_text)}}));
  }
  check_matrix(sh, compressed("gzip", "%%Matrix") + compressed("gzip", matrix_text + 8));
  check_matrix(sh, packed("zip", "",
                          {{"d/", ""},
                           {"d/notes.txt", "1 2"},
                           {"d/README.mtx.txt", "no"},
                           {"__MACOSX/d/._a.mtx", "no"},
                           {"d/a.mtx", matrix_text}}));
  CHECK(sh.entries() == 6);  // a.mtx, m, x, y and the two streams: nothing was unpacked.
  CHECK(solutions(sh, packed("zip", "", {{"b.csv", "1,2,4"}})) == column("3 1\n1\n2\n4\n"));
}

TEST_CASE("a SuiteSparse download gives its matrix and its right-hand side", "[CLI-71]") {
  const shell sh;
  const std::string download = packed(
      "pax", "gzip",
      {{"s/s_coord.mtx", "no"}, {"s/s_b.mtx", column("3 1\n1\n2\n4\n")}, {"s/s.mtx", matrix_text}});
  check_matrix(sh, download);
  CHECK(solutions(sh, download) == column("3 1\n1\n2\n4\n"));
  sh.check_fails(2, "sharded solve i --x0 b", {"3 files may be the vector", "s/s_b.mtx"});
  check_refused(sh, packed("zip", "", {{"a.mtx", matrix_text}, {"b\n.mtx", matrix_text}}),
                {"2 files may be the matrix", R"("a.mtx", "b\n.mtx")", "unzip -p"});
  sh.put("b", packed("pax", "", {{"i/i.mtx", sh.get("i")}}));
  sh.check_fails(2, "sharded solve i --rhs b", {"no NAME_b.mtx"});
  for (const std::string& matrix_alone :
       {sh.get("b"), packed("pax", "gzip", {{"i.mtx", sh.get("i")}}), sh.get("i")}) {
    sh.put("b", matrix_alone);
    sh.check_fails(2, "sharded solve b --rhs ./b", {"no NAME_b.mtx"});
  }
  check_refused(sh, packed("pax", "", {{"d/", ""}}), {"no file of data"});
  check_refused(sh, packed("pax", "", {{"d/a.mtx", "1.5\n"}}), {"m: d/a.mtx, line 1"});
  check_refused(sh, packed("zip", "", {{"[Content_Types].xml", "<"}}), {"save it as CSV"});
}

TEST_CASE("a damaged archive is refused, wherever the damage is", "[CLI-72]") {
  const shell sh;
  const archive_members members{{"s/s.mtx", matrix_text}, {"s/more", std::string(200000, 'x')}};
  for (const char* filter : {"gzip", "bzip2", "xz", "zstd"}) {
    CAPTURE(filter);
    const std::string whole = packed("pax", filter, members);
    check_refused(sh, whole.substr(0, whole.size() - 3), {"truncated"});
  }
  for (std::string bytes : {compressed("gzip", matrix_text), packed("pax", "gzip", members)}) {
    bytes[bytes.size() - 6] ^= 1;  // In the checksum.
    check_refused(sh, bytes, {"gzip data is damaged"});
  }
  std::string zip = packed("zip", "", {{"s/s.mtx", matrix_text}});
  zip.at(zip.find("PK\x07\x08") + 4) ^= 1;
  check_refused(sh, zip, {"damaged", "CRC"});
  check_refused(sh, packed("pax", "", members).substr(0, 520), {"truncated"});
}

TEST_CASE("what expands past the limit is refused", "[CLI-73]") {
  const shell sh;
  const std::string mebibyte = compressed(
      "zstd", std::string(1U << 19U, ' ') + "\n%" + std::string((1U << 19U) - 3, ' ') + "\n");
  const auto padded = [&](std::string bytes, int mebibytes) {
    while (mebibytes-- > 0) {
      bytes += mebibyte;
    }
    return bytes;
  };
  // Entries that are declared and never come earn no room.
  const std::string start = "%%MatrixMarket matrix coordinate real general\n9 9 10000000\n";
  check_refused(sh, padded(compressed("zstd", start), 200), {"expands to more than"});
  check_refused(sh, packed("pax", "", {{"a.mtx.zst", padded("", 200)}}), {"expands to more than"});
  check_refused(sh, reals({}, "1000000000, 1000000000"), {"too large"});
}

TEST_CASE("NumPy's arrays are read in any type and order", "[CLI-74]") {
  const shell sh;
  check_matrix(sh, reals({1, 0, 2, 0, 3, 0}, "2, 3"));
  check_matrix(sh, npy<float>(">f4", "2L, 3L", {1, 0, 0, 3, 2, 0}, "True"));
  check_matrix(sh, packed("zip", "", {{"A.npy", npy<char>("|u1", "2, 3", {1, 0, 2, 0, 3, 0})}}));
  CHECK(solutions(sh, npy<std::int16_t>(">i2", "3,", {-1, 2, 4})) == column("3 1\n-1\n2\n4\n"));
  CHECK(
      solutions(sh, compressed("xz", npy<std::uint16_t>("<f2", "1, 3", {0x3C00, 0xB800, 0x200}))) ==
      column("3 1\n1\n-0.5\n3.0517578125e-05\n"));
  const std::string both = column("3 2\n1\n2\n4\n8\n16\n32\n");
  CHECK(solutions(sh, reals({1, 8, 2, 16, 4, 32}, "3, 2")) == both);
  CHECK(solutions(sh, reals({1, 2, 4, 8, 16, 32}, "2, 3")) == both);
}

TEST_CASE("an array that is not of real numbers, or not whole, is refused", "[CLI-74]") {
  const shell sh;
  check_refused(sh, npy<char>("|O", "", {'.'}), {"pickled", "never loaded"});
  check_refused(sh, npy<double>("<c16", "1,", {1, 0}), {"complex"});
  check_refused(sh, npy<char>("<U1", "1,", {'1', 0, 0, 0}), {"holds text"});
  check_refused(sh, npy<double>("<M8[s]", "1,", {1}), {"<M8[s]", "astype"});
  check_refused(sh, npy<std::int64_t>("<i8", "1,", {(1LL << 53) + 1}), {"9007199254740993"});
  check_refused(sh, reals({1}, "1, 1, 1"), {"3 dimensions"});
  check_refused(sh, reals({1, 2}, "3,"), {"truncated", "2 of its 3"});
  check_refused(sh, reals({1}) + reals({2}), {"more follows"});
  check_refused(sh, reals({1}).substr(0, 30), {"ends in its header"});
  check_refused(sh, reals({1}, "-1,"), {"header is damaged"});
  sh.put("x", reals({1, 2}));
  sh.check_fails(2, "sharded spmv a.mtx --x x", {"holds 2 values", "3 columns"});
}

TEST_CASE("each of SciPy's sparse formats is read", "[CLI-75]") {
  const shell sh;
  check_matrix(sh, compressed_rows("csr", {0, 3, 4}, {2, 0, 2, 1}, reals({0.5, 1, 1.5, 3})));
  check_matrix(sh, compressed_rows("csc", {0, 1, 2, 3}, {0, 1, 0}, integers({1, 3, 2})), "-");
  check_matrix(sh, compressed_rows("bsr", {0, 1}, {0}, reals({1, 0, 2, 0, 3, 0}, "1, 2, 3")));
  check_matrix(sh, npz("coo", {{"row.npy", integers({1, 0, 0})},
                               {"col.npy", integers({1, 2, 0})},
                               {"data.npy", reals({3, 2, 1})}}));
  check_matrix(sh, npz("coo", {{"coords.npy", npy<int>("<i4", "2, 3", {1, 0, 0, 1, 2, 0})},
                               {"data.npy", reals({3, 2, 1})}}));
  check_matrix(sh, npz("dia", {{"offsets.npy", integers({0, 2})},
                               {"data.npy", reals({1, 3, 9, 9, 9, 2}, "2, 3")}}));
  CHECK(solutions(sh, npz("coo", {{"coords.npy", integers({2})}, {"data.npy", reals({4})}}, {3})) ==
        column("3 1\n0\n0\n4\n"));
}

TEST_CASE("a sparse matrix whose arrays disagree is refused", "[CLI-75]") {
  const shell sh;
  const std::string two = reals({1e308, 1e308});
  check_refused(sh, compressed_rows("csr", {0, 1, 2}, {0, 3}, two), {"(1, 3) is outside"});
  check_refused(sh, compressed_rows("csr", {0, 1, 2}, {0, -1}, two), {"(1, -1) is outside"});
  check_refused(sh, compressed_rows("csr", {0, 2, 1}, {0, 1}, two), {"indptr decreases"});
  check_refused(sh, compressed_rows("csr", {0, 1, 3}, {0, 1}, two), {"passes the end"});
  check_refused(sh, compressed_rows("csr", {0, 2}, {0, 1}, two), {"does not match the shape"});
  check_refused(sh, compressed_rows("csr", {0, 1, 1}, {0}, two), {"do not match"});
  check_refused(sh, compressed_rows("csr", {0, 2, 2}, {1, 1}, two), {"(0, 1) add up"});
  check_refused(sh, compressed_rows("lil", {0, 1, 2}, {0, 1}, two), {"\"lil\" is not one of"});
  check_refused(sh, packed("zip", "", {{"indptr.npy", two}, {"data.npy", two}}), {"save_npz"});
}

TEST_CASE("an output named .npy is NumPy's", "[CLI-76]") {
  const shell sh;
  sh.put("x", "1 10 100");
  static_cast<void>(sh.output("sharded spmv a.mtx --x x --columns 2 --out y.npy"));
  const std::string written = sh.get("y.npy");
  const std::string expected = reals({201, 402, 30, 60}, "2, 2");
  REQUIRE(written.size() == 128 + 32);
  CHECK(written.starts_with(std::string("\x93NUMPY\1\0\x76\0", 10)));
  CHECK(has(written, "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 2), }"));
  CHECK(written.substr(128) == expected.substr(expected.size() - 32));
}

}  // namespace
}  // namespace sharded::test::files
