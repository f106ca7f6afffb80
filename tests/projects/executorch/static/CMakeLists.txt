cmake_minimum_required(VERSION 3.22)
project(board CXX)
set(CMAKE_CXX_STANDARD 17)

set(EXECUTORCH_BUILD_DEVTOOLS OFF)
add_subdirectory(executorch)

add_executable(runner runner.cpp)
target_link_libraries(runner PRIVATE executorch_core)
