/* The hooks on aarch64, with their fast paths. aarch64.c shows the sites that call them.
 *
 * A hook may change x16, x17 and the flags, as any call may. A fast path leaves every rare case to
 * hooks.c, before it has changed any state. For C, the hook lays out the stack as x86-64 has it:
 * the end of the site, then the function's return address, then the caller's stack. */

/* This section must not be in a COMDAT group. The linker would drop all but one copy of it, even a
 * copy whose symbols have been made local, and which code therefore still needs. */
    .section .text.instrument_hooks, "ax", %progbits
    define __instrument_hooks_start

/* The entry hook. x30 is the end of the site's call, and x17 is the function's own return address.
 * The site's word of the shadow says whether to time the call or only to count it. */
hook __instrument_entry, __instrument_real_entry
    .cfi_return_column x17
    find_base_block .Lentry_inactive
    push x0, x1
    read_shadow .Lentry_no_shadow
    cmp w1, 0
    b.le .Lentry_no_counter
    /* The word is the offset of an inline counter. Leave the thread's counters in x16. */
#ifdef __ANDROID__
    push x1, xzr
    find_thread 3f
    ldr x16, [x16, THREAD_COUNTERS]
3:  pop x1, x0
#else
    mrs x16, tpidr_el0
    ldr x16, [x16, COUNTERS_AT_THREAD_POINTER]
#endif
    cbz x16, .Lentry_in_c
    ldr x0, [x16, x1]
    add x0, x0, 1
    str x0, [x16, x1]
.Lentry_done:
    .cfi_remember_state
    pop x0, x1
    return_past_counter
    .cfi_restore_state

.Lentry_no_shadow:
    mov w1, 0
.Lentry_no_counter:
    if_counts_callers .Lentry_with_caller
    cbz w1, .Lentry_timed
    /* The function is demoted. Count the call in the thread's block: see core/call_counts.c. */
    find_thread .Lentry_in_c
    read_shadow .Lentry_done
    tbz w1, 31, .Lentry_in_c /* another thread has just changed it */
    mvn w1, w1 /* the frame's number */
    ldr x0, [x16, THREAD_COUNT_BLOCK_LIMIT]
    cmp x0, x1, lsr COUNT_BLOCK_BITS
    b.ls .Lentry_in_c
    ldr x16, [x16, THREAD_COUNT_BLOCKS]
    lsr x0, x1, COUNT_BLOCK_BITS
    ldr x16, [x16, x0, lsl 3]
    cbz x16, .Lentry_in_c
    and x1, x1, COUNT_BLOCK_ENTRIES - 1
    ldr x0, [x16, x1, lsl 3]
    add x0, x0, 1
    str x0, [x16, x1, lsl 3]
.Lentry_counted:
    and x0, x0, PATCH_CHECK_PERIOD - 1
    cmp x0, WARM_CALLS
    b.ne .Lentry_done
    call_c .Lrequest_patch, x30, x17
    b .Lentry_done

    /* Count the pair: see callers.c. Its entry also leads to a demoted function's own count. */
.Lentry_with_caller:
    push x2, x3
    push x1, xzr
    find_thread .Lentry_new_pair
    count_pair .Lentry_new_pair
    .cfi_remember_state
    pop x1, x0
    mov x0, x2
    pop x2, x3
    cbz w1, .Lentry_timed_in_thread
    mov x1, x0
    ldr x0, [x1]
    add x0, x0, 1
    str x0, [x1]
    b .Lentry_counted
    .cfi_restore_state
.Lentry_new_pair:
    pop x1, x0
    pop x2, x3
    call_c .Lenter_with_caller, x30, x17
    b .Lentry_done

    /* The function is timed. Mark the thread's state as busy, so that hooks in signal handlers
     * leave it alone. */
.Lentry_timed:
    find_thread .Lentry_in_c
