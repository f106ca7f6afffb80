# Libraries that are shipped as one object file each, with their inner symbols made local. Each
# archive takes a copy of the runtime along, which the final link cannot join with its own.
cmake_minimum_required(VERSION 3.22)
project(sealed C)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-O2)

# Makes NAME.o, which has the function NAME, from a library of this type.
function(add_sealed name type)
  add_library(${name} ${type} part.c)
  target_compile_definitions(${name} PRIVATE NAME=${name})
  if(type STREQUAL OBJECT)
    set(inputs $<TARGET_OBJECTS:${name}>)
  else()
    set(inputs --whole-archive $<TARGET_FILE:${name}>)
  endif()
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND "${CMAKE_LINKER}" -r ${inputs} -o ${name}.o
    COMMAND "${CMAKE_OBJCOPY}" ${ARGN} ${name}.o
    DEPENDS ${name}
    VERBATIM
  )
endfunction()

add_sealed(hidden STATIC --localize-hidden)
add_sealed(listed STATIC --keep-global-symbol=listed)
add_sealed(objects OBJECT --localize-hidden)

add_executable(app main.c hidden.o listed.o objects.o)
add_executable(static_app main.c hidden.o listed.o objects.o)
target_link_options(static_app PRIVATE -static)
add_library(plugin MODULE main.c hidden.o listed.o objects.o)
add_dependencies(static_app app) # so that only one target makes the object files
add_dependencies(plugin app)
