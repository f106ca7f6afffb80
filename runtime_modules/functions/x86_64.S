/* The hooks on x86-64, with their fast paths. x86_64.c shows the sites that call them.
 *
 * A hook may change only the flags, because some calling conventions pass values in every other
 * register. A fast path borrows registers: it keeps their values in the red zone, below the stack
 * pointer, and gives them back before it returns. It leaves every rare case to hooks.c, before it
 * has changed any state.
 *
 * If the program takes the GS register for itself, a hook's first use of GS faults, and faults.c
 * makes the hook return. For that, faults.c must know what is borrowed: %rax, %rcx and %rdx if the
 * faulting instruction's base register is %rcx, and otherwise only %rax. */

/* This section must not be in a COMDAT group. The linker would drop all but one copy of it, even a
 * copy whose symbols have been made local, and which code therefore still needs. */
    .section .text.instrument_hooks, "ax", @progbits
    define __instrument_hooks_start

#define ENTRY_REGISTERS %rax, %rcx, %rdx, %rsi, %rdi

/* The entry hook. (%rsp) is the end of its site, and 8(%rsp) is the function's own return address.
 * The site's word of the shadow (see demotion.c) says whether to time the call or only to count
 * it. */
hook __fentry__, __instrument_real_entry
    borrow %rax
    cmpq $0, __instrument_image + IMAGE_SHADOW(%rip)
    je .Lentry_no_shadow
    mov (%rsp), %rax
    shr $SHADOW_SHIFT, %rax
    add __instrument_image + IMAGE_SHADOW(%rip), %rax
    mov (, %rax, 4), %eax
    test %eax, %eax
    jle .Lentry_no_counter
    incq %gs:(%rax) /* The word is the address of an inline counter. */
    give_back %rax
    ret

.Lentry_no_shadow:
    xor %eax, %eax
.Lentry_no_counter:
    cmpb $0, __instrument_image + IMAGE_COUNTS_CALLERS(%rip)
    jne .Lentry_with_caller
    test %eax, %eax
    jz .Lentry_timed
    /* The function is demoted. Count the call in the thread's block: see core/call_counts.c. */
    borrow_after 1, %rcx, %rdx
    mov __instrument_image + IMAGE_BASE_BLOCK(%rip), %rcx
    jrcxz .Lcount_done
    mov %fs:0, %rdx
    cmp %gs:BINDING_OWNER(%rcx), %rdx
    jne .Lcount_slow
    mov %gs:BINDING_THREAD(%rcx), %rcx
    not %eax /* the frame's number */
    mov %eax, %edx
    shr $COUNT_BLOCK_BITS, %edx
    cmp THREAD_COUNT_BLOCK_LIMIT(%rcx), %rdx
    jae .Lcount_slow
    mov THREAD_COUNT_BLOCKS(%rcx), %rcx
    mov (%rcx, %rdx, 8), %rcx
    jrcxz .Lcount_slow
    and $COUNT_BLOCK_ENTRIES - 1, %eax
    incq (%rcx, %rax, 8)
    mov (%rcx, %rax, 8), %eax
    and $PATCH_CHECK_PERIOD - 1, %eax
    cmp $WARM_CALLS, %eax
    je .Lcount_hot
.Lcount_done:
    give_back COUNT_REGISTERS
    ret
.Lcount_slow:
    give_back COUNT_REGISTERS
    jmp .Lentry_in_c
.Lcount_hot:
    give_back COUNT_REGISTERS
.Lrequest_patch:
    call_c_and_return __instrument_request_patch

.Lentry_with_caller:
    /* Count the pair: see callers.c. Its entry also leads to a demoted function's own count. */
    borrow_after 1, %rcx, %rdx, %rsi, %rdi
    mov %eax, %edx
    find_thread .Lentry_inactive, .Lentry_new_pair
    find_pair .Lentry_new_pair
    incq (%rcx)
    test %edx, %edx
    jz .Lentry_timed_borrowed
    incq (%rsi)
    mov (%rsi), %eax
    and $PATCH_CHECK_PERIOD - 1, %eax
    cmp $WARM_CALLS, %eax
    give_back ENTRY_REGISTERS
    je .Lrequest_patch
    ret
.Lentry_new_pair:
    give_back ENTRY_REGISTERS
    call_c_and_return __instrument_enter_with_caller

.Lentry_timed:
    /* Mark the thread's state as busy, so that hooks in signal handlers leave it alone. */
    borrow_after 1, %rcx, %rdx, %rsi, %rdi