.Lentry_timed_in_thread:
    ldr x0, [x16, THREAD_BUSY]
    cbnz x0, .Lentry_in_c
    mov x1, sp
    str x1, [x16, THREAD_BUSY]
    push x2, x3
    push x4, x5
    /* Look in the call cache, as call_cache_entry_for() does. x2 is the innermost timed call, x3
     * its node, and x0 the caller's key. x4 ends as the new call's node. */
    ldr x2, [x16, THREAD_TOP]
    ldp x0, x3, [x2, ACTIVATION_STACK_ADDRESS]
    sub x0, x0, x1
    and x0, x0, -8
    ror x0, x0, 64 - FRAME_SIZE_ROTATION
    add x0, x0, x17
    add w4, w30, w0
    add w4, w4, w3
    mov w5, HASH_MULTIPLIER & 0xffff
    movk w5, HASH_MULTIPLIER >> 16, lsl 16
    mul w4, w4, w5
    ldp x1, x5, [x16, THREAD_CALL_CACHE]
    and w4, w5, w4, lsr CALL_CACHE_HASH_SHIFT
    add x4, x1, x4
    ldp x1, x5, [x4, CALL_CACHE_SITE]
    cmp x1, x30
    ccmp x5, x0, 0, eq
    ldp x1, x4, [x4, CALL_CACHE_PARENT]
    ccmp x1, x3, 0, eq
    b.ne .Lentry_release
    /* C must take over if the stack of timed calls is full, or if a probe is due. */
    ldr x0, [x16, THREAD_LAST_SLOT]
    cmp x0, x2
    b.eq .Lentry_release
    ldr x0, [x16, THREAD_COUNTDOWN]
    subs x0, x0, 1
    str x0, [x16, THREAD_COUNTDOWN]
    b.mi .Lentry_release
    /* Charge the interval to the caller, count the call, and push it. */
    read_interval x5, .Lentry_release
    str x0, [x2, ACTIVATION_SIZE + ACTIVATION_ENTERED_AT]
    charge x3, x5
    ldr x5, [x4, NODE_RECORD]
    ldr x0, [x5, NODE_RECORD_CALLS]
    add x0, x0, 1
    str x0, [x5, NODE_RECORD_CALLS]
    add x0, sp, 5 * 8 /* where call_c would put the function's return address */
    stp x0, x4, [x2, ACTIVATION_SIZE]!
    str x2, [x16, THREAD_TOP]
    show_position x4
    .cfi_remember_state
    str xzr, [x16, THREAD_BUSY]
    pop x4, x5
    pop x2, x3
    ldr x0, [x16, THREAD_OPEN_CALLS]
    cbz x0, .Lentry_done
    call_c .Lshow_entry, x30, x17
    b .Lentry_done
    .cfi_restore_state
.Lentry_release:
    str xzr, [x16, THREAD_BUSY]
    pop x4, x5
    pop x2, x3
.Lentry_in_c:
    call_c .Lenter, x30, x17
    b .Lentry_done

    /* The image does not record, so count down to the next removal of hooks: see dormant.c. Threads
     * may race on the countdown. It is stored whole, so it can never pass zero. */
.Lentry_count_down:
    .cfi_def_cfa_offset 0
    push x0, x1
    subs w0, w16, 1
    adrp x16, __instrument_image + IMAGE_DORMANT_COUNTDOWN
    str w0, [x16, :lo12:__instrument_image + IMAGE_DORMANT_COUNTDOWN]
    b.ne 1f
    call_c .Lremove_hooks, x30, x17
1:  pop x0, x1
    b .Lentry_inactive_done
.Lentry_inactive:
    adrp x16, __instrument_image + IMAGE_DORMANT_COUNTDOWN
    ldr w16, [x16, :lo12:__instrument_image + IMAGE_DORMANT_COUNTDOWN]
    cbnz w16, .Lentry_count_down
.Lentry_inactive_done:
    mov x16, 1
    CHECK_FEATURES
    cbz x16, 1f
    return_past_counter
    /* A guarded control stack forbids a return past the site's counter, and so a process that has
     * one never records. Return to the counter instead. It has never been given an offset, so it
     * adds to the word at x16, which is an unused one below the stack. Loads and stores ignore the
     * top bit, which tells a sled with a guard to skip the count. */
1:  mov x16, x30
    mov x30, x17
    mov x17, x16
    sub x16, sp, 16
    orr x16, x16, 1 << GUARD_DORMANT_BIT
    ret x17
end_routine __instrument_entry

