# One program for each linker, and for each with the PLT of control-flow protection.
cmake_minimum_required(VERSION 3.22)
project(plt C)

# At a fixed address, a library function's address in the program is that of its PLT entry.
add_compile_options(-O2 -fno-pie)
add_link_options(-no-pie LINKER:-z,norelro)

foreach(linker IN ITEMS bfd lld mold)
  add_executable(${linker} main.c)
  target_link_options(${linker} PRIVATE -fuse-ld=${linker})
endforeach()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(lld_protected main.c)
  target_link_options(lld_protected PRIVATE -fuse-ld=lld LINKER:-z,force-ibt)
endif()
