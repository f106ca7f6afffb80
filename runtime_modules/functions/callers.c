/* Counts every call by its caller, in the `callers` mode.
 *
 * No function gets an inline counter of its own in this mode, and tail sites stay connected. While
 * IMAGE.counts_callers is set, the entry hook and the tail hook each count a pair before they do
 * their usual work: the end of their site, and the function's return address.
 *
 * After a tail call, the return address is in the caller's caller, and so the callee's entry is
 * counted for that one. But the tail hook has counted the jump under the same return address. The
 * reader moves so many calls to the function that jumped. So no state passes from hook to hook.
 *
 * A hook may always come here: to __instrument_enter_with_caller() and
 * __instrument_tail_call_with_caller(), which go on to the usual slow paths. A fast path looks for
 * its pair in the call cache, as pair_find() does. Hot pairs get past the hook: see caller_stubs.c.
 */
#include "functions.h"

/* Returns the first of the two entries in which a pair can be cached. */
static CallCacheEntry *pair_entries(const Thread *thread, uintptr_t site, uintptr_t caller) {
    uintptr_t offset = (uint32_t)(site + 2 * caller) * HASH_MULTIPLIER >> CALL_CACHE_HASH_SHIFT;
    offset &= thread->call_cache_mask & ~sizeof(CallCacheEntry);
    return (CallCacheEntry *)((char *)thread->call_cache + offset);
}

/* Returns a pair's entry, or null. */
static const CallCacheEntry *pair_find(const Thread *thread, uintptr_t site, uintptr_t caller) {
    const CallCacheEntry *entries = pair_entries(thread, site, caller);
    for (int i = 0; i < 2; i++) {
        if (entries[i].site == site && entries[i].caller == caller) {
            return &entries[i];
        }
    }
    return NULL;
}

/* Caches a pair. If both its entries are taken, they give way in turn. */
static void pair_store(Thread *thread, CallCacheEntry pair) {
    CallCacheEntry *entries = pair_entries(thread, pair.site, pair.caller);
    size_t way = entries[0].site ? 1 : 0;
    if (entries[way].site) {
        call_cache_note_eviction(thread);
        entries = pair_entries(thread, pair.site, pair.caller);
        way = thread->call_cache_misses % 2;
    }
    call_cache_write(&entries[way], pair);
}

/* Returns the function that an address is in, or null if recording has stopped. The runtime's own
 * wrappers, and the code to which a signal handler returns, stand for an unknown function. */
static const Frame *function_with(Thread *thread, uintptr_t pc) {
    const Rule *rule = within(FUNCTIONS->wrappers, pc) ? NULL : rule_at(&thread->allocator, pc);
    if (rule && rule->step.cfa != CFA_SIGNAL) {
        return rule->frame;
    }
    return frame_require(FUNCTIONS->unknown_callers) ? FUNCTIONS->unknown_callers : NULL;
}

/* Returns the count for a pair, or null if recording has stopped. `tail_site` is 0 for an entry. */
static uint64_t *pair_count(Thread *thread, const Frame *callee, uintptr_t return_address,
                            uintptr_t tail_site) {
    const Frame *caller = function_with(thread, strip_pointer_authentication(return_address) - 1);
    const Frame *tail_caller = tail_site ? function_with(thread, tail_site - 1) : NULL;
    return callee && caller ? caller_count_of(thread, callee, caller, tail_caller) : NULL;
}

/* Returns the key of a jump whose target can change. No fast path finds that. */
static uintptr_t key_with_target(uintptr_t return_address, uintptr_t target) {
    return ~(return_address + target);
}

/* Counts a jump whose target can change, or has not been cached yet. */
static void count_jump(Thread *thread, uintptr_t site, uintptr_t return_address, uintptr_t target,
                       bool is_fixed) {
    uint64_t *count = pair_count(thread, function_with(thread, target), return_address, site);
    if (count) {
        increment_signal_safe(count);
        uintptr_t key = is_fixed ? return_address : key_with_target(return_address, target);
        pair_store(thread,
                   (CallCacheEntry){.site = site, .caller = key, .target = target, .count = count});
    }
}

/* Puts off the count of a jump through a slot that the dynamic loader may be about to fill in. The
 * callee's entry must then come here, so the pairs with its return address leave the cache. */
static void unbound_jump_note(Thread *thread, uintptr_t site, uintptr_t return_address,
                              const uintptr_t *slot) {
    for (size_t i = 0; i < call_cache_size(thread); i++) {
        if (thread->call_cache[i].caller == return_address) {
            STORE_RELEASE(thread->call_cache[i].site, 0);
        }
    }
    thread->tree.unbound_jump = (UnboundJump){site, return_address, slot};
}

