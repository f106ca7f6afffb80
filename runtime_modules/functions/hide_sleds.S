/* A second mention of the bounds of XRay's table, in an object of its own. GNU ld lists a hidden
 * symbol of this kind in .dynsym unless two objects mention it. */
    .weak __start_xray_instr_map, __stop_xray_instr_map
    .hidden __start_xray_instr_map, __stop_xray_instr_map

    .section .instrument.mention, "", %progbits
    .quad __start_xray_instr_map, __stop_xray_instr_map

#include "core/notes.S"
