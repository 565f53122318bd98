// Vectors and blocks as spreadsheets, NumPy, pandas and R save them, and formats that are not read.

#include <sharded/io/matrix_market.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace sharded::test::tables {
namespace {

using block = std::vector<std::vector<double>>;

block read_block(const std::string& text, std::optional<std::size_t> length = std::nullopt) {
  std::istringstream in(text);
  return read_vectors<double>(in, "b", {.expected_length = length});
}

std::vector<double> read_one(const std::string& text) {
  std::istringstream in(text);
  return read_vector<double>(in, "b");
}

void check_unclear(const std::string& text, std::string_view line, std::string_view cause,
                   std::optional<std::size_t> length = std::nullopt) {
  CAPTURE(text);
  check_throws(error_code::bad_input, {line, cause}, [&] { read_block(text, length); });
}

TEST_CASE("a vector is read however it was saved", "[IO-35][IO-36]") {
  for (const char* text : {
           "0.125 -0.5 1250.25",
           "0.125,-0.5,1250.25\n",
           "0.125, -0.5,\t1250.25,\r\n",
           "0.125;-0.5;1250.25",
           "0.125\t-0.5\t1250.25\t\n\n",
           "[0.125, -0.5, 1250.25]",
           "0,125;-0,5;1250,25",
           "0,125 -0,5 1250,25",
           "\"0,125\"\n\"-0,5\"\n\"1250,25\"",
           R"("0.125","-0.5","1250.25")",
           "0.125,\n-0.5,\n1250.25\n,,\n",
           ",0.125\n,-0.5\n,1250.25",
           "load\n0.125\n-0.5\n1250.25",
           "Load case 1\n-----\n\n\"f, in kN\"\n0.125\n-0.5\n1250.25",
           "sep=;\nKraft\n0,125;\n-0,5;\n1250,25;",
           "\u00DCberlast\n0.125 % first\n-0.5\n1250.25",
           "a,b,c\n0.125,-0.5,1250.25",
           "load,0.125,-0.5,1250.25",
           "name,load\nleft,0.125\nmiddle,-0.5\nright,1250.25",
           ",load\n0,0.125\n1,-0.5\n2,1250.25",
           ",0\n0,0.125\n1,-0.5\n2,1250.25",
           "\t0\n7\t0.125\n3\t-0.5\n5\t1250.25",
           ",0\na,0.125\nb,-0.5\nc,1250.25",
           ",0,1,2\n0,0.125,-0.5,1250.25",
           ",b\n2020-01-01,0.125\n2020-01-02,-0.5\n2020-01-03,1250.25",
           ",0\n08:00:00,0.125\n09:00:00,-0.5\n10:00:00,1250.25",
           "Index,load\n0,0.125\n1,-0.5\n2,1250.25",
           "\"\",\"x\"\n\"1\",0.125\n\"2\",-0.5\n\"3\",1250.25",
           "\"\";\"x\"\n\"1\";0,125\n\"2\";-0,5\n\"3\";1250,25",
           "\"x\"\n\"1\" 0.125\n\"2\" -0.5\n\"3\" 1250.25",
           "x\n1 0.125\n2 -0.5\n3 1250.25",
           "\"1\" 0,125\n\"2\" -0,5\n\"3\" 1250,25",
           "node,load (%),\n102,0.125\n101,-0.5\n205,1250.25",
           ",Unnamed: 0,0\n0,0,0.125\n1,1,-0.5\n2,2,1250.25",
           "load node\n0.125 1\n-0.5 2\n1250.25 3",
           "# node load\n1.0e+00 0.125\n2.0e+00 -0.5\n3.0e+00 1250.25",
           "\"node\" \"b\"\n\"1\" 1 0.125\n\"2\" 2 -0.5\n\"3\" 3 1250.25",
           "\"b\" \"node\"\n\"1\" 0.125 1\n\"2\" -0.5 2\n\"3\" 1250.25 3",
           "node b\n1 1 0.125\n2 2 -0.5\n3 3 1250.25",
           "Node No.,load\n4,0.125\n5,-0.5\n6,1250.25",
           "Unnamed: 0.1,node_id,load\n0,1,0.125\n1,2,-0.5\n2,3,1250.25",
           "node,1,2,3\nload,0.125,-0.5,1250.25",
           "# index load\n0 0.125\n1 -0.5\n2 1250.25",
           "%%MatrixMarket vector coordinate float general\n3\n3 1250.25\n1 .125\n2 -.5",
       }) {
    CAPTURE(text);
    CHECK(read_block(text) == block{{0.125, -0.5, 1250.25}});
    CHECK(read_block(text, 3) == block{{0.125, -0.5, 1250.25}});
    CHECK(read_one(text) == std::vector{0.125, -0.5, 1250.25});
  }
  CHECK(read_block(",0\n,1\n,2") == block{{0, 1, 2}});
  for (const char* text : {"load,\n0.5,0\n0.25,1\n4,2", "load\t\n0.5\t0\n0.25\t1\n4\t2",
                           "\"x\";\"\"\n0,5;\"1\"\n0,25;\"2\"\n4;\"3\""}) {
    CHECK(read_one(text) == std::vector{0.5, 0.25, 4.0});
    check_unclear(text, "line 2:", "column 2, which may be an index", 3);
  }
  CHECK(read_block(",0") == block{{0}});
  CHECK(read_one("1 0.5\n2 0.25\n3 4") == std::vector{0.5, 0.25, 4.0});
}

TEST_CASE("long rows and long lists of labels are read", "[IO-18][IO-35]") {
  std::string row;
  std::string labelled = ",load\n";
  for (int k = 0; k < 70000; ++k) {
    row += "1.000000000000000e+00,";
    labelled += k < 100 ? "node,1\n" : "";
  }
  CHECK(read_one(row) == std::vector<double>(70000, 1));
  CHECK(read_one(labelled) == std::vector<double>(100, 1));
  check_throws(error_code::too_large, {"line 1", "longer than 67108864 bytes"},
               [] { read_one(std::string((1U << 26U) + 1, '1')); });
}

TEST_CASE("the vectors of a block are its columns, or the rows that fit", "[IO-34][IO-35]") {
  const block both{{1, 0, 5}, {2, 0.5, 7}};
  for (const char* text :
       {"1 2\n0 0.5\n5 7", "a;b\n1;2\n0;0,5\n5;7", "1,0,5\n2,0.5,7", ",a,b\n0,1,2\n1,0,0.5\n2,5,7",
        "a,id,b\n1,0,2\n0,1,0.5\n5,2,7", "a,\n1,2\n0,0.5\n5,7",
        ",a,id,b\n0,1,1,2\n1,0,2,0.5\n2,5,3,7", "0,1\n1.0,2.0\n0.0,0.5\n5.0,7.0",
        "%%MatrixMarket matrix array real general\n2 3\n1\n2\n0\n.5\n5\n7"}) {
    CAPTURE(text);
    CHECK(read_block(text, 3) == both);
  }
  CHECK(read_block("5 6\n7 8", 2) == block{{5, 7}, {6, 8}});
  CHECK(read_block("x,y\n1,4\n2,5\n3,6") == block{{1, 2, 3}, {4, 5, 6}});
  check_throws(error_code::bad_input, {"line 1", "2 x 3"}, [] { read_one("1 0 5\n2 0 7"); });
}

TEST_CASE("what can be read in two ways is refused, unless the length tells", "[IO-37]") {
  check_unclear("0,125\n0,5\n1250,25", "line 1:", "decimal comma", 3);
  check_unclear("1\n0,5\n2", "line 2:", "decimal comma", 3);
  check_unclear("0,5\n1\n2", "line 1:", "decimal comma", 3);
  check_unclear("1,250.5\n2,500.5", "line 1:", "thousands", 2);
  check_unclear("1 250\n2 500", "line 1:", "thousands", 2);
  check_unclear("1,250;2,500", "line 1:", "thousands", 2);
  check_unclear("1.250;0,5", "line 1:", "thousands", 2);
  check_unclear("0,1.0\n1,0.0\n2,1.0", "line 1:", "index", 3);
  check_unclear("NA\n1\n2", "line 1:", "may be a header", 3);
  check_unclear("x,1\n2,3.5\n4,5", "line 1:", "may be a header");
  check_unclear("1,5", "line 1:", "decimal comma", 1);
  CHECK(read_block("1,5", 2) == block{{1, 5}});
  CHECK(read_block("error\n1\n2", 2) == block{{1, 2}});
  CHECK(read_block("0\n1.0\n2.0", 2) == block{{1, 2}});
  CHECK(read_block("0\n1.0\n2.0", 3) == block{{0, 1, 2}});
  check_unclear("0\n1\n2", "line 1:", "pandas", 2);
  check_unclear("0,1,2\n1.0,0.0,5.0\n2.0,0.5,7.0", "line 1:", "pandas", 3);
  CHECK(read_block("0,1,2,3\n1.0,0.0,5.0,6.0\n2.0,0.5,7.0,8.0", 4) ==
        block{{1, 0, 5, 6}, {2, 0.5, 7, 8}});
  check_unclear("0,1,2\n3,1,4", "line 1:", "pandas", 3);
  check_unclear("1.250,5\n2.000,5", "line 1:", "thousands", 2);
  check_unclear("Force, in kN\n7,5\n2,5", "line 2:", "decimal comma", 2);
  CHECK(read_block("Load (%),T\n7,5\n2,5") == block{{7, 2}, {5, 5}});
  CHECK(read_block("# a,b\n7,5\n2,5") == block{{7, 2}, {5, 5}});
  for (const char* text : {"2024 results\n1\n2", "Loads\n\"\"\n1\n2"}) {
    CHECK(read_block(text, 2) == block{{1, 2}});
    check_unclear(text, "b, line", "may be a header", 3);
  }
}

TEST_CASE("a column that is only in part like an index is refused", "[IO-36][IO-37]") {
  for (const char* text : {
           "\"\",\"b\"\n0.5,0.5\n0.25,2\n1.5,7",
           "\"\",\"b\"\n1,0.5\n0,2\n0,7",
           "fx,fy\n,kN\n0.5,1.5\n1.5,2.5\n2.5,3.5",
           "\"0,5\",1\n\"1,5\",2\n\"2,5\",7",
           "i,j,k\n1,0,0\n0,1,0\n0,0,1",
           "b\n3\t0.5\n4\t-2.25\n6\t7",
       }) {
    check_unclear(text, "b, line", "column 1, which may be an index or a vector", 3);
  }
  for (const char* text : {
           "a,b,\n1.5,2,0\n0,0.5,1\n5,7,2",
           "a,b,c\nkN,kN,\n0.5,2.5,1\n1.5,1,2\n2.5,1,3",
           "# Loads per node\n0.5 1 1\n-2.25 -4.5 2\n7 14 3",
           ",a,node\n0,1.0,7\n1,0.5,3\n2,2.5,5",
       }) {
    check_unclear(text, "b, line", "column 3, which may be an index or a vector", 3);
  }
  for (const char* text : {"node,b\n2,0.5\n1,4\n3,7", ",b\n2,0.5\n0,4\n1,7"}) {
    check_unclear(text, "line 2:", "out of order", 3);
  }
  check_unclear(" 0\n0 0.5\n1 4\n2 7", "line 1:", "pandas", 3);
  check_unclear(",,0\n0,0,0.5\n0,1,4\n1,0,7", "line 1:", "pandas", 3);
}

TEST_CASE("a title's words do not make a vector of an index", "[IO-36][IO-37]") {
  for (const char* text : {"Nodal loads\n1 1.5\n2 2.5\n3 7", "# b (kN)\n0 1.5\n1 2.5\n2 7",
                           "Loads, kN\n1,1.5\n2,2.5\n3,7.0"}) {
    check_unclear(text, "line 2:", "may be an index or a vector", 3);
    CHECK(read_one(text) == std::vector{1.5, 2.5, 7.0});
  }
  for (const char* text : {"x y\n1.0 4\n2.0 5\n3.0 6", "\"x\" \"y\"\n1 4\n2 5\n3 6"}) {
    CHECK(read_block(text, 3) == block{{1, 2, 3}, {4, 5, 6}});
  }
}

TEST_CASE("a name alone does not make a vector of an index", "[IO-36][IO-37]") {
  for (const char* text : {
           "\"X\",\"x\"\n1,1.5\n2,2.5\n3,7",
           "\"\",\"X\",\"x\"\n\"1\",1,1.5\n\"2\",2,2.5\n\"3\",3,7",
           "Knoten;Last\n1;1,5\n2;2,5\n3;7",
           "n\tb\n0\t1.5\n1\t2.5\n2\t7",
           ",vertex,b\n0,1,1.5\n1,2,2.5\n2,3,7.0",
           "Unnamed: 0,vertex,b\n0,1,1.5\n1,2,2.5\n2,3,7.0",
           "index,X,x\n1,1,1.5\n2,2,2.5\n3,3,7",
           "X x\n1 1 1.5\n2 2 2.5\n3 3 7",
           "# loads\n\"1\" 1 1.5\n\"2\" 2 2.5\n\"3\" 3 7",
           "# loads\na,1,1.5\nb,2,2.5\nc,3,7.0",
       }) {
    check_unclear(text, "line 2:", "may be an index or a vector", 3);
    CHECK(read_one(text) == std::vector{1.5, 2.5, 7.0});
  }
  for (const char* text : {
           "b1 b2\n1 1.5\n2 2.5\n3 7",
           "b1,b2\n1,1.5\n2,2.5\n3,7",
           "\"\",\"V1\",\"V2\"\n\"1\",1,1.5\n\"2\",2,2.5\n\"3\",3,7",
           ",0,1\n0,1,1.5\n1,2,2.5\n2,3,7.0",
           "fx (kN);fy (kN)\n1;1,5\n2;2,5\n3;7",
           "ramp,load\n1.0,1.5\n2.0,2.5\n3.0,7.0",
           "node,u,v\n1,1,1.5\n2,2,2.5\n3,3,7.0",
       }) {
    CAPTURE(text);
    CHECK(read_block(text, 3) == block{{1, 2, 3}, {1.5, 2.5, 7}});
  }
}

TEST_CASE("an index that is shuffled or has gaps is not taken for a vector", "[IO-36][IO-37]") {
  for (const char* text : {
           "vertex,b\n2,1.5\n0,2.5\n1,7.0",
           "2,1.5\n0,2.5\n1,7.0",
           ",vertex,b\n0,3,1.5\n1,1,2.5\n2,2,7.0",
           "0,1.5\n2,2.5\n5,7.0\n6,1.0\n9,1.0",
           "vertex;b\n10;1,5\n20;2,5\n30;7\n40;1\n50;1",
       }) {
    check_unclear(text, "b, line", "may be an index or a vector");
  }
  CHECK(read_block("1 0.5\n3 2\n5 7") == block{{1, 3, 5}, {0.5, 2, 7}});
  CHECK(read_block("1 0.5\n3 2\n9 7\n4 1\n5 1") == block{{1, 3, 9, 4, 5}, {0.5, 2, 7, 1, 1}});
  CHECK(read_block("u,v\n1,0.5\n3,2\n4,7\n5,1\n9,1") == block{{1, 3, 4, 5, 9}, {0.5, 2, 7, 1, 1}});
}

TEST_CASE("the numbers that pandas writes as names are no values", "[IO-36][IO-37]") {
  for (const char* text : {",1\n0,1.5\n1,2.5\n2,7.0", ",2024\n0,1.5\n1,2.5\n2,7.0",
                           "name,0\na,1.5\nb,2.5\nc,7.0", "name,0,1,2\nb,1.5,2.5,7.0"}) {
    CAPTURE(text);
    CHECK(read_block(text, 3) == block{{1.5, 2.5, 7}});
  }
  check_unclear(",1\n0,1.5\n1,2.5\n2,7.0", "line 1:", "may be a header");
  check_unclear("name,0\na,1\nb,2", "line 1:", "pandas", 2);
  CHECK(read_block("left,0\nright,1.5", 2) == block{{0, 1.5}});
  CHECK(read_block("Loads\n,4,5,7") == block{{4, 5, 7}});
  CHECK(read_block("Loads\n,4\n,5\n,7") == block{{4, 5, 7}});
}

TEST_CASE("Octave's text is read only where it lists every value", "[IO-37]") {
  const std::string head = "# Created by Octave 8.4.0\n# name: b\n# type: ";
  CHECK(read_one(head + "matrix\n# rows: 2\n# columns: 1\n 3\n 5\n\n") == std::vector{3.0, 5.0});
  for (const char* rest : {"double_range\n# base, limit, increment\n1 3 1",
                           "sparse matrix\n# nnz: 2\n# rows: 3\n# columns: 1\n1 1 3\n3 1 5",
                           "diagonal matrix\n# rows: 3\n# columns: 3\n1\n1\n1"}) {
    check_unclear(head + rest, "line 3:", "Octave", 3);
  }
}

TEST_CASE("the scale factor that MATLAB displays is never skipped", "[IO-37]") {
  for (const char* text : {"b =\n\n   1.0e+03 *\n\n  1.0000\n  0.5000\n  1.0000",
                           "b =\n\n   1.0e-04 *\n\n  1.0000  0.5000  1.0000",
                           "\n\nb = 1.0e+03 *\n1.0000\n0.5000\n1.0000"}) {
    check_unclear(text, "line 3:", "scale factor", 3);
    check_unclear(text, "line 3:", "scale factor");
  }
  CHECK(read_block("Load case 1 *\n1\n2", 2) == block{{1, 2}});
}

TEST_CASE("whole numbers under a title are values", "[IO-36]") {
  CHECK(read_block("Load on each node\n1 0 0 1") == block{{1, 0, 0, 1}});
  CHECK(read_block("Loads;\n1;5\n2;0\n3;2") == block{{5, 0, 2}});
  CHECK(read_block("Loads,\n0.5,1\n2.5,0\n3.5,0") == block{{0.5, 2.5, 3.5}, {1, 0, 0}});
  CHECK(read_block("# Loads per node\n0.5 1 1\n2 3 0\n7 4 0").size() == 3);
  CHECK(read_block("I,V\n2.0,0.5\n5.0,4\n3.0,7") == block{{2, 5, 3}, {0.5, 4, 7}});
}

TEST_CASE("a table with a cell that is no number is refused at that line", "[IO-15][IO-37]") {
  check_unclear("1.5,2\n3,\n", "line 2:", "empty cell");
  check_unclear("1,,3\n", "line 1:", "cell is empty");
  check_unclear(",a\n0,1\n1,\n", "line 3:", "empty cell");
  check_unclear(",b\n0,\n1,\n2,\n", "line 2:", "empty cell", 3);
  check_unclear("node,b\n1,\n2,\n3,\n", "line 2:", "empty cell", 3);
  CHECK(read_block("b,notes\n1,\n2,\n3,\n") == block{{1, 2, 3}});
  CHECK(read_block("Node loads\n1\n2\n3\n") == block{{1, 2, 3}});
  check_unclear(",1.5\n2,3\n", "line 2:", "empty");
  check_unclear("1;2\n3;#N/A\n", "line 2:", "error value");
  check_unclear("1;50%\n", "line 1:", "percent");
  check_unclear("1;%50\n", "line 1:", "percent");
  check_unclear("1;2\n3,5 4\n", "line 2:", "not a number");
  check_unclear("a\n1\n2\nTotal\n", "line 4:", "'Total' is not a number");
  check_unclear("n/a,1,2\n", "line 1:", "'n/a' is not a number");
  check_unclear("about 1,2,3\n", "line 1:", "only 2 of 3 values", 3);
  check_unclear("about 1\n2\n3\n", "line 1:", "only 2 of 3 values", 3);
  check_unclear("only\nwords\n", "line 1:", "'only' is not a number");
  check_unclear(
      "\xE2\x88\x92"
      "1\n2\n",
      "line 1:", "ASCII");
}

TEST_CASE("another format is named, with a way to convert it", "[IO-38]") {
  const auto check_named = [](const std::string& text, std::string_view format,
                              std::string_view advice) {
    CAPTURE(text);
    std::istringstream in(text);
    check_throws(error_code::bad_input, {"a, line 1:", format, advice},
                 [&] { static_cast<void>(read_matrix_market<double>(in, "a")); });
  };
  check_named("# From\tTo\n0\t1\n1\t2\n", "edge list", "skiprows=1, usecols=range(0, 2)");
  check_named("source,target,weight\n0,1,0.5\n", "edge list", "skiprows=1, delimiter=','");
  check_named("A title     KEY\n  4 1 1 2 0\nRSA   3 3 5 0\n", "Harwell-Boeing", "readHB");
  check_named("A title\n  4 1 1 2\nrua   3 3 5 0\n", "Harwell-Boeing", "hb_read");
  check_named("A title\n  4 1 1 2 1\nRUA   3 3 5 0\n", "Harwell-Boeing", "readHB");
  check_named(",from,to\n0,4,5\n", "edge list", "usecols=range(1, 3)");
  check_named("\"from\" \"to\"\n\"1\" 4 5\n", "edge list", "usecols=range(1, 3)");
  check_named("\"V1\",\"V2\"\n4,1\n1,4\n", "dense table", "edge list");
  check_named("0.5,1,0\n", "dense table", "usecols=range(0, 3)");
  check_named("4 1 0\n0 5 2\n1 0 6\n", "dense table", "edge list");
  try {
    std::istringstream edges("from,to\n0,1\n1,2\n");
    static_cast<void>(read_matrix_market<double>(edges, "a"));
    FAIL("an edge list was read");
  } catch (const error& failure) {
    CHECK(std::string_view(failure.what()).find("dense") == std::string_view::npos);
  }
  check_named("MATLAB 5.0 MAT-file, Platform", "MATLAB .mat", "loadmat");
  // Version 4 has no text: a type, two sizes, a flag, the length of a name, and that name.
  using namespace std::string_literals;
  check_named("\2\0\0\0\4\0\0\0\3\0\0\0\0\0\0\0\2\0\0\0A\0"s, "MATLAB .mat", "loadmat");
  check_named("MATLAB 7.3 MAT-file, Platform", "MATLAB 7.3", "-v7");
  check_named("\x93NUMPY\1", "NumPy", "numpy.load");
}

}  // namespace
}  // namespace sharded::test::tables