.Lentry_timed_borrowed:
    find_thread .Lentry_inactive, .Lentry_slow
    cmpq $0, THREAD_BUSY(%rcx)
    jne .Lentry_slow
    mov %rsp, THREAD_BUSY(%rcx)

    /* Look in the call cache, as call_cache_entry_for() does. %rsi is the innermost timed call,
     * %rdx the caller's key, and %rdi the entry. */
    mov THREAD_TOP(%rcx), %rsi
    mov ACTIVATION_STACK_ADDRESS(%rsi), %rdx
    sub %rsp, %rdx
    and $-8, %rdx
    rol $FRAME_SIZE_ROTATION, %rdx
    add 8(%rsp), %rdx
    mov (%rsp), %rax
    lea (%rax, %rdx), %edi
    add ACTIVATION_NODE(%rsi), %edi
    imul $HASH_MULTIPLIER, %edi, %edi
    shr $CALL_CACHE_HASH_SHIFT, %edi
    and THREAD_CALL_CACHE_MASK(%rcx), %edi
    add THREAD_CALL_CACHE(%rcx), %rdi
    cmp CALL_CACHE_SITE(%rdi), %rax
    jne .Lentry_release
    cmp CALL_CACHE_CALLER(%rdi), %rdx
    jne .Lentry_release
    mov ACTIVATION_NODE(%rsi), %rdx
    cmp CALL_CACHE_PARENT(%rdi), %rdx
    jne .Lentry_release
    /* C must take over if the stack of timed calls is full, or if a probe is due. */
    cmp THREAD_LAST_SLOT(%rcx), %rsi
    je .Lentry_release
    decq THREAD_COUNTDOWN(%rcx)
    js .Lentry_release
    mov CALL_CACHE_NODE(%rdi), %rdi

    /* Charge the interval to the caller, count the call, and push it. */
    read_interval .Lentry_release
    mov %rdx, THREAD_CHARGED_AT(%rcx)
    mov %rdx, ACTIVATION_SIZE + ACTIVATION_ENTERED_AT(%rsi)
    mov ACTIVATION_NODE(%rsi), %rdx
    mov NODE_RECORD(%rdx), %rdx
    add %rax, NODE_RECORD_TICKS(%rdx)
    mov NODE_RECORD(%rdi), %rdx
    incq NODE_RECORD_CALLS(%rdx)
    add $ACTIVATION_SIZE, %rsi
    lea 8(%rsp), %rax
    mov %rax, ACTIVATION_STACK_ADDRESS(%rsi)
    mov %rdi, ACTIVATION_NODE(%rsi)
    mov %rsi, THREAD_TOP(%rcx)
    show_position %rdi
    movq $0, THREAD_BUSY(%rcx)
    cmpq $0, THREAD_OPEN_CALLS(%rcx)
    give_back ENTRY_REGISTERS
    jne .Lentry_in_timeline
    ret
.Lentry_in_timeline:
    call_c_and_return __instrument_show_entry

.Lentry_inactive:
    give_back ENTRY_REGISTERS
    jmp __instrument_inactive
.Lentry_release:
    movq $0, THREAD_BUSY(%rcx)
.Lentry_slow:
    give_back ENTRY_REGISTERS
.Lentry_in_c:
    call_c_and_return __instrument_enter
end_routine __fentry__

#define EXIT_REGISTERS %rax, %rcx, %rdx, %rsi, %rdi, %r8, %r9

/* This and the next record the duration of the call at %rsi, as latest_call_replace() does. Each
 * jumps to `needs_c` instead for a call that call_record() would do more with.
 *
 * This one leaves the frame's Durations in %r9, and in %rdi the address of the count that its latest
 * call belongs to. It changes no state, and uses %rax, %rdx and %r8. */
.macro find_count needs_c
    cmpq $0, THREAD_OPEN_CALLS(%rcx)
    jne \needs_c
    mov ACTIVATION_NODE(%rsi), %r9
    mov NODE_DURATIONS(%r9), %r9
    test %r9, %r9
    jz \needs_c
    mov DURATIONS_LATEST(%r9), %rax
    test %rax, %rax
    jz \needs_c
    mov LISTED_CALL_TICKS(%rax), %eax
    /* Leave the octave in %edx, and LATENCY_BUCKETS + the bucket in %r8. A shift needs %cl. */
    lea LATENCY_BUCKETS(%rax), %r8
    mov %rcx, %rdi
    bsr %r8, %rcx
    sub $LATENCY_BUCKET_BITS, %ecx
    shr %cl, %r8
    mov %ecx, %edx
    mov %rdi, %rcx
    mov %edx, %edi
    and $LATENCY_ROW_CACHE - 1, %edi
    mov DURATIONS_ROWS(%r9, %rdi, 8), %rdi
    test %rdi, %rdi
    jz \needs_c
    cmp LATENCY_ROW_OCTAVE(%rdi), %edx
    jne \needs_c
    cmp LATENCY_ROW_LONGEST(%rdi), %rax
    ja \needs_c
    lea LATENCY_ROW_COUNTS - 4 * LATENCY_BUCKETS(%rdi, %r8, 4), %rdi
    cmpl $-1, (%rdi)
    je \needs_c
.endm

/* This one adds to that count, and makes the call, which ends at the tick in %rdx, the latest. */
.macro replace_latest_call needs_c
    mov %rdx, %r8
    sub ACTIVATION_ENTERED_AT(%rsi), %r8
    cmp DURATIONS_SLOW_TICKS(%r9), %r8
    jae \needs_c
    mov DURATIONS_LATEST(%r9), %r9
    incl (%rdi)
    mov %r8d, LISTED_CALL_TICKS(%r9)
