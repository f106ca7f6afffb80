cmake_minimum_required(VERSION 3.28)
project(workload CXX)
find_package(executorch REQUIRED)

add_executable(workload main.cpp)
target_link_libraries(
  workload
  PRIVATE
    executorch::runtime
    executorch::kernels_optimized
    executorch::backend_xnnpack
    executorch::etdump
)
