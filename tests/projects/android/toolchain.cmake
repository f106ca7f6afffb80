# Stands in for the NDK, with its usual flags. See `clang` here. PROCESSOR is aarch64 or x86_64.
set(CMAKE_SYSTEM_NAME Android)
set(CMAKE_SYSTEM_VERSION 1) # so that CMake does not look for an NDK
set(CMAKE_SYSTEM_PROCESSOR ${PROCESSOR})
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PROCESSOR)
set(CMAKE_C_COMPILER "${CMAKE_CURRENT_LIST_DIR}/clang" clang-19 ${PROCESSOR})
set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/clang" clang++-19 ${PROCESSOR})
set(CMAKE_C_FLAGS_INIT "-O2 -fdata-sections -ffunction-sections -funwind-tables")
set(
  CMAKE_SHARED_LINKER_FLAGS_INIT
  "-Wl,--gc-sections,--no-undefined,--fatal-warnings,--no-undefined-version,-z,max-page-size=16384"
)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,--gc-sections")
