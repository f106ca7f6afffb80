# The generators of Halide's own apps, for a whole DSP program and for offloading.
cmake_minimum_required(VERSION 3.28)
project(hexagon_apps C CXX)
set(CMAKE_CXX_STANDARD 17)
set(example "${CMAKE_CURRENT_SOURCE_DIR}/../../../examples/hexagon")
find_package(Halide REQUIRED)
include("${example}/dsp/program.cmake")

add_halide_generator(
  generators
  SOURCES
    "${UPSTREAM}/apps/blur/halide_blur_generator.cpp"
    "${UPSTREAM}/apps/camera_pipe/camera_pipe_generator.cpp"
  LINK_LIBRARIES Halide::Tools
)
set(host_target host-hvx-hvx_v66)
add_halide_runtime(runtime TARGETS ${DSP_TARGET})
add_halide_runtime(host_runtime TARGETS ${host_target})
foreach(name IN ITEMS halide_blur camera_pipe)
  add_halide_library(${name} FROM generators TARGETS ${DSP_TARGET} USE_RUNTIME runtime)
  add_halide_library(
    host_${name}
    FROM generators
    GENERATOR ${name}
    FUNCTION_NAME ${name}
    TARGETS ${host_target}
    USE_RUNTIME host_runtime
  )
endforeach()

add_dsp_program(whole SOURCES main.c LIBRARIES halide_blur camera_pipe runtime)
add_subdirectory("${example}/offload" offload)
add_executable(offloading main.c)
target_include_directories(offloading PRIVATE "${example}")
target_link_libraries(offloading PRIVATE host_halide_blur host_camera_pipe)
