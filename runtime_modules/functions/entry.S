/* The entry point of a static program that is linked without libc's start files. Nothing in such a
 * program runs constructors, so this starts the runtime, and then goes on to the program's own entry
 * point. The link names that one __instrument_program_entry.
 *
 * The project may have added libc's start files by hand. Then the runtime must wait for libc, which
 * will run its constructor. */
    .weak __libc_start_main
    .hidden __instrument_start_without_libc

    .text
    .balign 16
    .globl __instrument_first_entry
    .hidden __instrument_first_entry
    .type __instrument_first_entry, %function
__instrument_first_entry:
#if defined(__x86_64__)
    endbr64
    cmpq $0, __libc_start_main@GOTPCREL(%rip)
    jne __instrument_program_entry
    mov %rsp, %rdi
    push %rdx /* the ABI's function for atexit; twice, to keep the stack aligned */
    push %rdx
    call __instrument_start_without_libc
    pop %rdx
    pop %rdx
    /* The kernel starts a program with zeros in its registers. */
    .irp register, %eax, %ecx, %esi, %edi, %r8d, %r9d, %r10d, %r11d
        xor \register, \register
    .endr
    jmp __instrument_program_entry
#elif defined(__aarch64__)
    hint 34 /* bti c */
    adrp x16, :got:__libc_start_main
    ldr x16, [x16, :got_lo12:__libc_start_main]
    cbnz x16, 1f
    mov x19, x0 /* the ABI's function for atexit */
    mov x0, sp
    bl __instrument_start_without_libc
    mov x0, x19
    /* The kernel starts a program with zeros in its registers. */
    .irp number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 30
        mov x\number, 0
    .endr
1:  b __instrument_program_entry
#endif
    .size __instrument_first_entry, . - __instrument_first_entry

#include "core/notes.S"
