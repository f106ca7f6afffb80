# Programs whose allocations are known. The first argument picks a case.
cmake_minimum_required(VERSION 3.22)
project(heap C)
find_package(Threads REQUIRED)
link_libraries(Threads::Threads)
include_directories(../programs)
add_compile_options(-fno-builtin) # or the compiler removes pairs of malloc and free
add_compile_definitions(_GNU_SOURCE)

add_library(cases OBJECT blocks.c)
add_executable(blocks)
target_link_libraries(blocks cases)

if(NOT C_ONLY)
  enable_language(CXX)
  add_library(operator_cases OBJECT operators.cpp)
  target_compile_features(operator_cases PRIVATE cxx_std_17)
  add_executable(operators)
  target_link_libraries(operators operator_cases)
endif()

if(NOT STATIC_ONLY)
  add_executable(own_malloc own_malloc.c)
  target_link_libraries(own_malloc cases)

  # The tests leave `host` and `unprofiled` out with INSTRUMENT_BLOCK.
  add_library(plugin MODULE plugin.c)
  add_library(unprofiled MODULE plugin.c)
  add_executable(host host.c)
  add_executable(loader host.c)
  target_link_libraries(host ${CMAKE_DL_LIBS})
  target_link_libraries(loader ${CMAKE_DL_LIBS})
endif()

if(OTHER_ALLOCATORS)
  add_executable(own_new own_new.cpp)
  target_link_libraries(own_new operator_cases)
  target_compile_features(own_new PRIVATE cxx_std_17)
  add_executable(hidden_malloc own_malloc.c)
  target_link_libraries(hidden_malloc cases)
  target_link_options(
    hidden_malloc
    PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/hidden.map
  )
  add_executable(free_apart small_malloc_user.c small_malloc.c)
  add_executable(free_with_lto small_malloc_user.c small_malloc.c)
  target_compile_options(free_with_lto PRIVATE -flto)
  target_link_options(free_with_lto PRIVATE -flto)
  add_executable(free_included small_malloc_user.c)
  target_compile_definitions(free_included PRIVATE ONE_UNIT)
  add_executable(free_reused small_malloc_user.c)
  target_compile_definitions(free_reused PRIVATE ONE_UNIT REUSES)
  add_executable(inlined_delete inlined_delete.cpp)
  set_target_properties(inlined_delete PROPERTIES ENABLE_EXPORTS ON)
  add_executable(hidden_new inlined_delete.cpp)
  target_link_options(hidden_new PRIVATE LINKER:--as-needed) # so no library asks for it
  add_executable(static_jemalloc)
  target_link_libraries(static_jemalloc operator_cases jemalloc_pic m)
endif()
