/* Clang reads this before each source of a static library. XRay's sleds name no symbol, so a link
 * that does not know of us would leave the runtime in the archive. This names one of its symbols.
 * The line adds no code and no relocation. */
#ifndef __ASSEMBLER__
#pragma clang system_header
__asm__(".globl __instrument_exit");
#endif
