/* The steps that the hooks on x86-64 are made of, and the macros that define a routine. x86_64.S
 * says which registers a hook may change. */
#include <sys/syscall.h>

#include "core/layout.h"
#include "hooks_layout.h"
#include "symbol_macros.S"

#define OPCODE_OF_RETURN 0xc3

.macro routine name
    .balign 16
    .type \name, @function
    define \name
    .cfi_startproc
    endbr64
.endm

/* Starts a hook, on a cache line of its own. The stand-in hooks in an object library's files reach
 * it by its second name: see as-x86_64.in. */
.macro hook name, second_name
    .balign 64
    define \second_name
    routine \name
.endm

/* Saves registers in the red zone, after the `count` that are there already. */
.macro borrow_after count, registers:vararg
    .set .Lslot, -8 * \count
    .irp register, \registers
        .set .Lslot, .Lslot - 8
        mov \register, .Lslot(%rsp)
    .endr
.endm

.macro borrow registers:vararg
    borrow_after 0, \registers
.endm

/* Restores borrowed registers, which must be named in the order in which they were borrowed. */
.macro give_back registers:vararg
    .set .Lslot, 0
    .irp register, \registers
        .set .Lslot, .Lslot - 8
        mov .Lslot(%rsp), \register
    .endr
.endm

/* Leaves the calling thread's state in %rcx. Jumps to `inactive` if the image does not record, and
 * to `unbound` if the thread has no state of its own. Uses %rax. */
.macro find_thread inactive, unbound
    mov __instrument_image + IMAGE_BASE_BLOCK(%rip), %rcx
    test %rcx, %rcx
    jz \inactive
    mov %fs:0, %rax
    cmp %gs:BINDING_OWNER(%rcx), %rax
    jne \unbound
    mov %gs:BINDING_THREAD(%rcx), %rcx
.endm

/* Leaves the time in %rdx, and the ticks since the last event in %rax. Jumps to `too_long` if the
 * interval is so long that C should ask how much of it was spent waiting. */
.macro read_interval too_long
    rdtsc
    shl $32, %rdx
    or %rax, %rdx
    mov %rdx, %rax
    sub THREAD_CHARGED_AT(%rcx), %rax
    cmp THREAD_LONG_INTERVAL(%rcx), %rax
    jae \too_long
.endm

/* Says in the file that `node` has been the innermost timed call since the last event, as
 * thread_clear_busy() does. Uses %rax and %rdx. */
.macro show_position node
    mov NODE_INDEX(\node), %edx
    mov THREAD_RECORD(%rcx), %rax
    mov %edx, THREAD_RECORD_NODE(%rax)
    mov THREAD_CHARGED_AT(%rcx), %rdx
    mov %rdx, THREAD_RECORD_MOVED_AT(%rax)
.endm

/* Looks for the hook's pair in the call cache of the thread at %rcx, as pair_find() does. Leaves the
 * entry's count in %rcx and its total in %rsi, or else jumps to `missing`. Uses %rax and %rdi. */
.macro find_pair missing
    mov (%rsp), %rax
    mov 8(%rsp), %rsi
    lea (%rax, %rsi, 2), %edi
    imul $HASH_MULTIPLIER, %edi, %edi
    shr $CALL_CACHE_HASH_SHIFT, %edi
    and THREAD_CALL_CACHE_MASK(%rcx), %edi
    and $~CALL_CACHE_ENTRY_SIZE, %edi
    add THREAD_CALL_CACHE(%rcx), %rdi
    mov CALL_CACHE_COUNT(%rdi), %rcx
    cmp CALL_CACHE_CALLER(%rdi), %rsi
    jne 1f
    cmp CALL_CACHE_SITE(%rdi), %rax
    je 2f
1:  add $CALL_CACHE_ENTRY_SIZE, %rdi
    mov CALL_CACHE_COUNT(%rdi), %rcx
    cmp CALL_CACHE_CALLER(%rdi), %rsi
    jne \missing
    cmp CALL_CACHE_SITE(%rdi), %rax
    jne \missing
2:  mov CALL_CACHE_TOTAL(%rdi), %rsi
    cmp CALL_CACHE_COUNT(%rdi), %rcx /* A signal handler may have replaced the entry meanwhile. */
    jne \missing
.endm

#define COUNT_REGISTERS %rax, %rcx, %rdx

/* Calls target(address of the hook's return address, the program's %rbp), and then returns from the
 * hook. It keeps all the registers that C may change. */
.macro call_c_and_return target
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .irp register, %rax, %rcx, %rdx, %rsi, %rdi, %r8, %r9, %r10, %r11
        push \register
    .endr
    and $-16, %rsp
    lea 8(%rbp), %rdi
    mov (%rbp), %rsi
    call \target
    lea -9 * 8(%rbp), %rsp
    .irp register, %r11, %r10, %r9, %r8, %rdi, %rsi, %rdx, %rcx, %rax
        pop \register
    .endr
    pop %rbp
    .cfi_def_cfa %rsp, 8
    ret
.endm
