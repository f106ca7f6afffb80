/* Decides which functions are too small to time. Their hooks then only count.
 *
 * A probe weighs one timed call: a unit is the size at which timing costs a few percent. About one
 * call in 64 is probed, at random so that no rhythm in the program can hide from it. A function is
 * demoted when 32 probes, which is about 2,000 calls, average under one unit.
 *
 * A large program cannot afford 2,000 timed calls of each function. While its hooks cost more than
 * their budget, a function's first calls are all probed, and two are enough for a verdict.
 *
 * Demotion changes no code. Each image has a shadow of its code, in which the entry hook finds a
 * word for its site:
 *
 *     zero        the function is timed
 *     negative    the complement of its frame's number: see core/counters.c
 *     positive    its inline counter, where the code could not take that: see patching.c */
#include "functions.h"

enum {
    PROBE_SPACING = 64,
    PROBES_PER_DECISION = 32,
    PROBES_WHEN_OVER_BUDGET = 2, /* twice as many after each verdict to keep it */
    UNIT_SELF_NS = 1500,
    /* A thin wrapper is worth timing when what it calls is this long. */
    UNIT_TOTAL_NS = 20 * 1000,
    /* A probed call's time includes the way out of the entry hook and the way into the exit hook.
     * Those take up to this many times as long as the entry's work in C. On a slow processor or
     * under an emulator they alone can reach a unit, and then no function would be demoted. */
    HOOK_COST_FACTOR = 4,
    /* A call whose entry needed a stack walk must be this many times longer than that walk. */
    WALK_COST_FACTOR = 16,
    /* Such calls cost more, so they bring the verdict sooner. */
    WALKED_CALL_WORTH = 6,
    UNIT_WEIGHT = 16,
    /* So that one preempted call cannot keep a tiny function timed. */
    HEAVIEST_WEIGHT = 16 * UNIT_WEIGHT,

    LARGE_PROGRAM_FUNCTIONS = 500,
    /* The hooks may take one part in this many of the time, after a first allowance. */
    BUDGET_SHARE = 100,
    ALLOWANCE_NS = 500 * 1000,
    TIMED_CALL_NS = 20,
};

static void schedule_probe(Thread *thread) {
    thread->random = thread->random * 1664525 + 1013904223; /* a linear congruential generator */
    thread->countdown =
        PROCESS->mode == MODE_EXACT ? INT64_MAX : (thread->random >> 16) % (2 * PROBE_SPACING);
}

static void demotion_start_thread(Thread *thread) {
    thread->random += thread->tree.id;
    schedule_probe(thread);
}

static void note_function_called(Frame *frame) {
    if (!(frame->flags & FRAME_COUNTED)) {
        frame_add_flag(frame, FRAME_COUNTED);
        ATOMIC_INCREMENT(PROCESS->functions_called);
    }
}

/* A cost is paid off by BUDGET_SHARE times as much running. Threads share this without a lock, and
 * it changes seldom once the debt is at its cap. */
static void add_hook_cost(uint64_t cost, uint64_t now) {
    uint64_t cap = now + ticks_from_ns((uint64_t)4 * BUDGET_SHARE * ALLOWANCE_NS);
    uint64_t paid_at = larger(LOAD_ACQUIRE(PROCESS->cost_paid_at), now) + BUDGET_SHARE * cost;
    if (paid_at < cap) {
        STORE_RELEASE(PROCESS->cost_paid_at, paid_at);
    }
}

static bool hooks_are_over_budget(uint64_t now) {
    return LOAD_ACQUIRE(PROCESS->functions_called) > LARGE_PROGRAM_FUNCTIONS &&
           LOAD_ACQUIRE(PROCESS->cost_paid_at) > now + ticks_from_ns(BUDGET_SHARE * ALLOWANCE_NS);
}

