cmake_minimum_required(VERSION 3.22)
project(libsamplerate_workload C)
set(BUILD_TESTING OFF CACHE BOOL "")
set(CMAKE_POLICY_VERSION_MINIMUM 3.5) # CMake 4 refuses the older version that it asks for.
add_subdirectory("${UPSTREAM}" libsamplerate EXCLUDE_FROM_ALL)
add_executable(workload main.c)
target_link_libraries(workload PRIVATE samplerate m)
