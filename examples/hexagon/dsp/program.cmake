# Links programs for qemu-hexagon with Clang and lld, from a build for the host.

set(DSP_TARGET hexagon-32-noos-hvx-hvx_v66)
find_program(DSP_COMPILER NAMES clang-19 clang REQUIRED)

function(add_dsp_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;OPTIONS")
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  list(TRANSFORM arg_SOURCES PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  list(TRANSFORM arg_LIBRARIES REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  set(inputs ${arg_SOURCES} "${here}/system.c" "${here}/arithmetic.c" ${archives})
  add_custom_command(
    OUTPUT ${name}.elf
    COMMAND
      "${DSP_COMPILER}" --target=hexagon-unknown-linux-musl -mv66 -G0 -O2 -ffreestanding
      -fno-builtin -nostdlib -nostdlibinc -static -fuse-ld=lld -Wl,--gc-sections -I. "-I${here}"
      "-I${here}/.."
      "-I$<JOIN:$<TARGET_PROPERTY:Halide::Runtime,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
      ${arg_OPTIONS} ${inputs} -o ${name}.elf
    DEPENDS ${inputs}
    COMMAND_EXPAND_LISTS
    VERBATIM
  )
  add_custom_target(${name} ALL DEPENDS ${name}.elf)
  if(arg_LIBRARIES)
    add_dependencies(${name} ${arg_LIBRARIES})
  endif()
endfunction()
