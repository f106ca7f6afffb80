/* The hooks on aarch64, with their fast paths. aarch64.c shows the sites that call them.
 *
 * A hook may change x16, x17 and the flags, as any call may. A fast path leaves every rare case to
 * hooks.c, before it has changed any state. For C, the hook lays out the stack as x86-64 has it:
 * the end of the site, then the function's return address, then the caller's stack. */
#include <sys/syscall.h>

#include "core/layout.h"
#include "hooks_layout.h"

#define LANDING_PAD hint 34 /* bti c */
/* chkfeat x16, which clears bit 0 of x16 if the thread has a guarded control stack. */
#define CHECK_FEATURES hint 40

/* Defines a symbol. It is weak, so that a link may hold several copies of the runtime. */
.macro define name
    .weak \name
    .hidden \name
\name:
.endm

.macro routine name
    .balign 16
    .type \name, %function
    define \name
    .cfi_startproc
    LANDING_PAD
.endm

/* Starts a hook. The stand-in hooks in an object library's files reach it by its second name: see
 * as-aarch64.in. */
.macro hook name, second_name
    .balign 16
    define \second_name
    routine \name
.endm

.macro end_routine name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro push first, second
    stp \first, \second, [sp, -16]!
    .cfi_adjust_cfa_offset 16
.endm

.macro pop first, second
    ldp \first, \second, [sp], 16
    .cfi_adjust_cfa_offset -16
.endm

/* Leaves the base block in x16. Jumps to `inactive` if the image does not record. */
.macro find_base_block inactive
    adrp x16, __instrument_image + IMAGE_BASE_BLOCK
    ldr x16, [x16, :lo12:__instrument_image + IMAGE_BASE_BLOCK]
    cbz x16, \inactive
.endm

/* Replaces the base block in x16 by the calling thread's state, from the hash table of
 * core/binding_table.c. Jumps to `unbound` if the thread has no state. Uses x0 and x1. */
.macro find_thread unbound
    mrs x0, tpidr_el0
    eor x1, x0, x0, lsr BINDING_HASH_FOLD
    ubfx x1, x1, BINDING_HASH_SHIFT, BINDING_HASH_BITS
    add x16, x16, x1, lsl 3
    ldr x16, [x16, BLOCK_BUCKETS]
    cbz x16, \unbound
1:  ldr x1, [x16, BINDING_OWNER]
    cmp x0, x1
    b.eq 2f
    ldr x16, [x16, BINDING_NEXT]
    cbnz x16, 1b
    b \unbound
2:  ldr x16, [x16, BINDING_THREAD]
.endm

/* Leaves the site's word of the shadow (see demotion.c) in w1. Jumps to `none` if the image has no
 * shadow yet. Uses x0. */
.macro read_shadow none
    adrp x0, __instrument_image + IMAGE_SHADOW
    ldr x0, [x0, :lo12:__instrument_image + IMAGE_SHADOW]
    cbz x0, \none
    add x0, x0, x30, lsr SHADOW_SHIFT
    lsl x0, x0, 2
    ldr w1, [x0]
.endm

/* Jumps to `target` in the `callers` mode. Uses x0. */
.macro if_counts_callers target
    adrp x0, __instrument_image + IMAGE_COUNTS_CALLERS
    ldrb w0, [x0, :lo12:__instrument_image + IMAGE_COUNTS_CALLERS]
    cbnz w0, \target
.endm

/* Compares the keys of the call cache's entry at x2 with the hook's pair, after it has loaded the
 * entry's count into x3. Uses x0 and x1. */
.macro compare_pair
    ldr x3, [x2, CALL_CACHE_COUNT]
    ldp x0, x1, [x2, CALL_CACHE_SITE]
    cmp x0, x30
    ccmp x1, x17, 0, eq
.endm

/* Looks for the hook's pair in the call cache of the thread at x16, as pair_find() does, and counts
 * it. Leaves the entry's total in x2, or else jumps to `missing`. Uses x0 to x3. */
