cmake_minimum_required(VERSION 3.28)
project(classify CXX)
find_package(executorch REQUIRED)

add_executable(classify main.cpp)
target_link_libraries(
  classify
  PRIVATE executorch::runtime executorch::kernels_optimized executorch::backend_xnnpack
)
