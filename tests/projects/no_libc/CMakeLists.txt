# Programs that have an entry point of their own, and no C library.
cmake_minimum_required(VERSION 3.22)
project(no_libc C)
add_compile_options(-O2 -ffreestanding -fno-stack-protector)

function(add_program name entry)
  add_executable(${name} main.c)
  target_compile_definitions(${name} PRIVATE ENTRY=${entry})
  target_link_options(${name} PRIVATE ${ARGN})
endfunction()

add_program(static _start -nostdlib -static)
add_program(dynamic _start -nostdlib)
add_program(renamed begin -nostartfiles -static LINKER:-e,begin LINKER:--gc-sections)
add_program(scripted begin -nostdlib -static "-T${CMAKE_SOURCE_DIR}/no_headers.ld")
file(WRITE "${CMAKE_BINARY_DIR}/options.txt" "-nostdlib -static -Wl,--entry,begin")
add_program(by_file begin "@${CMAKE_BINARY_DIR}/options.txt")
# A script names its entry point, so only its own loop starts the runtime.
file(WRITE "${CMAKE_BINARY_DIR}/entry.ld" "ENTRY(_start)")
add_program(unseen _start -nostdlib -static "${CMAKE_BINARY_DIR}/entry.ld")
target_compile_definitions(unseen PRIVATE RUNS_CONSTRUCTORS)

# This one has libc after all, with the start files named by hand.
add_executable(by_hand with_libc.c)
foreach(name IN ITEMS crt1 crti crtn)
  execute_process(
    COMMAND ${CMAKE_C_COMPILER} -print-file-name=${name}.o
    OUTPUT_VARIABLE ${name}
    OUTPUT_STRIP_TRAILING_WHITESPACE
  )
endforeach()
target_link_options(
  by_hand
  PRIVATE -nostartfiles -static ${crt1} ${crti} ${crtn}
)
