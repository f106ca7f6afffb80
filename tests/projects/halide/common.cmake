set(CMAKE_CXX_STANDARD 17)

# A program that can run each of the pipelines, which all take (input, gain, output).
function(add_driver name)
  add_executable(${name} "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/driver.cpp")
  list(TRANSFORM ARGN REPLACE ".+" "X(\\0)" OUTPUT_VARIABLE entries)
  list(JOIN entries " " entries)
  target_compile_definitions(${name} PRIVATE "PIPELINES=${entries}")
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE ${ARGN} Halide::Runtime)
endfunction()
