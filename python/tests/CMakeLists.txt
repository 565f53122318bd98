sharded_add_program(solve_in_cpp solve_in_cpp.cpp)

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
if(NOT SHARDED_ENABLE_MPI)
  list(FILTER files EXCLUDE REGEX "^mpi/")
endif()
list(TRANSFORM files REPLACE ".+" "sharded_add_pytest(\\0 [[${Python_EXECUTABLE}]])")
list(JOIN files "\n" code)
sharded_register(python "${code}")
