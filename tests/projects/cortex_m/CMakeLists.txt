cmake_minimum_required(VERSION 3.22)
project(firmware C)
include(board.cmake)

foreach(name IN LISTS PROGRAMS)
  add_firmware(${name} ${name}.c)
endforeach()
