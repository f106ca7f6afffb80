/* Decides which functions are too small to time, and turns their hooks into counters.
 *
 * One timed call in about 64 is probed, at random so that no rhythm in the program can hide from
 * it. A probe weighs the call: one unit is the size at which timing costs a few percent. A
 * function is demoted when 32 probes, which is about 2,000 calls, average under one unit. */
#include "functions.h"

enum {
    PROBE_SPACING = 64,
    PROBES_PER_VERDICT = 32,
    UNIT_SELF_NS = 1500,
    /* A thin wrapper is worth timing when what it calls is this long. */
    UNIT_TOTAL_NS = 20 * 1000,
    /* A call whose entry needed a stack walk must be this many times longer than that walk. */
    WALK_COST_FACTOR = 16,
    /* Such calls cost more, so they bring the verdict sooner. */
    WALKED_CALL_WORTH = 6,
    UNIT_WEIGHT = 16,
    /* So that one preempted call cannot keep a tiny function timed. */
    HEAVIEST_WEIGHT = 16 * UNIT_WEIGHT,
    VERDICT_DEMOTE = INT32_MAX,
};

static void schedule_probe(Thread *thread) {
    thread->random = thread->random * 1664525 + 1013904223; /* a linear congruential generator */
    thread->countdown =
        PROCESS->mode == MODE_EXACT ? INT64_MAX : (thread->random >> 16) % (2 * PROBE_SPACING);
}

static void demotion_start_thread(Thread *thread) {
    thread->random += thread->record->id;
    schedule_probe(thread);
}

static void probe_start(Thread *thread, Activation *call, uint64_t entry_cost) {
    uint64_t allowance = WALK_COST_FACTOR * entry_cost;
    call->probe_started = thread->charged_at + allowance;
    call->probe_self = call->node->ticks + allowance;
    call->anchor |= ANCHOR_PROBED;
}

static uint64_t weigh(uint64_t now, uint64_t then, uint64_t unit_ns) {
    return now > then ? (now - then) * UNIT_WEIGHT / (ticks_from_ns(unit_ns) + 1) : 0;
}

/* Threads share the evidence without a lock: a lost probe only delays the verdict. */
static void probe_finish(const Activation *call, uint64_t now) {
    Frame *frame = call->node->frame;
    uint32_t probes = OBSERVE(frame->probes);
    if (probes == VERDICT_DEMOTE) {
        return;
    }
    uint64_t by_self = weigh(call->node->ticks, call->probe_self, UNIT_SELF_NS);
    uint64_t by_total = weigh(now, call->probe_started, UNIT_TOTAL_NS);
    uint64_t weight = by_self > by_total ? by_self : by_total;
    weight = OBSERVE(frame->weight) + (weight < HEAVIEST_WEIGHT ? weight : HEAVIEST_WEIGHT);
    if (++probes == PROBES_PER_VERDICT) {
        probes = weight < PROBES_PER_VERDICT * UNIT_WEIGHT ? VERDICT_DEMOTE : 0;
        weight = 0;
    }
    PUBLISH(frame->weight, (uint32_t)weight);
    PUBLISH(frame->probes, probes);
}

/* An inline counter trusts that the thread has a block of its own. A thread whose start was not
 * seen has none until its first hook, which is in a function called from code without hooks. */
static bool needs_owner_check(const Frame *frame) {
    return FUNCTIONS->threads_unwatched || (PROCESS->has_strangers && frame->called_from_outside);
}

/* Needs the lock. */
static void rewrite_hooks(const Rule *rule, uintptr_t site_end) {
    const uint64_t *counter = counter_in(PROCESS->home, rule->frame->facts.counter);
    Range text = rule->function;
    if (!within(text, site_end)) {
        text = (Range){site_end - SITE_SIZE, site_end};
    }
    if (!text_open(text)) {
        site_count_unpatched(site_end, counter, needs_owner_check(rule->frame));
        doubt(MAY_PATCH ? DOUBT_NO_PATCHING : 0);
        return;
    }
    if (site_is_replaceable(site_end)) {
        site_count(site_end, counter, needs_owner_check(rule->frame));
    }
    exits_disconnect(text);
    text_close(text);
}

/* Carries out a verdict, on entry to the function. True if the function is demoted. */
static bool demote_if_due(const Rule *rule, uintptr_t site_end) {
    Frame *frame = rule->frame;
    bool demoted = OBSERVE(frame->facts.flags) & FRAME_DEMOTED;
    if (demoted ? frame->patched_in_load == frame->object->loads
                : OBSERVE(frame->probes) != VERDICT_DEMOTE) {
        return demoted;
    }
    SignalMask mask = lock();
    demoted = (frame->facts.flags & FRAME_DEMOTED) || counter_assign(frame);
    if (!demoted) {
        PUBLISH(frame->probes, 0); /* out of counters: it stays timed */
    } else if (frame->patched_in_load != frame->object->loads) {
        frame->patched_in_load = frame->object->loads;
        rewrite_hooks(rule, site_end);
    }
    unlock(mask);
    return demoted;
}