/* Counts the jump that was put off, if there is one. */
static void unbound_jump_count(Thread *thread) {
    UnboundJump jump = thread->tree.unbound_jump;
    if (jump.slot) {
        STORE_RELEASE(thread->tree.unbound_jump.slot, NULL);
        if (is_readable((uintptr_t)jump.slot)) { /* Its library may have been unloaded. */
            count_jump(thread, jump.site, jump.return_address, past_redirect(*jump.slot), false);
        }
    }
}

/* Counts a jump to `target` if that is cached, and returns whether it was. */
static bool count_known_jump(const Thread *thread, const uintptr_t *hook_stack, uintptr_t target) {
    const CallCacheEntry *known =
        pair_find(thread, hook_stack[0], key_with_target(hook_stack[1], target));
    if (!known || known->target != target) {
        return false;
    }
    increment_signal_safe(known->count);
    return true;
}

/* Counts the tail call that follows a tail site. */
static void count_tail_call(Thread *thread, const uintptr_t *hook_stack) {
    const Object *object = IMAGE.object;
    uintptr_t site = hook_stack[0];
    uintptr_t return_address = hook_stack[1];
    uintptr_t jump = tail_jump_after(site, object->code);
    /* Most jumps that come here go through a pointer, so that case is tried first. */
    if (!jump || count_known_jump(thread, hook_stack, computed_target(jump, hook_stack))) {
        return;
    }
    const CallCacheEntry *known = pair_find(thread, site, return_address);
    if (known) {
        increment_signal_safe(known->count);
        return;
    }
    JumpTarget target = jump_target_now(object, jump, hook_stack);
    bool may_be_unbound = target.slot && within(object->code, target.address) &&
                          !has_hooks(function_starting_at(target.address));
    bool may_change = may_be_unbound || !target.is_fixed;
    if (!target.address || (may_change && count_known_jump(thread, hook_stack, target.address))) {
        return;
    }
    unbound_jump_count(thread);
    if (may_be_unbound) {
        unbound_jump_note(thread, site, return_address, target.slot);
    } else {
        count_jump(thread, site, return_address, target.address, target.is_fixed);
    }
}

/* Counts the entry of a function. */
static void count_entry(Thread *thread, const uintptr_t *hook_stack) {
    uintptr_t site = hook_stack[0];
    uintptr_t pushed = bytes_pushed_at(site);
    uintptr_t return_address = hook_stack[1 + pushed / sizeof(uintptr_t)];
    const CallCacheEntry *known = pair_find(thread, site, return_address);
    if (known) {
        increment_signal_safe(known->count);
        return;
    }
    unbound_jump_count(thread);
    const Rule *rule = rule_at(&thread->allocator, site - 1);
    uint64_t *count = rule ? pair_count(thread, rule->frame, return_address, 0) : NULL;
    uint64_t *total = count ? call_count_of(thread, rule->frame) : NULL;
    if (total) {
        increment_signal_safe(count);
        pair_store(thread, (CallCacheEntry){site, return_address, .total = total, .count = count});
    }
}

/* Returns the calling thread's state, marked busy. Returns null in a signal handler that has
 * interrupted the runtime: a call from there that is not cached is counted without its caller. */
static Thread *thread_for_pair(const uintptr_t *hook_stack) {
    Thread *thread = PROCESS->has_stopped ? NULL : thread_current();
    return thread && thread_try_mark_busy(thread, (uintptr_t)hook_stack) ? thread : NULL;
}

/* The entry hook's slow path in this mode. */
WEAK_HIDDEN void __instrument_enter_with_caller(const uintptr_t *hook_stack, uintptr_t fp) {
    Thread *thread = thread_for_pair(hook_stack);
    if (thread) {
        count_entry(thread, hook_stack);
        STORE_RELEASE(thread->busy, 0);
    }
    __instrument_enter(hook_stack, fp);
}

/* Does the tail hook's usual work, unless there can be none. */
static void end_call_if_timed(const Thread *thread, const uintptr_t *hook_stack) {
    if (stack_address_of(thread->top) <= (uintptr_t)(hook_stack + 1 + TAIL_SITE_WORDS)) {
        __instrument_tail_call(hook_stack);
    }
}

/* The tail hook's slow path in this mode. A return may follow the site instead of a jump. */
WEAK_HIDDEN void __instrument_tail_call_with_caller(const uintptr_t *hook_stack) {
    Thread *thread = thread_for_pair(hook_stack);
    if (!thread) {
        return;
    }
    count_tail_call(thread, hook_stack);
    STORE_RELEASE(thread->busy, 0);
    end_call_if_timed(thread, hook_stack);
}
