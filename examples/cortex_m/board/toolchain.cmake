set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m3 -mthumb -O2 -ffunction-sections -fdata-sections")
set(
  CMAKE_EXE_LINKER_FLAGS_INIT
  "--specs=nano.specs -nostartfiles -Wl,--gc-sections -T\"${CMAKE_CURRENT_LIST_DIR}/an385.ld\""
)
