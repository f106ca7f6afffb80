# Builds cases.c for Linux, or as firmware. The test links the DSP's program itself.
cmake_minimum_required(VERSION 3.22)
project(call_trees C)

# Every call in the source must be a call in the binary.
add_compile_options(-O2 -fno-optimize-sibling-calls)

if(CMAKE_SYSTEM_NAME STREQUAL "Generic")
  include(../cortex_m/board.cmake)
  add_firmware(cases cases.c)
else()
  add_executable(cases cases.c)
endif()
