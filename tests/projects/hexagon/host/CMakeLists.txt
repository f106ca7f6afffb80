add_halide_runtime(host_runtime TARGETS host-hvx-hvx_v66)
foreach(pipeline IN ITEMS blur develop)
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/${pipeline}.h" "#include \"host_${pipeline}.h\"\n")
  add_halide_library(
    host_${pipeline}
    FROM generators
    GENERATOR ${pipeline}
    FUNCTION_NAME ${pipeline}
    TARGETS host-hvx-hvx_v66
    USE_RUNTIME host_runtime
  )
endforeach()
add_executable(offloading ../${example}/main.c)
target_link_libraries(offloading PRIVATE host_blur host_develop)
