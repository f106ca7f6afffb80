# CMake's own `cmake` program, linked to the system's libraries because that builds sooner.
cmake_minimum_required(VERSION 3.22)
project(cmake_workload C CXX)
set(BUILD_TESTING OFF CACHE BOOL "")
set(BUILD_CursesDialog OFF CACHE BOOL "")
set(CMAKE_USE_SYSTEM_LIBRARIES ON CACHE BOOL "")
add_subdirectory("${UPSTREAM}" upstream EXCLUDE_FROM_ALL)

# Parsing these again for each of 350 sources would be much of the build's time.
set(
  headers
  algorithm
  functional
  iostream
  map
  memory
  set
  sstream
  string
  unordered_map
  vector
)
list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
target_precompile_headers(CMakeLib PRIVATE ${headers})

# A link, not a copy: the program finds its Modules folder from where it really is.
add_custom_target(
  link_workload
  ALL
  COMMAND "${CMAKE_COMMAND}" -E create_symlink "$<TARGET_FILE:cmake>" workload
)
add_dependencies(link_workload cmake)