/* For a call that has just begun, and whose entry took `cost` ticks in C. */
static void consider_probe(Thread *thread, Activation *call, uint64_t cost, bool has_walked,
                           bool is_over_budget) {
    if (cost >= thread->long_interval) {
        cost = 0; /* it was interrupted */
    }
    thread->countdown -= has_walked ? WALKED_CALL_WORTH : 1;
    bool is_due = thread->countdown < 0;
    uint64_t untold = is_due ? ticks_from_ns(PROBE_SPACING * TIMED_CALL_NS) : 0;
    add_hook_cost(cost + untold, thread->charged_at);
    if (is_due) {
        schedule_probe(thread);
    }
    if (is_due || is_over_budget) {
        uint64_t allowance = 0;
        if (has_walked) {
            allowance = WALK_COST_FACTOR * cost;
        } else if (is_due) { /* a first call's cost is mostly set-up, and says nothing of a hook's
                              */
            allowance = HOOK_COST_FACTOR * cost;
        }
        call->probe_started = thread->charged_at + allowance;
        call->probe_self = call->node->record->ticks + allowance;
        call->stack_address |= STACK_ADDRESS_PROBED;
    }
}

static uint64_t weigh(uint64_t now, uint64_t then, uint64_t unit_ns) {
    return now > then ? (now - then) * UNIT_WEIGHT / (ticks_from_ns(unit_ns) + 1) : 0;
}

static uint32_t probes_needed(const Frame *frame, uint64_t now) {
    return hooks_are_over_budget(now)
               ? smaller(PROBES_WHEN_OVER_BUDGET << frame->times_kept, PROBES_PER_DECISION)
               : PROBES_PER_DECISION;
}

/* Threads share the evidence without a lock: a lost probe only delays the verdict. */
static void probe_finish(const Activation *call, uint64_t now) {
    const uint8_t most_verdicts = 8;
    Frame *frame = call->node->frame;
    if (LOAD_ACQUIRE(frame->is_too_small)) {
        return;
    }
    uint64_t by_self = weigh(call->node->record->ticks, call->probe_self, UNIT_SELF_NS);
    uint64_t by_total = weigh(now, call->probe_started, UNIT_TOTAL_NS);
    uint64_t weight =
        LOAD_ACQUIRE(frame->weight) + smaller(larger(by_self, by_total), HEAVIEST_WEIGHT);
    uint32_t probes = LOAD_ACQUIRE(frame->probes) + 1;
    if (probes >= probes_needed(frame, now)) {
        if (weight < probes * UNIT_WEIGHT) {
            STORE_RELEASE(frame->is_too_small, true);
        } else {
            STORE_RELEASE(frame->times_kept, smaller(frame->times_kept + 1, most_verdicts));
            weight = probes = 0;
        }
    }
    STORE_RELEASE(frame->weight, (uint16_t)weight);
    STORE_RELEASE(frame->probes, (uint8_t)probes);
}

/* The shadow belongs to the object, so it is still right if that is loaded again. */
NOINLINE static bool shadow_start(void) {
    Object *object = IMAGE.object;
    SignalMask mask = lock();
    if (!object->shadow) {
        size_t words = ((object->code.end - object->code.start) >> SHADOW_SHIFT) + 2;
        object->shadow = map_private(words * sizeof(int32_t));
    }
    if (object->shadow) {
        uintptr_t first_word = (uintptr_t)object->shadow / sizeof(int32_t);
        STORE_RELEASE(IMAGE.shadow, first_word - (object->code.start >> SHADOW_SHIFT));
    }
    unlock(mask);
    return IMAGE.shadow;
}

/* Carries out a verdict, on entry to the function. True if the function is demoted. */
NOINLINE static bool demote(Frame *frame, uintptr_t site_end) {
    if (!LOAD_ACQUIRE(IMAGE.shadow) && !shadow_start()) {
        return false;
    }
    int32_t *word = shadow_word(IMAGE.object, site_end);
    if (*word) {
        return true;
    }
    if (site_has_neighbour(site_end, IMAGE.object->code)) {
        STORE_RELEASE(frame->is_too_small, false);
        return false;
    }
    frame->site = (uint32_t)(site_end - function_range(frame).start);
    frame_add_flag(frame, FRAME_DEMOTED);
    COMPARE_AND_SWAP(*word, 0, ~(int32_t)frame->id);
    if (frame->probes >= PROBES_PER_DECISION) {
        request_patch(frame, true); /* its calls have shown that it is hot */
    }
    return true;
}
