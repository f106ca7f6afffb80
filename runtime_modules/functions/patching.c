/* Patches the demoted functions that go on being called. A demoted function is too small to time,
 * so it is only counted. Its site, which is the call of its entry hook, becomes an inline counter:
 * code that increments the count in place. It also loses its exit hooks. Where code may not change,
 * the function still gets the counter, and the entry hook adds to it. A Frame is the record of one
 * function.
 *
 * Making code writable costs as much as a thousand calls of a hook. So functions wait in a queue
 * until there are many of them, or until one of them is hot. A function joins the queue when it is
 * warm, at WARM_CALLS counted calls in one thread. It is hot once it has PATCH_CHECK_PERIOD. */
#include "functions.h"

/* A queue of this many functions is patched even if none is hot. */
enum { PATCH_BATCH = 256 };

/* The values of Frame.patch_state. */
enum { NOT_PATCHED, QUEUED, PATCHED };

/* Returns a site's word in the object's shadow. That is a table with a word for every 16 bytes of
 * code, in which the entry hook looks up its caller: see demotion.c. */
static int32_t *shadow_word(const Object *object, uintptr_t site_end) {
    return &object->shadow[(site_end >> SHADOW_SHIFT) - (object->code.start >> SHADOW_SHIFT)];
}

/* Returns the end of a demoted function's entry site. */
static uintptr_t site_end_of(const Frame *frame) {
    return function_range(frame).start + frame->site;
}

/* Returns the code from the first of the listed functions to the last. */
static Range code_range_of(const Frame *list) {
    Range code = {UINTPTR_MAX, 0};
    for (const Frame *frame = list; frame; frame = frame->next_patched) {
        Range function = function_range(frame);
        uintptr_t site_end = site_end_of(frame);
        /* A function without an unwind entry has no size. Only its site is known. */
        code.start = smaller(code.start, frame->size ? function.start : site_end - SITE_SIZE);
        code.end = larger(code.end, larger(function.end, site_end));
    }
    return code;
}

/* Gives a function an inline counter, if it may have one and one is free. If its site cannot be
 * changed, the counter's place goes into the shadow. In a build with INSTRUMENT_PATCHING=OFF it
 * goes into the guard instead, a word that the function's own code tests. Needs the lock. */
static void assign_inline_counter(Frame *frame, bool is_writable) {
    bool needs_hook = IMAGE.counts_callers || must_check_owner(frame);
    size_t offset = needs_hook ? 0 : counter_assign(frame, frame->is_hot);
    uintptr_t site_end = site_end_of(frame);
    if (!offset) {
        return;
    }
    Guard *guard = guard_of(site_end, frame->object->code);
    if (guard) {
        STORE_RELEASE(*guard, guard_value(offset));
    } else if (is_writable && site_is_replaceable(site_end)) {
        site_make_counter(site_end, offset);
    } else {
        STORE_RELEASE(*shadow_word(frame->object, site_end), counter_operand(offset));
    }
}

/* Patches all the functions in an object's queue. */
NOINLINE static void patch_queued_functions(Object *object) {
    SignalMask mask = lock();
    STORE_RELEASE(object->patch_queue_length, 0);
    Frame *batch = __atomic_exchange_n(&object->patch_queue, NULL, __ATOMIC_ACQUIRE);
    if (PROCESS->has_stopped) {
        batch = NULL;
    }
    Range code = code_range_of(batch);
    bool is_writable = batch && code_make_writable(code);
    if (batch && !is_writable && MAY_PATCH) {
        add_warning(WARNING_NO_PATCHING);
    }
    while (batch) {
        Frame *frame = batch;
        batch = frame->next_patched;
        frame->next_patched = object->patched;
        object->patched = frame;
        STORE_RELEASE(frame->patch_state, PATCHED);
        assign_inline_counter(frame, is_writable);
        if (is_writable) {
            exits_disconnect(function_range(frame));
        }
    }
    if (is_writable) {
        code_make_read_only(code);
    }
    unlock(mask);
}

/* Tries again to give a counter to a function that is now hot. When it was patched it was only
 * warm, and may have got none. */
NOINLINE static void patch_again(Frame *frame) {
    SignalMask mask = lock();
    Range site = {site_end_of(frame) - SITE_SIZE, site_end_of(frame)};
    if (frame->patch_state == PATCHED && !PROCESS->has_stopped) {
        bool is_writable = code_make_writable(site);
        assign_inline_counter(frame, is_writable);
        if (is_writable) {
            code_make_read_only(site);
        }
    }
    unlock(mask);
}

