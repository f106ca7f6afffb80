cmake_minimum_required(VERSION 3.22)
project(android_app C)
find_package(Threads REQUIRED)

add_library(native SHARED ../programs/library.c)
target_compile_definitions(native PRIVATE NAME=in_app)
target_link_libraries(native PRIVATE from_archive)
target_link_options(native PRIVATE LINKER:--no-as-needed)

# These two stand in for Android, and are left out of profiling.
add_library(from_archive SHARED from_archive.c)
add_executable(app_process64 app_process.c)
target_link_libraries(app_process64 PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
