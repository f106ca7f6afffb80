/* Puts together the module's assembly for this processor. The portable hooks have none. The order
 * matters: the first file defines the macros that the others use. */
#include "core/layout.h"

#if defined(MACHINE_X86_64)
#include "x86_64_macros.S"
#include "x86_64.S"
#include "x86_64_stubs.S"
#include "x86_64_locks.S"
#elif defined(MACHINE_AARCH64)
#include "aarch64_macros.S"
#include "aarch64.S"
#include "aarch64_stubs.S"
#endif
