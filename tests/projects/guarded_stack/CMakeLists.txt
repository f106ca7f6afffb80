# An aarch64 program that runs with a guarded control stack. Its work is in an object library, whose
# file a test also links without the runtime.
cmake_minimum_required(VERSION 3.22)
project(guarded_stack C)

add_library(objects OBJECT main.c)
target_compile_options(objects PRIVATE -O2 -mbranch-protection=standard)
add_executable(app $<TARGET_OBJECTS:objects>)
target_link_options(app PRIVATE -static LINKER:--entry=guard_and_start)
