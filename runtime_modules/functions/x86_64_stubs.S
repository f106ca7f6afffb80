/* The routines on x86-64 through which libc and the kernel enter the runtime. They are resident:
 * they outlive the image, as core/resident.c explains. Each ends in a jump, and so leaves no frame
 * on the stack. The macros come from x86_64.S. */
    .text

/* The stubs: one of REDIRECT_SIZE bytes for each function in watched.h. Each passes its number and
 * the call's arguments to __instrument_redirect(), and jumps to the address that this returns. */
routine __instrument_redirects
    .set .Lindex, 0
    .rept REDIRECT_COUNT
        .if .Lindex
            .balign REDIRECT_SIZE
            endbr64
        .endif
        mov $.Lindex, %r11d
        jmp .Lredirect
        .set .Lindex, .Lindex + 1
    .endr
.Lredirect:
    .irp register, %rax, %r9, %r8, %rcx, %rdx, %rsi, %rdi
        push \register
        .cfi_adjust_cfa_offset 8
    .endr
    mov %r11d, %edi
    mov %rsp, %rsi
    call __instrument_redirect
    mov %rax, %r11
    .irp register, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax
        pop \register
        .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11
end_routine __instrument_redirects

/* A new thread starts here, and goes on to the program's routine: see new_threads.c. */
routine __instrument_thread_entry
    push %rax
    .cfi_adjust_cfa_offset 8
    call __instrument_thread_begin
    pop %rdi
    .cfi_adjust_cfa_offset -8
    mov %rdx, %rdi
    jmp *%rax
end_routine __instrument_thread_entry

/* The kernel enters the forwarder of handlers.c here. This adds the stack pointer as an argument,
 * which C cannot find exactly. */
routine __instrument_forwarder
    mov %rsp, %rcx
    jmp __instrument_forward_signal
end_routine __instrument_forwarder

/* faults.c sends a hook here, to make it return from wherever it is. */
    define __instrument_just_return
    ret
