cmake_minimum_required(VERSION 3.28)
project(sharpen CXX)
set(CMAKE_CXX_STANDARD 17)
find_package(Halide REQUIRED)

add_halide_generator(sharpen.generator SOURCES generator.cpp)
add_halide_library(sharpen FROM sharpen.generator)

add_executable(sharpen_photos main.cpp)
target_link_libraries(sharpen_photos PRIVATE sharpen)
