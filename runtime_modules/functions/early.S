/* Starts a program's runtime before the constructors of its libraries, which may call into the
 * program. Linkers refuse a .preinit_array in a library, so this is an object file of its own, for
 * programs only. */
    .section .preinit_array, "aw", %preinit_array
    .balign 8
    .hidden __instrument_start_early
    .quad __instrument_start_early

#include "core/notes.S"
