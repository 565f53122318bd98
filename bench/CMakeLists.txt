# Each benchmark is one file, built as bench_NAME, but for bench_sparse, which is cuda/sparse/. Those
# in cuda/ need CUDA and cuSPARSE, and sim_cg needs Eigen.
file(GLOB benchmarks CONFIGURE_DEPENDS *.cpp)
if(SHARDED_ENABLE_CUSPARSE)
  file(GLOB gpu_benchmarks CONFIGURE_DEPENDS cuda/*.cpp cuda/*.cu)
  list(APPEND benchmarks ${gpu_benchmarks})
endif()
find_package(Eigen3 3.4 QUIET NO_MODULE)
if(NOT Eigen3_FOUND)
  list(FILTER benchmarks EXCLUDE REGEX "/sim_cg\\.cpp$")
endif()
foreach(source IN LISTS benchmarks)
  cmake_path(GET source STEM name)
  sharded_add_program(bench_${name} ${source})
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR})
endforeach()
if(TARGET bench_sim_cg)
  target_link_libraries(bench_sim_cg PRIVATE Eigen3::Eigen)
endif()
if(TARGET bench_cg)
  target_link_libraries(bench_cg PRIVATE CUDA::cublas ${CMAKE_DL_LIBS})
endif()

if(SHARDED_ENABLE_CUSPARSE)
  find_package(CLI11 REQUIRED)
  find_package(nlohmann_json REQUIRED)
  sharded_add_program(bench_sparse)
  sharded_add_sources(bench_sparse cuda/sparse)
  target_include_directories(bench_sparse PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(bench_sparse PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json
                                             ${CMAKE_DL_LIBS})
  # Optimizing these fully would take most of the build's time, and they are not timed.
  set_source_files_properties(cuda/sparse/arguments.cpp cuda/sparse/report.cpp
                              PROPERTIES COMPILE_OPTIONS -O1)
endif()

# clang-tidy looks for its rules beside the united sources.
configure_file(.clang-tidy .clang-tidy COPYONLY)
