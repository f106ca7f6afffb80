/* Decides which functions are too small to time, and demotes them: their hooks then only count.
 *
 * The evidence comes from probes. A probe measures one timed call, and gives it a weight in units.
 * One unit is the duration at which timing a call costs a few percent. About one call in 64 is
 * probed, at random so that no rhythm in the program can hide from the probes. A function is
 * demoted when 32 probes, which is about 2,000 calls, average under one unit. Otherwise it is kept,
 * and the next 32 probes decide again. A function that the user watches is always kept.
 *
 * A recursive call encloses more calls of the same function, and each of those pays for the hooks.
 * So its time is divided by their number. Otherwise a tiny function that recurses deeply would look
 * slow and stay timed, and the hooks' time would pass for its own.
 *
 * With a hundred tiny functions, those 2,000 calls of each add up to milliseconds. So in all but
 * small programs, a quarter of the probes are enough for a function that is far too small.
 *
 * A large program cannot afford even that. While its hooks cost more than
 * their budget, all the first calls of a function are probed, and two are enough for a decision.
 *
 * Demotion changes no code. Each image has a shadow: an array with a word for each 16 bytes of its
 * code. The entry hook reads the word for its site:
 *
 *     zero        the function is timed
 *     negative    it is demoted, and this is the complement of its frame's number
 *     positive    it has this inline counter, which could not be put in its code: see patching.c */
#include "functions.h"

enum {
    PROBE_SPACING = 64, /* timed calls, on average */
    PROBES_PER_DECISION = 32,
    /* Except in a small program, so few are enough if they average less than this part of a unit.
     */
    PROBES_WHEN_TINY = 8,
    TINY_PARTS_OF_UNIT = 4,
    SMALL_PROGRAM_FUNCTIONS = 50,
    PROBES_WHEN_OVER_BUDGET = 2, /* doubles each time that the function is kept */
    MOST_TIMES_KEPT = 8,         /* Frame.times_kept stops here, because it is used as a shift */

    /* A call weighs one unit if it spends this long in the function itself. */
    UNIT_SELF_NS = 1500,
    TIMELINE_UNIT_SELF_NS = 10 * 1000, /* A timeline makes a timed call cost more. */
    /* Or if it takes this long with its callees, so that a thin wrapper of slow work is timed. */
    UNIT_TOTAL_NS = 20 * 1000,
    /* A probed call's time includes the way out of the entry hook and the way into the exit hook.
     * Those take up to this many times as long as the entry's work in C. On a slow processor or
     * under an emulator they alone can reach a unit, and then no function would be demoted. */
    HOOK_COST_FACTOR = 4,
    /* A call whose entry needed a stack walk must be this many times longer than that walk. */
    WALK_COST_FACTOR = 16,
    /* Such a call costs more. It counts as this many calls towards the next probe, and as one more
     * for each frame that the walk passed. */
    WALKED_CALL_WORTH = 6,
    /* Weights are in sixteenths of a unit. */
    UNIT_WEIGHT = 16,
    /* Weights are capped, so that one preempted call cannot keep a tiny function timed. */
    HEAVIEST_WEIGHT = 16 * UNIT_WEIGHT,

    /* Only a program that has called more functions than this has a budget. */
    LARGE_PROGRAM_FUNCTIONS = 500,
    /* The hooks may take one part in this many of the time, after a first allowance. */
    BUDGET_SHARE = 100,
    ALLOWANCE_NS = 500 * 1000,
    /* The debt is capped at this many allowances. */
    MOST_ALLOWANCES_OWED = 4,
    /* The assumed cost of a timed call that takes the hooks' fast path. */
    TIMED_CALL_NS = 20,
};

/* Chooses how many timed calls the thread makes before its next probe. Exact mode has no probes. */
static void schedule_probe(Thread *thread) {
    /* This is a linear congruential generator, whose upper bits are the more random. */
    thread->random = thread->random * 1664525 + 1013904223;
    thread->countdown =
        PROCESS->mode == MODE_EXACT ? INT64_MAX : (thread->random >> 16) % (2 * PROBE_SPACING);
}

