/* The hooks. Each reads the clock as it starts and as it ends: the time before belongs to the
 * site that was running, and the time between is overhead. */
#include "hexagon.h"

/* Nothing preempts a DSP's short loops for long, so a few entries are enough to judge by. */
enum { ENTRIES_PER_VERDICT = 4 };
/* No sampler makes up for a Func that is not timed, so one may be shorter than a loop. */
enum { SHORTER_FUNC_LOG2 = 2 };

static Context *context_of(const HalideTask *task) {
    return (Context *)(uintptr_t)task->context;
}

static void lane_charge(Lane *lane, uint64_t now) {
    if (lane->running) {
        lane->running->self += clock_between(lane->charged_at, now);
    }
}

/* `site` gets the overhead, and `next` the time from here on. */
static void lane_resume(Lane *lane, Times *site, Times *next, uint64_t hook_started) {
    lane->running = next;
    lane->charged_at = clock_now();
    site->overhead += clock_between(hook_started, lane->charged_at);
}

static void lane_release_if_idle(Lane *lane) {
    if (!lane->running) {
        PUBLISH(lane->holder, 0);
    }
}

static Context *task_context(HalideTask *task, Lane *lane) {
    const HalideTask *parent = (const HalideTask *)(uintptr_t)task->parent;
    if (parent) {
        Context *outer = context_of(parent);
        task->run = parent->run;
        return outer->lane == lane ? outer : context_for(outer->pipeline, lane, outer->link);
    }
    const HalideRun *run = (const HalideRun *)(uintptr_t)task->run;
    Pipeline *pipeline = pipeline_of(run);
    Context *context = pipeline ? context_for(pipeline, lane, run->link) : NULL;
    if (context) {
        halide_note_run(task, pipeline->layout, context->words);
    }
    return context;
}

/* A link of zero means that the host has hooks, and records nothing. */
static bool is_wanted(const HalideTask *task) {
    return task->parent ? ((const HalideTask *)(uintptr_t)task->parent)->context
                        : task->run && ((const HalideRun *)(uintptr_t)task->run)->link;
}

HOOK int instrument_hexagon_begin(HalideTask *task) {
    if (!is_wanted(task)) {
        halide_task_rest(task);
        return 0;
    }
    if (!OBSERVE(state.clock)) {
        clock_choose();
    }
    uint64_t now = clock_now();
    Lane *lane = lane_claim();
    Context *context = lane ? task_context(task, lane) : NULL;
    if (!context) {
        __atomic_fetch_add(&state.tasks_lost, 1, __ATOMIC_RELAXED);
        if (lane) {
            lane_release_if_idle(lane);
        }
        halide_task_rest(task);
        return 0;
    }
    lane_charge(lane, now);
    task->context = (uintptr_t)context;
    task->words = (uintptr_t)(context->words + halide_task_shape(task, HALIDE_SHAPE_START));
    task->outer_mark = (uintptr_t)lane->running;
    Times *site = &context->times[halide_task_shape(task, HALIDE_SHAPE_SITE)];
    lane_resume(lane, site, site, now);
    return 0;
}

HOOK int instrument_hexagon_enter(HalideTask *task, int site) {
    uint64_t now = clock_now();
    Context *context = context_of(task);
    Lane *lane = context->lane;
    lane_charge(lane, now);
    context->sites[site].outer = lane->running;
    context->sites[site].entered_at = now;
    lane_resume(lane, &context->times[site], &context->times[site], now);
    return 0;
}

/* Once `word` of the task's row is set, the site is only counted. */
HOOK int instrument_hexagon_leave(HalideTask *task, int site, int word, int is_func) {
    uint64_t now = clock_now();
    Context *context = context_of(task);
    SiteState *visit = &context->sites[site];
    lane_charge(context->lane, now);
    visit->spent += clock_between(visit->entered_at, now);
    if (++visit->entries == ENTRIES_PER_VERDICT) {
        uint64_t shortest = context->pipeline->shortest_timed >> (is_func ? SHORTER_FUNC_LOG2 : 0);
        bool is_small = visit->spent < ENTRIES_PER_VERDICT * shortest;
        ((uint64_t *)(uintptr_t)task->words)[word] = is_small;
        visit->spent = visit->entries = 0;
    }
    lane_resume(context->lane, &context->times[site], visit->outer, now);
    return 0;
}

HOOK int instrument_hexagon_allocate(HalideTask *task, int func, int64_t bytes) {
    Context *context = context_of(task);
    if (context) {
        halide_note_memory(task, context->pipeline->layout, context->words, (uint32_t)func, bytes);
    }
    return 0;
}

/* Also ends the sites that an error left open. A second call does nothing. */
HOOK int instrument_hexagon_finish(HalideTask *task) {
    Context *context = context_of(task);
    if (!context) {
        return 0;
    }
    uint64_t now = clock_now();
    lane_charge(context->lane, now);
    task->context = 0;
    if (!task->parent) {
        snapshot_consider(context->pipeline, now);
    }
    lane_resume(context->lane, &context->times[halide_task_shape(task, HALIDE_SHAPE_SITE)],
                (Times *)(uintptr_t)task->outer_mark, now);
    lane_release_if_idle(context->lane);
    return 0;
}

HOOK void instrument_hexagon_end(void *user_context, HalideTask *task) {
    (void)user_context;
    instrument_hexagon_finish(task);
}
