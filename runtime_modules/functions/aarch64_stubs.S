/* The routines on aarch64 through which libc and the kernel enter the runtime. They are resident:
 * they outlive the image, as core/resident.c explains. Each ends in a jump, and so leaves no frame
 * on the stack, except around a call that may wait. The macros come from aarch64_macros.S. */
    .text

/* The stubs: one of REDIRECT_SIZE bytes for each function in watched.h. Each passes its number and
 * the call's arguments to __instrument_redirect(), and does what this returns: see Redirection. */
routine __instrument_redirects
    .set .Lindex, 0
    .rept REDIRECT_COUNT
        .if .Lindex
            .balign REDIRECT_SIZE
            LANDING_PAD
        .endif
        mov x17, .Lindex
        b .Lredirect
        .set .Lindex, .Lindex + 1
    .endr
.Lredirect:
    sign_return_address
    push x29, x30
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    push x8, xzr
    push x6, x7
    push x4, x5
    push x2, x3
    push x0, x1
    mov x0, x17
    mov x1, sp
    mov x2, x29
    bl __instrument_redirect
    mov x16, x0
    mov x17, x1
    pop x0, x1
    pop x2, x3
    pop x4, x5
    pop x6, x7
    pop x8, x9
    cbnz x17, .Lcall_and_end_wait
    .cfi_remember_state
    pop x29, x30
    .cfi_restore x29
    .cfi_restore x30
    check_return_address
    br x16
    .cfi_restore_state
.Lcall_and_end_wait:
    blr x16
    push x0, x1
    mov x1, x0
    mov x0, x29
    bl __instrument_wait_end
    pop x0, x1
    pop x29, x30
    .cfi_restore x29
    .cfi_restore x30
    check_return_address
    ret
end_routine __instrument_redirects

/* A new thread starts here, and goes on to the program's routine: see new_threads.c. */
routine __instrument_thread_entry
    sign_return_address
    push x29, x30
    .cfi_rel_offset x30, 8
    bl __instrument_thread_begin
    pop x29, x30
    .cfi_restore x30
    check_return_address
    mov x16, x0
    mov x0, x1
    br x16
end_routine __instrument_thread_entry

/* The kernel enters the forwarder of handlers.c here. This adds the stack pointer as an argument,
 * which C cannot find exactly. */
routine __instrument_forwarder
    mov x3, sp
    b __instrument_forward_signal
end_routine __instrument_forwarder
