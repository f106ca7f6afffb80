/* The hooks' general case. The fast paths in assembly do the same for calls seen before. */
#include "functions.h"

_Static_assert(SHORTCUT_COUNT == 1 << SHORTCUT_BITS, "hooks_layout.h");

static uintptr_t caller_key(const Thread *thread, const uintptr_t *hook_stack) {
    uintptr_t size = round_down(thread->top->anchor - (uintptr_t)hook_stack, sizeof(uintptr_t));
    return hook_stack[1] + (size << FRAME_SIZE_ROTATION | size >> (64 - FRAME_SIZE_ROTATION));
}

static Shortcut *shortcut_for(Thread *thread, const uintptr_t *hook_stack) {
    uintptr_t key = hook_stack[0] + caller_key(thread, hook_stack) + (uintptr_t)thread->top->node;
    return &thread->shortcuts[(uint32_t)key * HASH_MULTIPLIER >> (32 - SHORTCUT_BITS)];
}

static void remember_shortcut(Thread *thread, const uintptr_t *hook_stack, Node *node) {
    Shortcut *shortcut = shortcut_for(thread, hook_stack);
    PUBLISH(shortcut->site, 0);
    shortcut->caller = caller_key(thread, hook_stack);
    shortcut->parent = thread->top->node;
    shortcut->node = node;
    PUBLISH(shortcut->site, hook_stack[0]);
}

/* The last entry of the table stays empty. */
static Tally *tally_for(Thread *thread, uintptr_t site_end) {
    Tally *first = &thread->tallies[(site_end >> TALLY_SHIFT) % (1 << TALLY_BITS)];
    for (Tally *tally = first; tally < first + TALLY_REACH; tally++) {
        if (!tally->site || tally->site == site_end) {
            return tally;
        }
    }
    return first;
}

static void remember_tally(Thread *thread, uintptr_t site_end, uint64_t *counter) {
    Tally *tally = tally_for(thread, site_end);
    PUBLISH(tally->site, 0);
    PUBLISH(tally->counter, counter);
    PUBLISH(tally->site, site_end);
    if (thread->countdown < 0) {
        /* A probe brought the call here, so a shortcut was still timing it. */
        schedule_probe(thread);
        for (size_t i = 0; i < SHORTCUT_COUNT; i++) {
            if (thread->shortcuts[i].site == site_end) {
                thread->shortcuts[i].site = 0;
            }
        }
    }
}

/* Charges the time so far, then ends every timed call above `survivor`. */
static void end_calls_above(Thread *thread, Activation *survivor, uint64_t now) {
    Node *running = thread->top->node;
    if (running->frame->facts.flags & FRAME_DEMOTED) {
        running = survivor->node; /* its exit hook is gone, and it ended almost at once */
    }
    stack_charge(thread, running, now);
    for (; thread->top > survivor; thread->top--) {
        if (thread->top->anchor & ANCHOR_PROBED) {
            probe_finish(thread->top, now);
        }
    }
}

static void begin_call(Thread *thread, Frame *frame, const uintptr_t *hook_stack, uintptr_t fp,
                       uint64_t now) {
    uintptr_t pushed = bytes_pushed_at(hook_stack[0]);
    const uintptr_t *anchor = (const uintptr_t *)((uintptr_t)(hook_stack + 1) + pushed);
    Walk walk = walk_from(thread, cursor_after_call(*anchor, (uintptr_t)(anchor + 1), fp), 0);
    end_calls_above(thread, walk.survivor, now);

    Node *caller = walk_node(thread, walk, false);
    Node *node = caller ? tree_child(thread, caller, frame) : NULL;
    if (!node) {
        frame_count_shared(frame);
        return;
    }
    node->calls++;
    if (walk.depth == 0 && !pushed) {
        remember_shortcut(thread, hook_stack, node);
    } else if (walk.depth && !(thread->walk[0]->facts.flags & FRAME_COUNTED) &&
               !frame->called_from_outside) {
        frame->called_from_outside = true;
    }
    Activation *call = stack_push(thread, node, (uintptr_t)anchor);
    thread->charged_at = ticks_now(); /* the work above is nobody's time */
    thread->countdown -= walk.depth ? WALKED_CALL_WORTH : 1;
    if (thread->countdown < 0) {
        schedule_probe(thread);
        if (call && PROCESS->mode != MODE_EXACT) {
            uint64_t cost = thread->charged_at - now;
            probe_start(thread, call, walk.depth && cost < thread->long_interval ? cost : 0);
        }
    }
}

/* `hook_stack` points to the hook's return address: the end of its site. */
IMAGE_WIDE void __instrument_enter(const uintptr_t *hook_stack, uintptr_t fp) {
    if (PROCESS->has_stopped) {
        return;
    }
    uint64_t now = ticks_now();
    Thread *thread = thread_current();
    uintptr_t site_end = hook_stack[0];
    const Rule *rule = rule_at(site_end - 1);
    if (!rule || !frame_require(rule->frame, FRAME_COUNTED)) {
        doubt(DOUBT_RECORDS_LOST);
        return;
    }
    bool claimed = thread && thread_claim(thread, (uintptr_t)hook_stack);
    if (thread && demote_if_due(rule, site_end)) {
        uint64_t *counter = counter_in(block_of(thread), rule->frame->facts.counter);
        increment_own(counter);
        if (claimed) {
            remember_tally(thread, site_end, counter);
        }
    } else if (claimed) {
        begin_call(thread, rule->frame, hook_stack, fp, now);
    } else {
        frame_count_shared(rule->frame);
    }
    if (claimed) {
        thread_release(thread);
    }
}

IMAGE_WIDE void __instrument_leave(const uintptr_t *hook_stack) {
    if (PROCESS->has_stopped) {
        return;
    }
    uint64_t now = ticks_now();
    Thread *thread = thread_current();
    if (!thread || !thread_claim(thread, (uintptr_t)hook_stack)) {
        return;
    }
    uintptr_t anchor = (uintptr_t)(hook_stack + 1);
    Activation *call = thread->top;
    while (anchor_of(call) < anchor) {
        call--;
    }
    if (anchor_of(call) == anchor) {
        if (call != thread->top) {
            end_calls_above(thread, call, now);
        }
        stack_charge(thread, call->node, now);
        end_calls_above(thread, call - 1, now);
    } else if (call != thread->top && within(thread->stack, anchor) &&
               within(thread->stack, anchor_of(thread->top))) {
        /* After a longjmp. Left there, they would send every unpatched exit this way. */
        end_calls_above(thread, call, now);
    }
    thread_release(thread);
}