.endm

/* Ends the innermost timed call if its stack address is `stack_address` bytes above the stack
 * pointer, and returns. Falls through, with all given back, for a case that needs C. If
 * `tail_call` is given, it jumps there with %rax borrowed when no return follows the site. */
.macro end_call_and_return stack_address, tail_call
    borrow %rax
    mov __instrument_image + IMAGE_BASE_BLOCK(%rip), %rax
    test %rax, %rax
    jz 7f
    /* This does not check whose block it reads. A thread that has another's block has no timed
     * call, so either way out is right for it. */
    mov %gs:X86_64_THREAD_IN_BLOCK + THREAD_TOP(%rax), %rax
    mov ACTIVATION_STACK_ADDRESS(%rax), %rax
    sub $\stack_address + 8, %rax
    cmp %rsp, %rax
    jb 8f
    give_back %rax /* the function is not timed */
    ret

7:  give_back %rax
    .if \stack_address
        jmp __instrument_inactive
    .else
        ret /* A jump leaves no site to remove. The function's entry hook does that. */
    .endif

8:  .ifnb \tail_call
        mov (%rsp), %rax
        cmpb $OPCODE_OF_RETURN, (%rax)
        jne \tail_call
    .endif
    borrow_after 1, %rcx, %rdx, %rsi, %rdi, %r8, %r9
    find_thread 2f, 6f
    cmpq $0, THREAD_BUSY(%rcx)
    jne 2f
    /* The busy mark must be as deep as an entry hook's. If a longjmp left a higher one behind, the
     * next entry hook would take itself to be in a signal handler. */
    lea \stack_address - 8(%rsp), %rax
    mov %rax, THREAD_BUSY(%rcx)

    mov THREAD_TOP(%rcx), %rsi
    lea \stack_address(%rsp), %rax
    cmp ACTIVATION_STACK_ADDRESS(%rsi), %rax
    jne 5f
    find_count 5f
    read_interval 5f
    replace_latest_call 5f
    mov %rdx, THREAD_CHARGED_AT(%rcx)
    mov ACTIVATION_NODE(%rsi), %rdx
    mov NODE_RECORD(%rdx), %rdx
    add %rax, NODE_RECORD_TICKS(%rdx)
    sub $ACTIVATION_SIZE, %rsi
    mov %rsi, THREAD_TOP(%rcx)
    mov ACTIVATION_NODE(%rsi), %rsi
    show_position %rsi
    movq $0, THREAD_BUSY(%rcx)
2:  give_back EXIT_REGISTERS
    ret

5:  movq $0, THREAD_BUSY(%rcx)
6:  give_back EXIT_REGISTERS
.endm

/* The exit hook. It runs after the function's epilogue, before the return or a tail call. */
hook __return__, __instrument_real_tail
    cmpb $0, __instrument_image + IMAGE_COUNTS_CALLERS(%rip)
    jne .Ltail_with_caller
.Ltail_counted:
    end_call_and_return 8, .Ltail_call
.Lreturn_in_c:
    call_c_and_return __instrument_leave
.Ltail_call:
    give_back %rax
    call_c_and_return __instrument_tail_call
.Ltail_with_caller:
    borrow ENTRY_REGISTERS
    mov (%rsp), %rax
    cmpb $OPCODE_OF_RETURN, (%rax)
    je .Ltail_pair_done
    find_thread .Ltail_pair_done, .Ltail_new_pair
    find_pair .Ltail_new_pair
    incq (%rcx)
    testl $PATCH_CHECK_PERIOD - 1, (%rcx)
    jz .Ltail_pair_hot
.Ltail_pair_done:
    give_back ENTRY_REGISTERS
    jmp .Ltail_counted
.Ltail_pair_hot:
    give_back ENTRY_REGISTERS
    call_c_and_return __instrument_offer_tail_stub
.Ltail_new_pair:
    give_back ENTRY_REGISTERS
    call_c_and_return __instrument_tail_call_with_caller
end_routine __return__

/* The exit hook for code that jumps here, in place of calling __return__ and returning. */
hook __instrument_exit, __instrument_real_exit
    end_call_and_return 0
    call .Lreturn_in_c
    ret
end_routine __instrument_exit

/* The hooks come here in an image that does not record, to count down to the next removal of hooks:
 * see dormant.c. Threads may race on the countdown. It is stored whole, so it can never pass
 * zero. */
    .balign 64
routine __instrument_inactive
    borrow %rax
    mov __instrument_image + IMAGE_DORMANT_COUNTDOWN(%rip), %eax
    sub $1, %eax
    jb .Linactive_done
    mov %eax, __instrument_image + IMAGE_DORMANT_COUNTDOWN(%rip)
    jz .Linactive_due
.Linactive_done:
    give_back %rax
    ret
.Linactive_due:
    give_back %rax
    call_c_and_return __instrument_remove_hooks
end_routine __instrument_inactive

    define __instrument_hooks_end
