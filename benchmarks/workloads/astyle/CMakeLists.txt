cmake_minimum_required(VERSION 3.22)
project(astyle_workload CXX)
set(BUILD_STATIC_LIBS ON CACHE BOOL "")
set(CMAKE_POLICY_VERSION_MINIMUM 3.5) # CMake 4 refuses the older version that it asks for.
add_subdirectory("${UPSTREAM}" astyle EXCLUDE_FROM_ALL)
add_executable(workload main.cpp)
target_compile_definitions(workload PRIVATE "INPUT=\"${UPSTREAM}/src/ASFormatter.cpp\"")
target_link_libraries(workload PRIVATE astyle)