.macro count_pair missing
    add w0, w30, w17, lsl 1
    mov w1, HASH_MULTIPLIER & 0xffff
    movk w1, HASH_MULTIPLIER >> 16, lsl 16
    mul w0, w0, w1
    ldp x2, x1, [x16, THREAD_CALL_CACHE]
    and w0, w1, w0, lsr CALL_CACHE_HASH_SHIFT
    and w0, w0, ~CALL_CACHE_ENTRY_SIZE
    add x2, x2, x0
    compare_pair
    b.eq 1f
    add x2, x2, CALL_CACHE_ENTRY_SIZE
    compare_pair
    b.ne \missing
1:  ldp x2, x0, [x2, CALL_CACHE_TOTAL]
    cmp x0, x3 /* A signal handler may have replaced the entry meanwhile. */
    b.ne \missing
    ldr x0, [x3]
    add x0, x0, 1
    str x0, [x3]
.endm

/* Leaves the time in x0, and the ticks since the last event in x1. Jumps to `too_long` if the
 * interval is so long that C should ask how much of it was spent waiting. */
.macro read_interval scratch, too_long
    mrs x0, cntvct_el0
    ldp x1, \scratch, [x16, THREAD_CHARGED_AT]
    sub x1, x0, x1
    cmp x1, \scratch
    b.hs \too_long
.endm

/* Charges that interval to a node. Uses x0. */
.macro charge node, scratch
    str x0, [x16, THREAD_CHARGED_AT]
    ldr \scratch, [\node, NODE_RECORD]
    ldr x0, [\scratch, NODE_RECORD_TICKS]
    add x0, x0, x1
    str x0, [\scratch, NODE_RECORD_TICKS]
.endm

/* Records the duration of the innermost timed call, as latest_call_replace() does. Its node is in
 * x2, and it ends at the tick in x0. Jumps to `needs_c` instead for a call that call_record() would
 * do more with. Uses x3 to x7. */
.macro replace_latest_call needs_c
    ldr x3, [x16, THREAD_OPEN_CALLS]
    cbnz x3, \needs_c
    ldr x3, [x2, NODE_DURATIONS]
    cbz x3, \needs_c
    ldr x4, [x3, DURATIONS_LATEST]
    cbz x4, \needs_c
    ldr w4, [x4, LISTED_CALL_TICKS]
    /* Leave the latest call's octave in x6, and its bucket in x5. */
    add x5, x4, LATENCY_BUCKETS
    clz x6, x5
    mov x7, 63 - LATENCY_BUCKET_BITS
    sub x6, x7, x6
    lsr x5, x5, x6
    and x5, x5, LATENCY_BUCKETS - 1
    and x7, x6, LATENCY_ROW_CACHE - 1
    add x7, x3, x7, lsl 3
    ldr x7, [x7, DURATIONS_ROWS]
    cbz x7, \needs_c
    add x5, x7, x5, lsl 2
    bfi x6, x4, 32, 32 /* Its ticks go into the upper half, which frees x4. */
    ldr w4, [x7, LATENCY_ROW_OCTAVE]
    cmp w4, w6
    b.ne \needs_c
    ldr x7, [x7, LATENCY_ROW_LONGEST]
    cmp x7, x6, lsr 32
    b.lo \needs_c
    ldr x4, [x16, THREAD_TOP]
    ldr x4, [x4, ACTIVATION_ENTERED_AT]
    sub x4, x0, x4
    ldr x7, [x3, DURATIONS_SLOW_TICKS]
    cmp x4, x7
    b.hs \needs_c
    ldr w7, [x5, LATENCY_ROW_COUNTS]
    adds w7, w7, 1
    b.cs \needs_c
    str w7, [x5, LATENCY_ROW_COUNTS]
    ldr x3, [x3, DURATIONS_LATEST]
    str w4, [x3, LISTED_CALL_TICKS]
.endm

/* Says in the file that `node` has been the innermost timed call since the last event, as
 * thread_clear_busy() does. Uses x0 and x1. */
