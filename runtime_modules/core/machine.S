/* Includes core's assembly for the target processor. The portable runtime has none. */
#include "layout.h"

#if defined(MACHINE_X86_64)
#include "x86_64.S"
#elif defined(MACHINE_AARCH64)
#include "aarch64.S"
#endif
