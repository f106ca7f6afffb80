cmake_minimum_required(VERSION 3.28)
project(routes CXX)
# Halide's targets are visible only down there.
add_subdirectory(inner)
