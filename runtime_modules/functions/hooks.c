/* The hooks' slow paths, which can deal with any call. The assembly (x86_64.S, aarch64.S) has fast
 * paths for the calls that a thread has seen before, and comes here for the rest.
 *
 * A fast path finds the node of a call in the thread's call cache: a hash table by the site, the
 * caller and the innermost timed call. This file fills that cache.
 *
 * `hook_stack` is the stack pointer inside the hook. hook_stack[0] is the hook's return address,
 * which is the end of its site. hook_stack[1] is the return address of the function that has the
 * site. */
#include "functions.h"

enum { CALL_CACHE_GROWTH = 8, LARGEST_CALL_CACHE = 4096 };

_Static_assert(LARGEST_CALL_CACHE * sizeof(CallCacheEntry) <= 1 << (32 - CALL_CACHE_HASH_SHIFT),
               "hooks_layout.h");

/* Returns a cache entry's `caller`, as hooks_layout.h describes it. */
static uintptr_t caller_key(const Thread *thread, const uintptr_t *hook_stack) {
    uintptr_t size =
        round_down(thread->top->stack_address - (uintptr_t)hook_stack, sizeof(uintptr_t));
    return hook_stack[1] + (size << FRAME_SIZE_ROTATION | size >> (64 - FRAME_SIZE_ROTATION));
}

/* Returns the one entry in which this call can be cached. The fast paths compute the same. */
static CallCacheEntry *call_cache_entry_for(Thread *thread, const uintptr_t *hook_stack) {
    uintptr_t key = hook_stack[0] + caller_key(thread, hook_stack) + (uintptr_t)thread->top->node;
    uintptr_t offset =
        (uint32_t)key * HASH_MULTIPLIER >> CALL_CACHE_HASH_SHIFT & thread->call_cache_mask;
    return (CallCacheEntry *)((char *)thread->call_cache + offset);
}

/* Gives the thread a larger cache, which starts empty. The lock keeps call_caches_clear() out
 * meanwhile. */
NOINLINE static void call_cache_grow(Thread *thread) {
    size_t count = CALL_CACHE_GROWTH * call_cache_size(thread);
    SignalMask mask = lock();
    CallCacheEntry *table = allocate(PROCESS_ALLOCATOR, count * sizeof(CallCacheEntry));
    if (table) {
        thread->call_cache = table;
        thread->call_cache_mask = (count - 1) * sizeof(CallCacheEntry);
    }
    thread->call_cache_misses = 0;
    unlock(mask);
}

/* Counts an eviction. The cache grows if it has had more of them than it has entries. */
static void call_cache_note_eviction(Thread *thread) {
    thread->call_cache_misses++;
    size_t size = call_cache_size(thread);
    if (size < LARGEST_CALL_CACHE && thread->call_cache_misses > size) {
        call_cache_grow(thread);
    }
}

/* The site is cleared first and set last, so that a half-written entry never matches. */
static void call_cache_write(CallCacheEntry *entry, CallCacheEntry value) {
    STORE_RELEASE(entry->site, 0);
    STORE_RELEASE(entry->caller, value.caller);
    STORE_RELEASE(entry->parent, value.parent);
    STORE_RELEASE(entry->node, value.node);
    STORE_RELEASE(entry->site, value.site);
}

/* Notes that this call leads to `node`. */
static void call_cache_store(Thread *thread, const uintptr_t *hook_stack, Node *node) {
    const CallCacheEntry *entry = call_cache_entry_for(thread, hook_stack);
    if (entry->site && entry->node != node) {
        call_cache_note_eviction(thread);
    }
    CallCacheEntry call = {.site = hook_stack[0],
                           .caller = caller_key(thread, hook_stack),
                           .parent = thread->top->node,
                           .node = node};
    call_cache_write(call_cache_entry_for(thread, hook_stack), call);
}

/* Charges the time since the last event, and then ends every timed call that began after
 * `timed_call`. */
static void end_calls_above(Thread *thread, Activation *timed_call, uint64_t now) {
    Node *running = thread->top->node;
    if (running->frame->flags & FRAME_DEMOTED) {
        /* It was demoted during the call, so its exit hook is gone. It ended almost at once. */
        running = timed_call->node;
    }
    stack_charge(thread, running, now);
    while (thread->top > timed_call) {
        if (thread->top->stack_address & STACK_ADDRESS_PROBED) {
            probe_finish(thread->top, now);
        }
        stack_pop(thread);
    }
}

