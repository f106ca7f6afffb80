cmake_minimum_required(VERSION 3.22)
project(pugixml_workload CXX)
set(CMAKE_POLICY_VERSION_MINIMUM 3.5) # CMake 4 refuses the older version that it asks for.
add_subdirectory("${UPSTREAM}" pugixml EXCLUDE_FROM_ALL)
add_executable(workload main.cpp)
target_link_libraries(workload PRIVATE pugixml::pugixml)
