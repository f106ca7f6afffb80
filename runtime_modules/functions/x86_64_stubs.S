/* The routines on x86-64 through which libc and the kernel enter the runtime. They are resident:
 * they outlive the image, as core/resident.c explains. Each ends in a jump, and so leaves no frame
 * on the stack, except around a call that may wait. The macros come from x86_64_macros.S. */
    .text

/* The stubs: one of REDIRECT_SIZE bytes for each function in watched.h. Each passes its number and
 * the call's arguments to __instrument_redirect(), and does what this returns: see Redirection. */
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
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .irp register, %rax, %rax, %r9, %r8, %rcx, %rdx, %rsi, %rdi
        push \register
    .endr
    mov %r11d, %edi
    mov %rsp, %rsi
    mov %rbp, %rdx
    call __instrument_redirect
    mov %rax, %r11
    test %rdx, %rdx
    .irp register, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax, %rax
        pop \register
    .endr
    jnz .Lcall_and_end_wait
    .cfi_remember_state
    pop %rbp
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    jmp *%r11
    .cfi_restore_state
.Lcall_and_end_wait:
    push 24(%rbp) /* No such function has more than two arguments on the stack. */
    push 16(%rbp)
    call *%r11
    mov %rax, (%rsp)
    mov %rdx, 8(%rsp)
    mov %rbp, %rdi
    mov %eax, %esi
    call __instrument_wait_end
    pop %rax
    pop %rdx
    pop %rbp
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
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
