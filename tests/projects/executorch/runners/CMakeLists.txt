cmake_minimum_required(VERSION 3.28)
project(runners CXX)
find_package(executorch REQUIRED)

set(EXECUTORCH executorch::runtime executorch::kernels_optimized executorch::backend_xnnpack)
add_executable(runner runner.cpp)
target_link_libraries(runner PRIVATE ${EXECUTORCH} executorch::etdump)

add_executable(bystander bystander.cpp)
