# An ordinary project. Nothing in it knows about profiling.
cmake_minimum_required(VERSION 3.22)
project(raytracer CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
find_package(Threads REQUIRED)

add_library(scene scene.cpp)
add_executable(raytracer main.cpp render.cpp)
target_link_libraries(raytracer PRIVATE scene Threads::Threads)
