# Halide's own apps as they are, and a program that does little but call their pipelines.
cmake_minimum_required(VERSION 3.28)
project(halide_apps C CXX)
enable_testing()
set(CMAKE_CXX_STANDARD 17)
find_package(Halide REQUIRED)

foreach(app IN ITEMS blur camera_pipe local_laplacian)
  add_subdirectory("${UPSTREAM}/apps/${app}" ${app})
endforeach()
add_executable(workload main.cpp)
target_link_libraries(workload PRIVATE halide_blur camera_pipe local_laplacian)
