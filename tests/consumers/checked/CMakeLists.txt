# The project of docs/porting.md. Its main.cu is examples/checked_pipeline.cu.
cmake_minimum_required(VERSION 3.18)
project(checked LANGUAGES CXX)

find_package(sharded 1.0 REQUIRED)
add_executable(app)
sharded_target_sources(app main.cu)
target_link_libraries(app PRIVATE sharded::sharded)
enable_testing()
add_test(NAME streams COMMAND app)
