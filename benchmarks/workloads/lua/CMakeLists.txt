# Lua has no CMake build of its own.
cmake_minimum_required(VERSION 3.22)
project(lua_workload C)
file(GLOB sources "${UPSTREAM}/src/*.c")
list(FILTER sources EXCLUDE REGEX "/luac?\\.c$")
add_executable(workload main.c ${sources})
target_include_directories(workload PRIVATE "${UPSTREAM}/src")
target_compile_definitions(workload PRIVATE LUA_USE_POSIX "luai_makeseed(L)=1")
target_link_libraries(workload PRIVATE m)
