/* Keeps the bounds of XRay's table of sleds out of a library's exported symbols. GNU ld lists a
 * hidden symbol of this kind in .dynsym unless two object files mention it. sleds.c is one, and
 * this is the other. */
    .weak __start_xray_instr_map, __stop_xray_instr_map
    .hidden __start_xray_instr_map, __stop_xray_instr_map

    .section .instrument.mention, "", %progbits
    .quad __start_xray_instr_map, __stop_xray_instr_map

#include "core/notes.S"