/* Gives a new thread a sequence of probes of its own. */
static void demotion_start_thread(Thread *thread) {
    thread->random += thread->tree.id;
    schedule_probe(thread);
}

/* Marks a function as one that has hooks, and counts how many such functions have been called. */
static void note_function_called(Frame *frame) {
    if (!(frame->flags & FRAME_COUNTED)) {
        frame_add_flag(frame, FRAME_COUNTED);
        ATOMIC_INCREMENT(PROCESS->functions_called);
    }
}

/* Adds `cost` ticks to the hooks' debt. A cost is paid off by BUDGET_SHARE times as much running,
 * and `cost_paid_at` is the tick at which all of it will be. Threads share that without a lock, and
 * it changes seldom once the debt is at its cap. */
static void add_hook_cost(uint64_t cost, uint64_t now) {
    uint64_t cap =
        now + ticks_from_ns((uint64_t)MOST_ALLOWANCES_OWED * BUDGET_SHARE * ALLOWANCE_NS);
    uint64_t paid_at = larger(LOAD_ACQUIRE(PROCESS->cost_paid_at), now) + BUDGET_SHARE * cost;
    if (paid_at < cap) {
        STORE_RELEASE(PROCESS->cost_paid_at, paid_at);
    }
}

/* Returns whether this is a large program whose hooks owe more than their allowance. */
static bool hooks_are_over_budget(uint64_t now) {
    return LOAD_ACQUIRE(PROCESS->functions_called) > LARGE_PROGRAM_FUNCTIONS &&
           LOAD_ACQUIRE(PROCESS->cost_paid_at) > now + ticks_from_ns(BUDGET_SHARE * ALLOWANCE_NS);
}

/* Starts a probe of a call that has just begun, if one is due. `cost` is the ticks that the call's
 * entry took in C. `walk` is the stack walk that it needed, or null if the call can be cached. */
static void consider_probe(Thread *thread, Activation *call, uint64_t cost, const Walk *walk,
                           bool is_over_budget) {
    if (cost >= thread->long_interval) {
        cost = 0; /* The hook was interrupted, so this is not its cost. */
    }
    thread->countdown -= walk ? WALKED_CALL_WORTH + walk->depth : 1;
    bool is_due = thread->countdown < 0;
    /* The fast path keeps no account, so each probe that is due pays for the calls before it. */
    uint64_t fast_path_cost = is_due ? ticks_from_ns(PROBE_SPACING * TIMED_CALL_NS) : 0;
    add_hook_cost(cost + fast_path_cost, thread->charged_at);
    if (is_due) {
        schedule_probe(thread);
    }
    if (is_due || is_over_budget) {
        /* So many ticks of the call are left out of its weight. A probe that is not due is of one
         * of the function's first calls, whose cost is mostly set-up and says nothing of a hook's.
         */
        uint64_t left_out = 0;
        if (walk) {
            left_out = WALK_COST_FACTOR * cost;
        } else if (is_due) {
            left_out = HOOK_COST_FACTOR * cost;
        }
        call->probe_started = thread->charged_at + left_out;
        call->probe_self = (uint32_t)(call->node->record->ticks + left_out);
        call->probe_calls = (uint32_t)call->node->record->calls;
        call->stack_address |= STACK_ADDRESS_PROBED;
    }
}

/* Returns the weight of so many ticks, where `unit_ns` weighs UNIT_WEIGHT. */
static uint64_t weigh(int64_t ticks, uint64_t unit_ns) {
    return ticks > 0 ? (uint64_t)ticks * UNIT_WEIGHT / (ticks_from_ns(unit_ns) + 1) : 0;
}

/* Returns the weight of a probed call that ends now. The tree folds recursion, so the calls of the
 * same function that it encloses are in its own node. Its self time may wrap around after about a
 * second, but its total does not. */
