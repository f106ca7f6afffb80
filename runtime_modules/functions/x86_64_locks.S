/* The usual paths of lock_wrappers.c on x86-64, as code that lock_shortcuts.c copies next to libc.
 * The macros come from x86_64_macros.S.
 *
 * Each starts with a LockShortcut, which says what it is for. It ends with room for a jump to
 * libc's function. In any case but the usual one it jumps to the wrapper, before it has changed any
 * state. The lock is in %rdi, and the function has no other argument. */
    .text

/* Starts a shortcut. It jumps to the label 9 for an unusual case. */
.macro begin_shortcut name
    .balign 8
    define \name
1:  .zero SHORTCUT_HEADER_SIZE
9:  jmp *1b + SHORTCUT_WRAPPER(%rip)
    .org 1b + SHORTCUT_ENTRY
.endm

/* Leaves the thread's record in %rax, and the number of locks that it holds in %edx. GS is read by
 * the one instruction that faults.c knows: see read_thread_block_word(). */
.macro find_held_locks
    mov 1b + SHORTCUT_WORD(%rip), %eax
    mov (%rdi, %rax), %eax
    and 1b + SHORTCUT_MASK(%rip), %eax
    cmp 1b + SHORTCUT_USUAL(%rip), %eax
    jne 9b
    mov 1b + SHORTCUT_GATE(%rip), %rcx
    mov %edi, %eax
    shr $3, %eax
    and $CONTENTION_FLAGS - 1, %eax
    cmpb $0, LOCK_GATE_FLAGS(%rcx, %rax)
    jne 9b
    mov LOCK_GATE_BASE_BLOCK(%rcx), %rsi
    test %rsi, %rsi
    jz 9b
    mov %gs:(%rsi), %rax /* BINDING_OWNER */
    cmp %fs:0, %rax
    jne 9b
    add $X86_64_THREAD_IN_BLOCK + THREAD_RECORD, %rsi
    mov %gs:(%rsi), %rax
    mov THREAD_RECORD_HELD_COUNT(%rax), %edx
.endm

.macro end_shortcut name
    define \name
    .zero 5
    .org 1b + SHORTCUT_SIZE
.endm

begin_shortcut __instrument_take_shortcut
    find_held_locks
    cmp $HELD_LOCK_CAPACITY, %edx
    jae 9b
    mov %rdi, THREAD_RECORD_HELD(%rax, %rdx, 8)
    inc %edx
    mov %edx, THREAD_RECORD_HELD_COUNT(%rax)
end_shortcut __instrument_take_shortcut_end

begin_shortcut __instrument_release_shortcut
    find_held_locks
    dec %edx
    cmp $HELD_LOCK_CAPACITY, %edx
    jae 9b
    cmp %rdi, THREAD_RECORD_HELD(%rax, %rdx, 8)
    jne 9b
    mov %edx, THREAD_RECORD_HELD_COUNT(%rax)
end_shortcut __instrument_release_shortcut_end

/* A semaphore has no holder. This only passes one whose value is above zero. */
begin_shortcut __instrument_semaphore_shortcut
    testl $0x7fffffff, (%rdi)
    jz 9b
end_shortcut __instrument_semaphore_shortcut_end
