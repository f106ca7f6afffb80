cmake_minimum_required(VERSION 3.22)
project(runner C CXX)
set(CMAKE_CXX_STANDARD 17)
include(../board.cmake)

link_libraries(processor)
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions> $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
add_subdirectory(../../executorch/static/executorch executorch)
set_property(
  TARGET executorch_core
  PROPERTY SOURCES program.cpp "${CMAKE_CURRENT_SOURCE_DIR}/method.cpp"
)

add_firmware(runner runner.cpp)
target_link_libraries(runner PRIVATE executorch_core)
# Without the C++ library, so the link also shows that the tracer needs none.
set_property(TARGET runner PROPERTY LINKER_LANGUAGE C)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