/* Counts a call of a function whose guard, in x16, is set: see aarch64_guards.c. x17 is the
 * function's own return address. Only direct calls come here, so it needs no landing pad. */
    .balign 16
    .type __instrument_count, %function
    define __instrument_count
    .cfi_startproc
    .cfi_register x30, x17
    push x17, x30
    .cfi_rel_offset x30, 0
#ifdef __ANDROID__
    /* This is find_thread, but it looks only at the first block in the bucket. */
    mrs x17, tpidr_el0
    eor x30, x17, x17, lsr BINDING_HASH_FOLD
    bfxil x16, x30, BINDING_HASH_SHIFT, BINDING_HASH_BITS
    ubfiz x30, x16, 3, GUARD_DISTANCE_SHIFT
    ldr x30, [x30, BLOCK_BUCKETS]
    add x16, x30, x16, lsr GUARD_DISTANCE_SHIFT
    ldr x30, [x30, BINDING_OWNER]
    cmp x30, x17
    b.ne 1f
    ldr x30, [x16]
    add x30, x30, 1
    str x30, [x16]
#else
    mrs x17, tpidr_el0
    ldr x17, [x17, COUNTERS_AT_THREAD_POINTER]
    cbz x17, 1f
    ldr x30, [x17, x16]
    add x30, x30, 1
    str x30, [x17, x16]
#endif
    .cfi_remember_state
    pop x30, x17
    .cfi_restore x30
    ret x17
    .cfi_restore_state
    /* Leave the call to the entry hook, as if the site had called that. */
1:  pop x17, x30
    .cfi_register x30, x17
    sub x30, x30, COUNTER_CODE_SIZE
    b __instrument_entry
end_routine __instrument_count

/* The exit hook before a tail call. The site has pushed two registers, and x17 is the function's
 * return address. */
hook __instrument_tail, __instrument_real_tail
    .cfi_return_column x17
    .cfi_def_cfa_offset 16
    find_base_block .Ltail_return
    push x0, x1
    if_counts_callers .Ltail_with_caller
.Ltail_without_pair:
    find_thread .Ltail_done
.Ltail_in_thread:
    end_call 24, .Ltail_done, may_be_tail_call=1
    call_c .Ltail_call, x30, x17
.Ltail_done:
    .cfi_remember_state
    pop x0, x1
.Ltail_return:
    mov x16, x30
    mov x30, x17
    ret x16
    .cfi_restore_state

.Ltail_with_caller:
    check_for_return
    b.eq .Ltail_without_pair
    push x2, x3
    find_thread .Ltail_new_pair
    count_pair .Ltail_new_pair
    .cfi_remember_state
    pop x2, x3
    b .Ltail_in_thread
    .cfi_restore_state
.Ltail_new_pair:
    pop x2, x3
    call_c .Ltail_call_with_caller, x30, x17
    b .Ltail_done
end_routine __instrument_tail

/* The exit hook. A function jumps here in place of returning. */
hook __instrument_exit, __instrument_real_exit
    find_base_block .Lexit_return
    push x0, x1
    find_thread .Lexit_done
    end_call 8, .Lexit_done
    call_c .Lleave, x17, x30
.Lexit_done:
    pop x0, x1
.Lexit_return:
    ret
end_routine __instrument_exit

/* A patched function jumps here instead, because a branch may only be replaced by a branch. */
    define __instrument_return
    .cfi_startproc
    ret
    .cfi_endproc

/* The C is in another section, which only a branch can reach from any distance. */
.Lenter:
    LANDING_PAD
    b __instrument_enter
.Lenter_with_caller:
    LANDING_PAD
    b __instrument_enter_with_caller
.Lshow_entry:
    LANDING_PAD
    b __instrument_show_entry
.Lrequest_patch:
    LANDING_PAD
    b __instrument_request_patch
.Lremove_hooks:
    LANDING_PAD
    b __instrument_remove_hooks
.Ltail_call:
    LANDING_PAD
    b __instrument_tail_call
.Ltail_call_with_caller:
    LANDING_PAD
    b __instrument_tail_call_with_caller
.Lleave:
    LANDING_PAD
    b __instrument_leave

#include "aarch64_registers.S"

    define __instrument_hooks_end
