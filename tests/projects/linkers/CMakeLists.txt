# A program, and the two plugins that programs/loader.c loads and unloads.
cmake_minimum_required(VERSION 3.22)
project(linkers C)

add_executable(calls ../programs/calls.c)
add_library(plugin_a MODULE ../programs/library.c)
add_library(plugin_b MODULE ../programs/library.c)
target_compile_definitions(plugin_a PRIVATE NAME=in_a)
target_compile_definitions(plugin_b PRIVATE NAME=in_b)
