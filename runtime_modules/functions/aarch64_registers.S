/* Keeps the program's registers while a hook on aarch64 calls C. aarch64.S includes this among its
 * hooks, and defines the macros. */

/* Calls x16(address of the site's end, the program's x29), and keeps the registers that C may
 * change. x18 is among them: it is Android's shadow stack, but on Linux one more scratch
 * register. */
.Lcall_keeping_registers:
    .cfi_startproc
    sign_return_address
    push x29, x30
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    push x0, x1
    add x0, sp, 32
    mov x1, x29
    push x2, x3
    push x4, x5
    push x6, x7
    push x8, x9
    push x10, x11
    push x12, x13
    push x14, x15
    push x18, xzr
    bl .Lcall_keeping_scalable_registers
    pop x18, xzr
    pop x14, x15
    pop x12, x13
    pop x10, x11
    pop x8, x9
    pop x6, x7
    pop x4, x5
    pop x2, x3
    pop x0, x1
    pop x29, x30
    check_return_address
    ret
    .cfi_endproc

/* These are svcr, smstart and smstop, which older assemblers lack. */
#define STREAMING_STATE s3_3_c4_c2_2
#define START_STREAMING .inst 0xd503437f
#define STOP_STREAMING .inst 0xd503427f
/* Vectors of more bytes than this do not fit on the signal stack. */
#define LONGEST_KEPT_VECTOR 64

/* Stores or loads, at x11, the SVE registers that may be live at a call: all 16 predicates, and
 * then z0 to z23. */
.macro move_scalable_registers move
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        \move p\number, [x11, \number, mul vl]
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23
        \move z\number, [x11, \number + 2, mul vl]
    .endr
.endm

/* Calls x16, and keeps the SVE registers if the processor has them. The C may make a system call,
 * which clears SVE's predicates and the upper parts of its vectors. A system call also ends SME's
 * streaming mode, which clears all of them.
 *
 * * The registers would take much of a fibre's stack. So they go to the far end of the thread's
 * signal stack, which lies before its counters. They go on the program's stack only if they are
 * very long, or if the first word of that room says that it is taken. */
.Lcall_keeping_scalable_registers:
    .cfi_startproc
    .arch armv8.2-a+sve
    adrp x10, __instrument_image
    add x10, x10, :lo12:__instrument_image
    ldrb w9, [x10, IMAGE_HAS_SME]
    cbz w9, 1f
    mrs x9, STREAMING_STATE
    and x9, x9, 1
1:  ldrb w10, [x10, IMAGE_HAS_SVE]
    orr w10, w10, w9
    cbnz w10, 2f
    br x16
2:  sign_return_address
    push x29, x30
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    push x9, xzr
    mov x29, sp
    .cfi_def_cfa_register x29
#ifndef __ANDROID__
    adrp x10, __instrument_image
    add x10, x10, :lo12:__instrument_image
    ldr x12, [x10, IMAGE_BASE_BLOCK]
    cbz x12, 5f
    rdvl x12, 1
    cmp x12, LONGEST_KEPT_VECTOR
    b.hi 5f
    mrs x11, tpidr_el0
    ldr x11, [x11, COUNTERS_AT_THREAD_POINTER]
    cbz x11, 5f
    ldr x12, [x10, IMAGE_SIGNAL_STACK_BYTES]
    sub x11, x11, x12
    ldr x12, [x11]
    cbnz x12, 5f
    str x29, [x11], 16
    b 6f
#endif
5:  addvl sp, sp, -26
    sub sp, sp, 16
    add x11, sp, 16
6:  str x11, [x29, 8]
    move_scalable_registers str
    cbz w9, 3f
    STOP_STREAMING
3:  blr x16
    ldp x9, x11, [x29]
    cbz w9, 4f
    START_STREAMING
4:  move_scalable_registers ldr
    str xzr, [x11, -16]
    mov sp, x29
    .cfi_def_cfa_register sp
    pop x9, xzr
    pop x29, x30
    check_return_address
    ret
    .cfi_endproc