/* Counts a call of a timed function, and starts to time it. A stack walk finds its call path. */
static void begin_call(Thread *thread, Frame *frame, const uintptr_t *hook_stack, uintptr_t fp,
                       uint64_t now) {
    uintptr_t pushed = bytes_pushed_at(hook_stack[0]);
    const uintptr_t *stack_address = (const uintptr_t *)((uintptr_t)(hook_stack + 1) + pushed);
    Walk walk = walk_from_entry(
        thread, frame, registers_after_call(*stack_address, (uintptr_t)(stack_address + 1), fp));
    end_calls_above(thread, walk.timed_call, now);

    Node *caller = walk_node(thread, walk, false);
    Node *node = caller ? tree_child(thread, caller, frame) : NULL;
    if (!node) {
        frame_count_shared(frame); /* The call has no path, but it is still counted. */
        return;
    }
    node->record->calls++;
    tree_note_call_site(node, caller, thread->walk[0].address);
    bool is_over_budget = hooks_are_over_budget(now);
    /* A call is cached only if its return address is in a timed function, and its path follows from
     * the code. Over budget, a function's calls stay out
     * of the cache until it has been kept once, so that each of them is probed. */
    bool is_fixed = walk.depth == walk.tail_depth && !walk.follows_note;
    if (is_fixed && !pushed && (frame->times_kept || !is_over_budget)) {
        call_cache_store(thread, hook_stack, node);
    } else if (walk.depth && !(thread->walk[0].frame->flags & FRAME_COUNTED) &&
               !frame->called_from_outside) {
        frame->called_from_outside = true; /* Its caller has no hooks: see entry_points.c. */
    }
    bool takes_probe = walk.follows_note && !walk.depth && thread->tail_call.probed.node;
    Activation *call = takes_probe ? carry_probe(thread, node, (uintptr_t)stack_address)
                                   : stack_push(thread, node, (uintptr_t)stack_address);
    if (!call) {
        return;
    }
    if (takes_probe) {
        call[-1].entered_at = 0; /* That call is one of the thread's jumps by now. */
    }
    if (jumps_enter(thread, (uintptr_t)stack_address, walk.follows_note)) {
        /* This mark leaves the exit to C. Without a start, it is no probe. */
        call->stack_address |= STACK_ADDRESS_PROBED;
        call->probe_started = 0;
    }
    stack_skip_own_time(thread);
    call->entered_at = thread->charged_at;
    if (PROCESS->mode != MODE_EXACT) {
        consider_probe(thread, call, thread->charged_at - now, is_fixed ? NULL : &walk,
                       is_over_budget);
    }
}

/* Counts a call in the function's own record, without a call path. This is for a signal handler
 * that interrupted the runtime, and for a thread that has no state. */
NOINLINE static void count_without_thread(uintptr_t site_end) {
    const Rule *rule = rule_known_in(IMAGE.object, site_end - 1);
    if (!rule && !PROCESS->has_stopped) {
        SignalMask mask = lock();
        rule = rule_at(PROCESS_ALLOCATOR, site_end - 1);
        unlock(mask);
    }
    if (rule) {
        frame_count_shared(rule->frame);
    } else {
        add_warning(WARNING_RECORDS_LOST);
    }
}

/* Counts a call of a demoted function. */
static void count_call(Thread *thread, Frame *frame) {
    uint64_t *count = call_count_of(thread, frame);
    if (count) {
        increment_signal_safe(count);
    }
    if (thread->countdown < 0) {
        schedule_probe(thread); /* The fast path came here for a probe, which is not needed. */
    }
}

/* The entry hook's slow path. `fp` is the program's frame pointer. */
WEAK_HIDDEN void __instrument_enter(const uintptr_t *hook_stack, uintptr_t fp) {
    if (PROCESS->has_stopped) {
        return;
    }
    uint64_t now = ticks_now();
    uintptr_t site_end = hook_stack[0];
    Thread *thread = thread_current();
    if (!thread || !thread_try_mark_busy(thread, (uintptr_t)hook_stack)) {
        count_without_thread(site_end);
        return;
    }
    resume_call_cache(thread);
    const Rule *rule = rule_at(&thread->allocator, site_end - 1);
    if (!rule) {
        add_warning(WARNING_RECORDS_LOST);
    } else if (rule->frame->is_too_small && demote(thread, rule->frame, site_end)) {
        count_call(thread, rule->frame);
    } else {
        note_function_called(rule->frame);
        begin_call(thread, rule->frame, hook_stack, fp, now);
    }
    thread_clear_busy(thread);
}

/* With a timeline, the entry hook's fast path ends here, to list the call as one in progress. */
WEAK_HIDDEN void __instrument_show_entry(const uintptr_t *hook_stack) {
    Thread *thread = thread_if_bound();
    if (thread && thread_try_mark_busy(thread, (uintptr_t)hook_stack)) {
        thread_clear_busy_keeping_waits(thread);
    }
}

/* Ends the call whose return address is at `stack_address`, and any calls inside that one whose
 * exits were skipped. */
static void end_call(const uintptr_t *hook_stack, uintptr_t stack_address, bool is_tail_call) {
    if (PROCESS->has_stopped) {
        return;
    }
    uint64_t now = ticks_now();
    Thread *thread = thread_current();
    if (!thread || !thread_try_mark_busy(thread, stack_address - sizeof(uintptr_t))) {
        return;
    }
    Activation *call = thread->top;
    while (stack_address_of(call) < stack_address) {
        call--;
    }
    if (stack_address_of(call) == stack_address) {
        if (call != thread->top) {
            end_calls_above(thread, call, now);
        }
        stack_charge(thread, call->node, now);
        if (stack_address_of(call - 1) == stack_address) {
            call--; /* the caller whose probe it has taken over */
        }
        if (is_tail_call) {
            tail_call_note(thread, call, hook_stack);
            jump_begin(thread, call, stack_address);
        }
        end_calls_above(thread, call - 1, now);
    } else if (call != thread->top && within(thread->stack, stack_address) &&
               within(thread->stack, stack_address_of(thread->top))) {
        /* This function is not timed, but a longjmp has left timed calls below it. If they stayed,
         * they would send the exit of every demoted function down this slow path. */
        end_calls_above(thread, call, now);
    }
    thread_clear_busy(thread);
}

/* The exit hook's slow path. */
WEAK_HIDDEN void __instrument_leave(const uintptr_t *hook_stack) {
    end_call(hook_stack, (uintptr_t)(hook_stack + 1), false);
}

/* The tail hook's slow path, which every tail call of a timed function takes. */
WEAK_HIDDEN void __instrument_tail_call(const uintptr_t *hook_stack) {
    end_call(hook_stack, (uintptr_t)(hook_stack + 1 + TAIL_SITE_WORDS), true);
}