.macro show_position node
    ldr x0, [x16, THREAD_RECORD]
    ldr w1, [\node, NODE_INDEX]
    str w1, [x0, THREAD_RECORD_NODE]
    ldr x1, [x16, THREAD_CHARGED_AT]
    str x1, [x0, THREAD_RECORD_MOVED_AT]
.endm

/* Sets the flags to equal if a return follows the tail site, as tail_jump_after() finds. The upper
 * half of ret, retaa and retab is 0xd65f. Uses x0. */
.macro check_for_return
    ldrh w0, [x30, 6]
    sub w0, w0, 0xd, lsl 12
    cmp w0, 0x65f
.endm

/* Ends the innermost timed call of the thread at x16 if its return address lies `stack_address`
 * bytes above the stack pointer, and jumps to `done`. It also jumps there if the function is not
 * timed. It falls through for a case that needs C, as a tail call does. Uses x0 and x1. */
.macro end_call stack_address, done, may_be_tail_call=0
    ldr x0, [x16, THREAD_TOP]
    ldr x0, [x0, ACTIVATION_STACK_ADDRESS]
    add x1, sp, \stack_address + 8
    cmp x0, x1
    b.hs \done
    .if \may_be_tail_call
        check_for_return
        b.ne 4f
    .endif
    ldr x0, [x16, THREAD_BUSY]
    cbnz x0, 4f
    mov x0, sp
    str x0, [x16, THREAD_BUSY]
    push x2, x3
    push x4, x5
    push x6, x7
    ldr x0, [x16, THREAD_TOP]
    ldp x0, x2, [x0, ACTIVATION_STACK_ADDRESS]
    sub x1, x1, 8
    cmp x0, x1
    b.ne 3f
    read_interval x3, 3f
    replace_latest_call 3f
    charge x2, x3
    ldr x0, [x16, THREAD_TOP]
    sub x0, x0, ACTIVATION_SIZE
    str x0, [x16, THREAD_TOP]
    ldr x2, [x0, ACTIVATION_NODE]
    show_position x2
    str xzr, [x16, THREAD_BUSY]
    .cfi_remember_state
    pop x6, x7
    pop x4, x5
    pop x2, x3
    b \done
    .cfi_restore_state
3:  str xzr, [x16, THREAD_BUSY]
    pop x6, x7
    pop x4, x5
    pop x2, x3
4:
.endm

/* Calls target(address of the site's end, the program's x29). Needs x0 and x1 pushed. */
.macro call_c target, site_end, return_address
    pop x0, x1
    push \site_end, \return_address
    .cfi_rel_offset \return_address, 8
    adr x16, \target
    bl .Lcall_keeping_registers
    pop \site_end, \return_address
    .cfi_restore \return_address
    push x0, x1
.endm

/* Returns from the entry hook, and gives the function its own return address back. */
.macro return_past_counter
    add x16, x30, COUNTER_CODE_SIZE
    mov x30, x17
    ret x16
.endm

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
#ifndef __ANDROID__ /* where no hook is ever removed */
    adrp x16, __instrument_image + IMAGE_DORMANT_COUNTDOWN
    ldr w16, [x16, :lo12:__instrument_image + IMAGE_DORMANT_COUNTDOWN]
    cbnz w16, .Lentry_count_down
#endif
.Lentry_inactive_done:
    mov x16, 1
    CHECK_FEATURES
    cbz x16, 1f
    return_past_counter
    /* A guarded control stack forbids a return past the site's counter, and so a process that has
     * one never records. Return to the counter instead. It has never been given an offset, so it
     * adds to the word at x16, which is an unused one below the stack. */
1:  mov x16, x30
    mov x30, x17
    mov x17, x16
    sub x16, sp, 16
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
    ubfx x30, x30, BINDING_HASH_SHIFT, BINDING_HASH_BITS
    add x30, x16, x30, lsl GUARD_DISTANCE_BITS + 3
    lsr x30, x30, GUARD_DISTANCE_BITS
    ldr x30, [x30, BLOCK_BUCKETS]
    cbz x30, 1f
    add x16, x30, w16, uxth 3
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
