# The programs of scripts/fuzz and scripts/threads. Each exists in a build with its sanitizer.

# scripts/faults compiles a part of the library for each fault.
if(SHARDED_PLANTING)
  target_compile_options(sharded PRIVATE -Og)
  target_compile_options(sharded_mpi PRIVATE -Og)
endif()

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*fuzzer")
  # The reader needs only these two layers of the library.
  add_executable(fuzz_reader)
  sharded_add_sources(fuzz_reader fuzz ../src/sharded/core ../src/sharded/io)
  target_link_options(fuzz_reader PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_reader PRIVATE OpenMP::OpenMP_CXX Threads::Threads)
else()
  # Other builds compile its checks, so that they keep up with the library and the lint sees them.
  add_library(fuzz_reader OBJECT)
  sharded_add_sources(fuzz_reader fuzz)
  target_compile_options(fuzz_reader PRIVATE -O0)
endif()
sharded_set_warnings(fuzz_reader)
target_compile_features(fuzz_reader PRIVATE cxx_std_20)
target_include_directories(
  fuzz_reader PRIVATE ${PROJECT_SOURCE_DIR}
                      $<TARGET_PROPERTY:sharded,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(fuzz_reader PRIVATE ZLIB::ZLIB)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*thread")
  # The files with tests that start threads.
  set(threaded
      host/reading_blocks.cpp property/capture_graphs.cpp property/capture_guards.cpp
      property/places.cpp property/reduce_numbers.cpp property/seam_ladder.cu
      property/threads.cpp
      # What those call.
      property/operations_algorithms.cu property/operations_containers.cpp
      property/reduce_callables.cu property/seam_ladder_lambda.cpp)
  list(TRANSFORM threaded PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  sharded_add_program(test_threads ${threaded})
  sharded_unite(test_threads ${threaded})
  target_link_libraries(test_threads PRIVATE test_support)
endif()
