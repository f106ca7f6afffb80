find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Halide REQUIRED COMPONENTS Python)
include(../../common.cmake)

# Made by hand, with part of its code in a library.
add_library(algorithms OBJECT ../../generators.cpp)
target_link_libraries(algorithms PUBLIC Halide::Halide)
add_executable(generator)
target_link_libraries(generator PRIVATE algorithms Halide::Generator)

add_halide_runtime(runtime)
set(stencil FROM generator GENERATOR stencil)
add_halide_library(
  automatic
  ${stencil}
  USE_RUNTIME runtime
  PARAMS schedule=none
  AUTOSCHEDULER Halide::Mullapudi2016
)
add_halide_library(
  several
  ${stencil}
  TARGETS x86-64-linux-avx512_knl x86-64-linux-sse41 x86-64-linux
)
add_halide_library(in_c ${stencil} PARAMS schedule=parallel C_BACKEND)
add_halide_library(for_arm ${stencil} TARGETS arm-64-linux)
add_halide_library(for_cuda ${stencil} PARAMS schedule=gpu FEATURES cuda)
add_halide_library(on_gpu ${stencil} PARAMS schedule=gpu FEATURES vulkan)

add_halide_generator(script SOURCES generator.py)
add_halide_library(from_python FROM script USE_RUNTIME runtime)

add_custom_command(
  OUTPUT by_command.a
  COMMAND generator -g stencil -f by_command -e static_library -o . target=host-no_runtime
  DEPENDS generator
)
add_custom_target(make_by_command DEPENDS by_command.a)
add_library(by_command INTERFACE)
add_dependencies(by_command make_by_command)
target_link_libraries(by_command INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/by_command.a")

# One program that compiles just in time, or with an argument ahead of time.
add_executable(compiler compiler.cpp)
target_link_libraries(compiler PRIVATE Halide::Halide)
add_custom_command(OUTPUT by_program.o COMMAND compiler by_program DEPENDS compiler)
add_library(by_program STATIC by_program.o)
set_target_properties(by_program PROPERTIES LINKER_LANGUAGE CXX)

add_driver(
  driver
  automatic
  several
  in_c
  from_python
  by_command
  by_program
)
add_driver(gpu_driver on_gpu)

add_halide_library(
  gradient
  ${stencil}
  USE_RUNTIME runtime
  PARAMS schedule=none
  GRADIENT_DESCENT
  AUTOSCHEDULER Halide::Li2018
)
add_executable(differentiate differentiate.cpp)
target_link_libraries(differentiate PRIVATE gradient)

# Out of reach: no target of this build is the generator.
get_target_property(python_module Halide::Python LOCATION)
cmake_path(GET python_module PARENT_PATH package)
add_custom_command(
  OUTPUT stray.o
  COMMAND
    "${CMAKE_COMMAND}" -E env "PYTHONPATH=${package}/.." "${Python_EXECUTABLE}"
    "${CMAKE_CURRENT_SOURCE_DIR}/generator.py" -g from_python -f stray -e object -o . target=host
)
add_library(stray STATIC stray.o)
set_target_properties(stray PROPERTIES LINKER_LANGUAGE CXX)
add_driver(stray_driver stray)
