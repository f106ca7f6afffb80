/* The routines of core that C cannot express. See aarch64.h. */
#include <sys/syscall.h>

/* A routine that saves its return address on the stack signs it first, and checks it after loading
 * it again. The stack pointer must be the same both times. Older processors skip these hints. */
.macro sign_return_address
    hint 25 /* paciasp */
    .cfi_negate_ra_state
.endm

.macro check_return_address
    hint 29 /* autiasp */
    .cfi_negate_ra_state
.endm

    .arch_extension fp
    .arch_extension simd
    .text
/* Calls x2(x0, x1), and keeps the vector registers that hold arguments. */
    .weak __instrument_call_library
    .hidden __instrument_call_library
    .type __instrument_call_library, %function
__instrument_call_library:
    .cfi_startproc
    sign_return_address
    stp x29, x30, [sp, -144]!
    .cfi_def_cfa_offset 144
    .cfi_offset x30, -136
    stp q0, q1, [sp, 16]
    stp q2, q3, [sp, 48]
    stp q4, q5, [sp, 80]
    stp q6, q7, [sp, 112]
    blr x2
    ldp q0, q1, [sp, 16]
    ldp q2, q3, [sp, 48]
    ldp q4, q5, [sp, 80]
    ldp q6, q7, [sp, 112]
    ldp x29, x30, [sp], 144
    .cfi_def_cfa_offset 0
    .cfi_restore x30
    check_return_address
    ret
    .cfi_endproc
    .size __instrument_call_library, . - __instrument_call_library

/* Returns from a signal handler. Debuggers and unwinders recognise a signal frame by exactly these
 * instructions, if they have no unwind entry. The nop keeps the byte before them out of any
 * function too. */
    nop
    .weak __instrument_signal_return
    .hidden __instrument_signal_return
__instrument_signal_return:
    mov x8, SYS_rt_sigreturn
    svc 0
