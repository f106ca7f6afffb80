/* Each assembly file that becomes an object file of its own ends by including this. Without these
 * notes, the linker would turn off control-flow protection and the non-executable stack in every
 * binary that has the runtime. The runtime's main object file gets its notes from the compiler. */
#if defined(__x86_64__)
#include <cet.h>
#elif defined(__aarch64__)
    .section .note.gnu.property, "a"
    .balign 8
    .word 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .word 0xc0000000, 4, 7, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI, PAC and GCS */
#endif

    .section .note.GNU-stack, "", %progbits
