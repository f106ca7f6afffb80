# A cross build whose own compiler is for the DSP, with the generators of a build of the folder above.
cmake_minimum_required(VERSION 3.28)
project(hexagon C CXX)
set_property(GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS ON) # for Halide's autoschedulers
find_package(HalideHelpers REQUIRED)
set(example ../../../../examples/hexagon)

add_halide_generator(generators SOURCES ${example}/generators.cpp)
add_halide_runtime(runtime NO_THREADS ON NO_DL_LIBS ON)
foreach(pipeline IN ITEMS blur develop)
  add_halide_library(${pipeline} FROM generators USE_RUNTIME runtime)
endforeach()
add_executable(camera ${example}/main.c ${example}/dsp/system.c ${example}/dsp/arithmetic.c)
target_include_directories(camera PRIVATE ${example}/dsp)
target_link_libraries(camera PRIVATE blur develop)
