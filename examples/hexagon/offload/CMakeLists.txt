# Runs offloaded code under QEMU. Needs ../dsp/program.cmake. Programs find the library through LD_LIBRARY_PATH.
add_dsp_program(loader SOURCES loader.c)
add_library(halide_hexagon_host SHARED host.c)
target_compile_definitions(
  halide_hexagon_host
  PRIVATE "LOADER=\"${CMAKE_CURRENT_BINARY_DIR}/loader.elf\""
)
