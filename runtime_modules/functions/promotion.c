/* Promotes demoted functions that go on being called: each gets an inline counter in place of its
 * entry hook, and loses its exit hooks.
 *
 * Opening code for a change costs as much as a thousand calls of a hook. So warm functions wait
 * until there are many of them, or until one turns hot. */
#include "functions.h"

enum { PROMOTION_BATCH = 256 };
enum { NOT_PROMOTED, WAITING, PROMOTED };

static int32_t *shadow_word(const Object *object, uintptr_t site_end) {
    return &object->shadow[(site_end >> SHADOW_SHIFT) - (object->code.start >> SHADOW_SHIFT)];
}

/* A function without an unwind entry starts at its site, as far as is known. */
static uintptr_t site_of(const Frame *frame) {
    return extent_of(frame).start + frame->site;
}

/* From the first of these functions to the last. */
static Range text_of(const Frame *list) {
    Range text = {UINTPTR_MAX, 0};
    for (const Frame *frame = list; frame; frame = frame->next_promoted) {
        Range function = extent_of(frame);
        text.start = smaller(text.start, frame->size ? function.start : site_of(frame) - SITE_SIZE);
        text.end = larger(text.end, larger(function.end, site_of(frame)));
    }
    return text;
}

/* Where the code is closed, the hook or the function's guard does the counting. */
static void give_counter(Frame *frame, bool is_open) {
    size_t offset = must_check_owner(frame) ? 0 : counter_assign(frame, frame->is_hot);
    uintptr_t site_end = site_of(frame);
    if (!offset) {
        return;
    }
    int32_t *guard = guard_of(site_end, frame->object->code);
    if (is_open && !guard && site_is_replaceable(site_end)) {
        site_count(site_end, offset);
    } else {
        STORE_RELEASE(*(guard ? guard : shadow_word(frame->object, site_end)),
                      counter_operand(offset));
    }
}

NOINLINE static void promote_waiting(Object *object) {
    SignalMask mask = lock();
    STORE_RELEASE(object->waiting_count, 0);
    Frame *batch = __atomic_exchange_n(&object->waiting, NULL, __ATOMIC_ACQUIRE);
    batch = PROCESS->has_stopped ? NULL : batch;
    Range text = text_of(batch);
    bool is_open = batch && text_open(text);
    if (batch && !is_open && MAY_PATCH) {
        add_warning(WARNING_NO_PATCHING);
    }
    while (batch) {
        Frame *frame = batch;
        batch = frame->next_promoted;
        frame->next_promoted = object->promoted;
        object->promoted = frame;
        STORE_RELEASE(frame->promotion, PROMOTED);
        give_counter(frame, is_open);
        if (is_open) {
            exits_disconnect(extent_of(frame));
        }
    }
    if (is_open) {
        text_close(text);
    }
    unlock(mask);
}

/* For a function that was promoted when it was only warm, and got no counter then. */
NOINLINE static void promote_again(Frame *frame) {
    SignalMask mask = lock();
    Range site = {site_of(frame) - SITE_SIZE, site_of(frame)};
    if (frame->promotion == PROMOTED && !PROCESS->has_stopped) {
        bool is_open = text_open(site);
        give_counter(frame, is_open);
        if (is_open) {
            text_close(site);
        }
    }
    unlock(mask);
}

static void promote(Frame *frame, bool is_hot) {
    Object *object = frame->object;
    bool turns_hot = is_hot && !frame->is_hot;
    frame->is_hot |= is_hot;
    if (COMPARE_AND_SWAP(frame->promotion, NOT_PROMOTED, WAITING)) {
        do {
            frame->next_promoted = LOAD_ACQUIRE(object->waiting);
        } while (!COMPARE_AND_SWAP(object->waiting, frame->next_promoted, frame));
        ATOMIC_INCREMENT(object->waiting_count);
    }
    if (LOAD_ACQUIRE(frame->promotion) == PROMOTED) {
        if (turns_hot) {
            promote_again(frame);
        }
    } else if (is_hot || LOAD_ACQUIRE(object->waiting_count) >= PROMOTION_BATCH) {
        promote_waiting(object);
    }
}

/* The entry hook calls this now and then, after it has counted a call. */
WEAK_HIDDEN void __instrument_promote(const uintptr_t *hook_stack) {
    const Rule *rule = rule_known_in(IMAGE.object, hook_stack[0] - 1);
    const Thread *thread = thread_if_bound();
    const uint64_t *count = rule && thread ? call_count_if_any(thread, rule->frame) : NULL;
    if (count) {
        promote(rule->frame, *count >= PROMOTION_PERIOD);
    }
}

/* Makes the object's promoted functions ordinary demoted ones in the runtime's books. */
static void promotions_forget(Object *object) {
    while (object->promoted) {
        Frame *frame = object->promoted;
        object->promoted = frame->next_promoted;
        STORE_RELEASE(*shadow_word(object, site_of(frame)), ~(int32_t)frame->id);
        STORE_RELEASE(frame->promotion, NOT_PROMOTED);
    }
}

#ifdef MACHINE_X86_64
/* False if an inline counter remains, because the code may no longer be changed. */
static bool promotions_undo_in(Object *object) {
    Range text = text_of(object->promoted);
    bool is_open = text_open(text), is_undone = true;
    for (const Frame *frame = object->promoted; frame; frame = frame->next_promoted) {
        uintptr_t site_end = site_of(frame);
        int32_t *guard = guard_of(site_end, object->code);
        if (guard) {
            STORE_RELEASE(*guard, 0);
        } else if (site_is_counter((const uint8_t *)site_end - SITE_SIZE)) {
            is_undone = is_open;
            if (is_open) {
                site_restore(site_end, object->runtime_code[1].start);
            }
        }
    }
    if (is_open) {
        text_close(text);
    }
    if (is_undone) {
        promotions_forget(object);
    }
    return is_undone;
}

/* An inline counter trusts the GS base, and that the thread has room for it. When either ends, all
 * functions go back to calling the hook, until they earn a counter again. Needs the lock. */
static bool promotions_undo_locked(void) {
    bool is_undone = true;
    for (Object *object = PROCESS->objects; object; object = object->next) {
        if (object->promoted && object->loaded && object_still_there(object)) {
            is_undone &= promotions_undo_in(object);
        }
    }
    return is_undone;
}
#else
/* Here an inline counter checks for itself, and needs nothing that can be taken away. */
static bool promotions_undo_locked(void) {
    return true;
}
#endif

static void promotions_undo(void) {
    SignalMask mask = lock();
    promotions_undo_locked();
    unlock(mask);
}