static uint64_t weigh_call(const Activation *call, uint64_t now) {
    const NodeRecord *record = call->node->record;
    uint64_t unit_self_ns = PROCESS->timeline ? TIMELINE_UNIT_SELF_NS : UNIT_SELF_NS;
    uint64_t by_self = weigh((int32_t)((uint32_t)record->ticks - call->probe_self), unit_self_ns);
    uint64_t by_total = weigh((int64_t)(now - call->probe_started), UNIT_TOTAL_NS);
    uint64_t enclosed_calls = (uint32_t)record->calls - call->probe_calls;
    return smaller(larger(by_self, by_total) / (enclosed_calls + 1), HEAVIEST_WEIGHT);
}

/* Returns how many probes the next decision about a function needs. */
static uint32_t probes_needed(const Frame *frame, uint64_t mean_weight, uint64_t now) {
    if (hooks_are_over_budget(now)) {
        return smaller(PROBES_WHEN_OVER_BUDGET << frame->times_kept, PROBES_PER_DECISION);
    }
    bool is_tiny = !frame->times_kept && mean_weight < UNIT_WEIGHT / TINY_PARTS_OF_UNIT;
    if (is_tiny && LOAD_ACQUIRE(PROCESS->functions_called) > SMALL_PROGRAM_FUNCTIONS) {
        return PROBES_WHEN_TINY;
    }
    return PROBES_PER_DECISION;
}

/* Weighs a probed call that ends now, and decides about its function if there are enough probes.
 * Threads share the evidence without a lock: a lost probe only delays the decision. */
static void probe_finish(const Activation *call, uint64_t now) {
    Frame *frame = call->node->frame;
    if (LOAD_ACQUIRE(frame->is_too_small) || !call->probe_started) {
        return;
    }
    uint64_t weight = LOAD_ACQUIRE(frame->weight) + weigh_call(call, now);
    uint32_t probes = LOAD_ACQUIRE(frame->probes) + 1;
    if (probes >= probes_needed(frame, weight / probes, now)) {
        if (weight < probes * UNIT_WEIGHT && !(frame->flags & FRAME_WATCHED)) {
            STORE_RELEASE(frame->is_too_small, true);
        } else {
            STORE_RELEASE(frame->times_kept, smaller(frame->times_kept + 1, MOST_TIMES_KEPT));
            weight = probes = 0;
        }
    }
    STORE_RELEASE(frame->weight, (uint16_t)weight);
    STORE_RELEASE(frame->probes, (uint8_t)probes);
}

/* Gives this image its shadow, and returns false if there is no memory for one. The shadow belongs
 * to the object, so it is still right if the object is loaded again. */
NOINLINE static bool shadow_start(void) {
    Object *object = IMAGE.object;
    SignalMask mask = lock();
    if (!object->shadow) {
        size_t words = ((object->code.end - object->code.start) >> SHADOW_SHIFT) + 2;
        object->shadow = map_private(words * sizeof(int32_t));
    }
    if (object->shadow) {
        /* With this bias the hook finds a site's word at 4 * (shadow + (site >> SHADOW_SHIFT)). */
        uintptr_t first_word = (uintptr_t)object->shadow / sizeof(int32_t);
        STORE_RELEASE(IMAGE.shadow, first_word - (object->code.start >> SHADOW_SHIFT));
    }
    unlock(mask);
    return IMAGE.shadow;
}

/* Demotes a function that was found too small, on its next entry. Returns false if the function
 * must stay timed after all. */
NOINLINE static bool demote(Thread *thread, Frame *frame, uintptr_t site_end) {
    if (!LOAD_ACQUIRE(IMAGE.shadow) && !shadow_start()) {
        return false;
    }
    int32_t *word = shadow_word(IMAGE.object, site_end);
    if (*word) {
        return true; /* It is demoted already. */
    }
    if (site_has_neighbour(site_end, IMAGE.object->code)) {
        STORE_RELEASE(frame->is_too_small, false);
        return false;
    }
    frame->site = (uint32_t)(site_end - function_range(frame).start);
    note_unseen_tail_calls(&thread->allocator, frame);
    frame_add_flag(frame, FRAME_DEMOTED);
    COMPARE_AND_SWAP(*word, 0, ~(int32_t)frame->id);
    if (frame->probes >= PROBES_PER_DECISION) {
        request_patch(frame, true); /* So many probes show that it is hot. */
    }
    return true;
}
