/* A stand-in for the Hexagon SDK's header of this name. ../../farf.c has the function. */
#include "AEEStdDef.h"

#define FARF_LEVEL_ALWAYS 2
#define FARF(level, ...) HAP_debug_v2(FARF_LEVEL_##level, "hooks.c", __LINE__, __VA_ARGS__)

void HAP_debug_v2(int32 level, const char *file, int32 line, const char *format, ...);
