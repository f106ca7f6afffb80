# Two programs, workload-5000 and workload-50000, with that many generated functions.
cmake_minimum_required(VERSION 3.22)
project(lukewarm C)

# Writes part_PART.c, which has 1,000 functions and a table of them.
function(write_part part)
  set(functions "")
  set(table "")
  foreach(index RANGE 999)
    math(EXPR number "${part} * 1000 + ${index}")
    # Each has a constant of its own, so that no compiler or linker can fold two into one.
    string(APPEND functions "uint64_t step_${number}(uint64_t x) { return mix(x, ${number}); }\n")
    string(APPEND table "    step_${number},\n")
  endforeach()
  file(
    CONFIGURE
    OUTPUT part_${part}.c
    CONTENT "#include \"lukewarm.h\"\n${functions}const Part part_${part} = {\n${table}};\n"
  )
endfunction()

function(add_workload part_count)
  set(target workload-${part_count}000)
  add_executable(${target} main.c)
  target_include_directories(${target} PRIVATE .)
  set(declarations "")
  set(table "")
  math(EXPR last "${part_count} - 1")
  foreach(part RANGE ${last})
    write_part(${part})
    target_sources(${target} PRIVATE "${PROJECT_BINARY_DIR}/part_${part}.c")
    string(APPEND declarations "extern const Part part_${part};\n")
    string(APPEND table "    &part_${part},\n")
  endforeach()
  file(
    CONFIGURE
    OUTPUT ${target}.c
    CONTENT "#include \"lukewarm.h\"\n${declarations}const Part *const parts[] = {\n${table}0};\n"
  )
  target_sources(${target} PRIVATE "${PROJECT_BINARY_DIR}/${target}.c")
endfunction()

add_workload(5)
add_workload(50)
