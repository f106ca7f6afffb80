/* Starts a program's runtime before the constructors of its libraries, which may call into it.
 * Linkers refuse this section in a library, so it is an object of its own. */
    .section .preinit_array, "aw", %preinit_array
    .balign 8
    .hidden __instrument_start_early
    .quad __instrument_start_early

#include "core/notes.S"
