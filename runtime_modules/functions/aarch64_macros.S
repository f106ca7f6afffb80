/* The steps that the hooks on aarch64 are made of, and the macros that define a routine. aarch64.S
 * says which registers a hook may change. */
#include <sys/syscall.h>

#include "core/layout.h"
#include "hooks_layout.h"
#include "symbol_macros.S"

#define LANDING_PAD hint 34 /* bti c */
/* chkfeat x16, which clears bit 0 of x16 if the thread has a guarded control stack. */
#define CHECK_FEATURES hint 40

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
