cmake_minimum_required(VERSION 3.22)
project(sensor C)

add_library(filters STATIC filters.c)
add_executable(sensor.elf main.c board/board.c)
target_link_libraries(sensor.elf PRIVATE filters)