/* Queues a demoted function, and patches the queue if the function is hot or the queue is long.
 * Joining the queue takes no lock. */
static void request_patch(Frame *frame, bool is_hot) {
    Object *object = frame->object;
    bool turns_hot = is_hot && !frame->is_hot;
    frame->is_hot |= is_hot;
    if (COMPARE_AND_SWAP(frame->patch_state, NOT_PATCHED, QUEUED)) {
        do {
            frame->next_patched = LOAD_ACQUIRE(object->patch_queue);
        } while (!COMPARE_AND_SWAP(object->patch_queue, frame->next_patched, frame));
        ATOMIC_INCREMENT(object->patch_queue_length);
    }
    if (LOAD_ACQUIRE(frame->patch_state) == PATCHED) {
        if (turns_hot) {
            patch_again(frame);
        }
    } else if (is_hot || LOAD_ACQUIRE(object->patch_queue_length) >= PATCH_BATCH) {
        patch_queued_functions(object);
    }
}

/* The entry hook calls this now and then, after it has counted a call of a demoted function.
 * `hook_stack` points to the end of the hook's site. */
WEAK_HIDDEN void __instrument_request_patch(const uintptr_t *hook_stack) {
    /* The site's last byte is in the function, whose unwind rule leads to its Frame. */
    const Rule *rule = rule_known_in(IMAGE.object, hook_stack[0] - 1);
    const Thread *thread = thread_if_bound();
    const uint64_t *count = rule && thread ? call_count_if_any(thread, rule->frame) : NULL;
    if (count) {
        request_patch(rule->frame, *count >= PATCH_CHECK_PERIOD);
    }
    if (count && IMAGE.counts_callers) {
        caller_stub_offer(thread, rule->frame, hook_stack);
    }
}

/* Notes that the object's patched functions are ordinary demoted ones again. It changes no code. */
static void patches_forget(Object *object) {
    while (object->patched) {
        Frame *frame = object->patched;
        object->patched = frame->next_patched;
        /* In the shadow, an inverted id means demoted and without an inline counter. */
        STORE_RELEASE(*shadow_word(object, site_end_of(frame)), ~(int32_t)frame->id);
        STORE_RELEASE(frame->patch_state, NOT_PATCHED);
    }
}

#ifdef MACHINE_X86_64
/* Makes nothing lead to an object's stubs any more, and returns whether it could. Needs the lock.
 * It is in caller_stubs.c. */
static bool caller_stubs_disconnect(Object *object);

/* Puts the entry hook back in each patched function of an object. Returns false if an inline
 * counter remains, because the code may no longer be changed. */
static bool inline_counters_remove_from(Object *object) {
    Range code = code_range_of(object->patched);
    bool is_writable = code_make_writable(code);
    bool is_removed = true;
    for (const Frame *frame = object->patched; frame; frame = frame->next_patched) {
        uintptr_t site_end = site_end_of(frame);
        int32_t *guard = guard_of(site_end, object->code);
        if (guard) {
            STORE_RELEASE(*guard, 0);
        } else if (site_is_counter((const uint8_t *)site_end - SITE_SIZE)) {
            is_removed = is_writable;
            if (is_writable) {
                site_restore(site_end, object->image->hooks[HOOK_ENTRY]);
            }
        }
    }
    if (is_writable) {
        code_make_read_only(code);
    }
    is_removed &= caller_stubs_disconnect(object);
    if (is_removed) {
        patches_forget(object);
    }
    return is_removed;
}

/* Makes all functions call the entry hook again, until they are patched anew. An inline counter
 * relies on the GS base, and on the thread having room for it, so this runs when either can no
 * longer be relied on. Returns false if a counter remains. Needs the lock. */
static bool inline_counters_remove_locked(void) {
    bool is_removed = true;
    for (Object *object = PROCESS->objects; object; object = object->next) {
        if (object->patched && object->loaded && object->image && object_still_there(object)) {
            is_removed &= inline_counters_remove_from(object);
        }
    }
    return is_removed;
}
#else
/* On aarch64 an inline counter makes its own check, and relies on nothing that can be taken away.
 * So it can stay. */
static bool inline_counters_remove_locked(void) {
    return true;
}
#endif

/* Does the same for a caller that does not hold the lock. */
static void inline_counters_remove(void) {
    SignalMask mask = lock();
    inline_counters_remove_locked();
    unlock(mask);
}
