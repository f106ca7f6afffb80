# The processor is named only here, in what an interface library passes on.
set(FLASH 0 CACHE STRING "")
set(RAM 0x20000000 CACHE STRING "")
set(RAM_SIZE 16K CACHE STRING "")
configure_file("${CMAKE_CURRENT_LIST_DIR}/board.ld" board.ld @ONLY)
separate_arguments(flags UNIX_COMMAND "${FLAGS}")
add_library(processor INTERFACE)
target_compile_options(processor INTERFACE ${flags} -ffunction-sections -Wall -Werror)
target_link_options(
  processor
  INTERFACE ${flags} -nostartfiles "-T${CMAKE_BINARY_DIR}/board.ld" -Wl,--gc-sections
)

function(add_firmware name)
  add_executable(${name} ${ARGN} "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/board.c")
  target_link_libraries(${name} PRIVATE processor)
endfunction()
