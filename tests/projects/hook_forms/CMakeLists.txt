# One program for each set of flags that changes how GCC writes the calls of the hooks.
cmake_minimum_required(VERSION 3.22)
project(hook_forms C)

function(add_form name)
  add_executable(${name} main.c)
  target_compile_options(${name} PRIVATE -O2 ${ARGN})
  target_link_options(${name} PRIVATE -no-pie)
endfunction()

add_form(fixed -fno-pie)
add_form(pic -fPIC)
add_form(no_plt -fPIC -fno-plt)
add_form(recorded -fno-pie -mrecord-mcount -mrecord-return)
add_form(protected -fPIE -fcf-protection)
add_form(intel -fPIC -masm=intel)
add_form(intel_no_plt -fPIC -fno-plt -masm=intel)
add_form(unoptimised -fPIE -O0)
