/* The functions that an instrumented pipeline calls. Each reads the clock as it starts and as it
 * ends. The time before it belongs to the site that was running, and the time between the two
 * readings is overhead. Those that return an int return 0, because Halide's calls need a value. */
#include "hexagon.h"

enum {
    /* After this many calls of a site, we decide whether it is worth timing. Nothing preempts a
     * DSP's short loops for long, so a few calls are enough. */
    CALLS_PER_DECISION = 4,
    /* A Func is timed down to a quarter of the length that a loop is, because a DSP has no sampler
     * to estimate the time of one that is not timed. */
    FUNC_THRESHOLD_SHIFT = 2,
};

/* HalideTask holds its pointers as 64-bit integers. These three functions convert them. */
static Context *context_of(const HalideTask *task) {
    return (Context *)(uintptr_t)task->context;
}

static const HalideTask *parent_of(const HalideTask *task) {
    return (const HalideTask *)(uintptr_t)task->parent;
}

static const HalideRun *run_of(const HalideTask *task) {
    return (const HalideRun *)(uintptr_t)task->run;
}

/* Starts a hook: adds the time since the last hook to the site that was running. */
static void charge_running_site(ThreadSlot *slot, uint64_t now) {
    if (slot->running_site) {
        slot->running_site->self += clock_between(slot->running_since, now);
    }
}

/* Ends a hook: adds its overhead to `hooked_site`, and starts to time `next_site`. */
static void resume_timing(ThreadSlot *slot, SiteTimes *hooked_site, SiteTimes *next_site,
                          uint64_t hook_started_at) {
    slot->running_site = next_site;
    slot->running_since = clock_now();
    hooked_site->overhead += clock_between(hook_started_at, slot->running_since);
}

/* Returns the times of the site that a task is the body of. */
static SiteTimes *site_of_task(const Context *context, const HalideTask *task) {
    return &context->times[halide_task_shape(task, HALIDE_SHAPE_SITE)];
}

/* Returns the context that a starting task records into, or null if the memory has run out. A task
 * without a parent is a new run of the pipeline, whose arguments are noted too. */
static Context *context_for_task(HalideTask *task, ThreadSlot *slot) {
    const HalideTask *parent = parent_of(task);
    if (parent) {
        Context *outer = context_of(parent);
        task->run = parent->run;
        return outer->slot == slot ? outer : context_for(outer->pipeline, slot, outer->link);
    }
    const HalideRun *run = run_of(task);
    Pipeline *pipeline = pipeline_for(run);
    Context *context = pipeline ? context_for(pipeline, slot, run->link) : NULL;
    if (context) {
        halide_note_run(task, pipeline->layout, context->words);
    }
    return context;
}

static bool should_record(const HalideTask *task) {
    if (task->parent) {
        return parent_of(task)->context != 0;
    }
    /* A bounds query has no run. A link of 0 means that the host has hooks, and records nothing. */
    return task->run && run_of(task)->link;
}

/* Starts a task, and gives it the words that it counts in. */
HOOK int instrument_hexagon_begin(HalideTask *task) {
    if (!should_record(task)) {
        halide_task_disable(task);
        return 0;
    }
    if (LOAD_ACQUIRE(state.clock) == CLOCK_AUTO) {
        clock_choose();
    }
    uint64_t now = clock_now();
    ThreadSlot *slot = slot_acquire();
    Context *context = slot ? context_for_task(task, slot) : NULL;
    if (!context) {
        __atomic_fetch_add(&state.tasks_lost, 1, __ATOMIC_RELAXED);
        if (slot) {
            slot_release_if_idle(slot);
        }
        halide_task_disable(task);
        return 0;
    }
    charge_running_site(slot, now);
    task->context = (uintptr_t)context;
    task->words = (uintptr_t)(context->words + halide_task_shape(task, HALIDE_SHAPE_START));
    task->outer_mark = (uintptr_t)slot->running_site;
    SiteTimes *site = site_of_task(context, task);
    resume_timing(slot, site, site, now);
    return 0;
}

/* Starts to time a site. */
HOOK int instrument_hexagon_enter(HalideTask *task, int site) {
    uint64_t now = clock_now();
    Context *context = context_of(task);
    ThreadSlot *slot = context->slot;
    charge_running_site(slot, now);
    context->sites[site].outer_site = slot->running_site;
    context->sites[site].entered_at = now;
    resume_timing(slot, &context->times[site], &context->times[site], now);
    return 0;
}

/* Ends the timing of a site. If its recent calls were too short to be worth it, this sets the
 * task's word number `switch_word`. The pipeline then only counts the site, and calls no hook. */
HOOK int instrument_hexagon_leave(HalideTask *task, int site, int switch_word, int is_func) {
    uint64_t now = clock_now();
    Context *context = context_of(task);
    SiteState *site_state = &context->sites[site];
    charge_running_site(context->slot, now);
    site_state->recent_ticks += clock_between(site_state->entered_at, now);
    if (++site_state->recent_calls == CALLS_PER_DECISION) {
        int shift = is_func ? FUNC_THRESHOLD_SHIFT : 0;
        uint64_t shortest_timed = context->pipeline->shortest_timed >> shift;
        uint64_t *words = (uint64_t *)(uintptr_t)task->words;
        words[switch_word] = site_state->recent_ticks < CALLS_PER_DECISION * shortest_timed;
        site_state->recent_calls = 0;
        site_state->recent_ticks = 0;
    }
    resume_timing(context->slot, &context->times[site], site_state->outer_site, now);
    return 0;
}

/* Notes that a Func has allocated `bytes`, or freed them if the number is negative. */
HOOK int instrument_hexagon_allocate(HalideTask *task, int func, int64_t bytes) {
    Context *context = context_of(task);
    if (context) {
        halide_note_memory(task, context->pipeline->layout, context->words, (uint32_t)func, bytes);
    }
    return 0;
}

/* Ends a task, and with it any sites that an error has left open. A second call does nothing. */
HOOK int instrument_hexagon_finish(HalideTask *task) {
    Context *context = context_of(task);
    if (!context) {
        return 0;
    }
    uint64_t now = clock_now();
    charge_running_site(context->slot, now);
    task->context = 0;
    if (!task->parent) {
        snapshot_after_run(context->pipeline, now);
    }
    SiteTimes *outer_site = (SiteTimes *)(uintptr_t)task->outer_mark;
    resume_timing(context->slot, site_of_task(context, task), outer_site, now);
    slot_release_if_idle(context->slot);
    return 0;
}

/* Does the same, with the signature of a Halide destructor, which also runs after an error. */
HOOK void instrument_hexagon_end(void *user_context, HalideTask *task) {
    (void)user_context;
    instrument_hexagon_finish(task);
}
