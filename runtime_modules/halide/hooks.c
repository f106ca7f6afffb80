/* The hooks that an instrumented pipeline calls to time its tasks and sites. task.h defines those
 * words. Counts need no hook: the pipeline's code adds to them in the file itself.
 *
 * A hook that returns an int always returns 0, because Halide's calls need a value. */
#include "halide.h"

enum {
    /* After this many entries, a review decides whether a site is still worth timing. */
    ENTRIES_PER_REVIEW = 128,
    /* An entry counts for at most this many times the shortest time that is worth timing, so that
     * one preempted entry cannot keep a tiny site timed. */
    LONGEST_ENTRY_FACTOR = 16,
    /* Marks are on for these fractions of the sample period, before and after a sample is due. */
    MARKED_BEFORE_SHARE = 16,
    MARKED_AFTER_SHARE = 64,
};

static Context *context_of(const HalideTask *task) {
    return (Context *)task->context;
}

static uint64_t *row_of(const HalideTask *task) {
    return (uint64_t *)task->words;
}

/* Chooses whether the task's tight loops run with marks, or as their faster copies without.
 *
 * Samples come with the kernel's ticks, so the next one's time is known from the last. Marks are
 * needed only around that time. They must go on early enough that the next hook would be too
 * late. */
static inline void choose_marking(Thread *thread, const HalideTask *task, uint64_t now,
                                  uint64_t since_last_hook) {
    if (!halide_task_shape(task, HALIDE_SHAPE_COPIES)) {
        return;
    }
    uint64_t period = context_of(task)->pipeline->sample_period;
    bool is_due = period != 0; /* until the first sample, one may come at any time */
    if (period && thread->sampled_at) {
        uint64_t phase = (now - thread->sampled_at) % period;
        uint64_t lead = period / MARKED_BEFORE_SHARE + 2 * since_last_hook;
        is_due = phase + lead >= period || phase < period / MARKED_AFTER_SHARE;
    }
    row_of(task)[HALIDE_UNMARKED_WORD] = !is_due;
}

/* Begins to time a site of a task. */
static void task_push(Thread *thread, HalideTask *task, uint32_t site) {
    Node *node = site_node(context_of(task), site);
    if (!node) {
        return;
    }
    Activation *activation = stack_push(thread, node, (uintptr_t)task);
    if (activation) {
        activation->context = context_of(task);
        activation->row = row_of(task);
    }
}

/* Marks the task's thread busy, charges the time so far, and ends the timed calls above `depth`.
 * Returns the thread. Returns null in the child of a fork, in a fibre that has changed threads, and
 * in a signal handler that interrupted a hook. */
static Thread *task_resume(const HalideTask *task, uint64_t depth, uint64_t now) {
    Thread *thread = thread_if_bound();
    if (!is_own(context_of(task), thread) || !thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        return NULL;
    }
    stack_pop_above(thread,
                    thread->bottom + task->depth); /* a callee may have lost its exit hook */
    choose_marking(thread, task, now, now - thread->charged_at);
    stack_charge(thread, thread->top->node, now);
    stack_pop_above(thread, thread->bottom + depth);
    return thread;
}

/* Finds the context for a new run of a pipeline, under the function that called it, and counts the
 * run. `own_frame` is the hook's frame pointer. Returns null if recording has stopped. */
static Context *run_begin(Thread *thread, HalideTask *task, uintptr_t own_frame) {
    HalideRun *run = (HalideRun *)task->run;
    Pipeline *pipeline = pipeline_of(run);
    Node *caller = thread->top->node;
    if (PROCESS->find_caller) {
        uintptr_t first_frame = run->frame ? run->frame : own_frame;
        caller = PROCESS->find_caller(thread, first_frame, (uintptr_t)task);
    }
    if (!pipeline || !caller) {
        return NULL;
    }
    Node *root = tree_child(thread, caller, pipeline->sites[0].frame);
    Context *context = context_at(thread, pipeline, root);
    if (context) {
        halide_note_run(task, pipeline->layout, context->record->words);
        run->link = context->record->link;
    }
    return context;
}

/* Gives a task its row in a context's record, and makes its own site the innermost timed call. */
static inline void task_start(Thread *thread, HalideTask *task, Context *context) {
    uint64_t *row = context->record->words + halide_task_shape(task, HALIDE_SHAPE_START);
    uint32_t site = halide_task_shape(task, HALIDE_SHAPE_SITE);
    task->context = (uintptr_t)context;
    task->words = (uintptr_t)row;
    /* The row may be in use further up the stack: a thread that waits for a loop helps with it. */
    task->outer_mark = row[HALIDE_MARK_WORD];
    row[HALIDE_MARK_WORD] = site;
    task->depth = (uint64_t)(thread->top - thread->bottom) + 1;
    task_push(thread, task, site);
}

/* Returns whether a timed call is that of the parallel loop which has started a task. */
static inline bool is_timing_loop_of(const HalideTask *task, const Activation *call) {
    const HalideTask *parent = (const HalideTask *)task->parent;
    uint32_t site = halide_task_shape(task, HALIDE_SHAPE_SITE);
    return parent && call->stack_address == (uintptr_t)parent &&
           call->node == context_of(parent)->sites[site].node;
}

/* Marks the thread busy for an event whose time is not read. Returns false if it is busy already,
 * or if a timeline or an open wait needs that time. */
static inline bool try_mark_busy_without_clock(Thread *thread) {
    return !thread->tree.open_calls && !thread->waits.depth &&
           thread_try_mark_busy(thread, (uintptr_t)&thread);
}

/* Begins a task of the parallel loop that the thread is timing now, and returns false for any other
 * task. Its time goes to the same node as the time around it, so nothing needs to be charged. */
static inline bool task_begin_within_loop(HalideTask *task, const HalideTask *parent) {
    Thread *thread = thread_if_bound();
    if (!is_own(context_of(parent), thread) || !is_timing_loop_of(task, thread->top) ||
        !try_mark_busy_without_clock(thread)) {
        return false;
    }
    task->run = parent->run;
    task_start(thread, task, context_of(parent));
    if (halide_task_shape(task, HALIDE_SHAPE_COPIES)) {
        choose_marking(thread, task, ticks_now(), 0);
    }
    STORE_RELEASE(thread->busy, 0);
    return true;
}

/* Ends such a task, if nothing has been left open in it. Returns whether it did. */
static inline bool task_end_within_loop(const HalideTask *task) {
    Thread *thread = thread_if_bound();
    if (!is_own(context_of(task), thread) || thread->top->stack_address != (uintptr_t)task ||
        !is_timing_loop_of(task, thread->top - 1) || !try_mark_busy_without_clock(thread)) {
        return false;
    }
    STORE_RELEASE(thread->top, thread->top - 1);
    row_of(task)[HALIDE_MARK_WORD] = task->outer_mark;
    STORE_RELEASE(thread->busy, 0);
    return true;
}

/* Returns whether a task is to be recorded. A bounds query is not, and nor is any part of a run
 * that is not. */
static bool should_record(const HalideTask *task) {
    const HalideTask *parent = (const HalideTask *)task->parent;
    if (parent) {
        return parent->context != 0;
    }
    return task->run && IMAGE.base_block;
}

/* Begins a task. One that is not recorded gets a row on its own stack. */
WEAK_HIDDEN int __instrument_halide_begin(void *opaque) {
    HalideTask *task = opaque;
    const HalideTask *parent = (const HalideTask *)task->parent;
    if (!should_record(task)) {
        halide_task_disable(task);
        return 0;
    }
    if (parent && task_begin_within_loop(task, parent)) {
        return 0;
    }
    Thread *thread = thread_current();
    Context *context = NULL;
    if (thread && thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        uint64_t now = ticks_now();
        stack_charge(thread, thread->top->node, now);
        if (parent) {
            task->run = parent->run;
            context = context_beside(thread, context_of(parent));
        } else {
            context = run_begin(thread, task, (uintptr_t)__builtin_frame_address(0));
        }
        if (context) {
            task_start(thread, task, context);
            choose_marking(thread, task, now, 0);
        }
        thread_clear_busy(thread);
    }
    if (!context) {
        add_warning(WARNING_RECORDS_LOST);
        halide_task_disable(task);
    }
    return 0;
}

/* Begins to time a site. */
WEAK_HIDDEN int __instrument_halide_enter(void *opaque, int site) {
    HalideTask *task = opaque;
    uint64_t now = ticks_now();
    Thread *thread = task_resume(task, task->depth, now);
    if (thread) {
        context_of(task)->sites[site].entered_at = now;
        task_push(thread, task, (uint32_t)site);
        thread_clear_busy(thread);
    }
    task->depth++;
    return 0;
}

/* Notes how long an entry of a site took, and demotes a site whose entries average less than
 * `shortest` ticks. */
static void site_note_entry(SiteState *state, uint64_t took, uint64_t shortest) {
    state->spent += smaller(took, LONGEST_ENTRY_FACTOR * shortest);
    state->entries++;
    if (state->entries == ENTRIES_PER_REVIEW) {
        if (state->spent < ENTRIES_PER_REVIEW * shortest) {
            state->is_demoted = true;
        }
        state->spent = 0;
        state->entries = 0;
    }
}

/* Ends the timing of a site. If the site is too small to time, this sets `word` of the task's row.
 * From then on the site calls no hook, and is only counted and sampled. */
WEAK_HIDDEN int __instrument_halide_leave(void *opaque, int site, int word) {
    HalideTask *task = opaque;
    uint64_t now = ticks_now();
    Thread *thread = task_resume(task, task->depth - 1, now);
    task->depth--;
    if (!thread) {
        return 0;
    }
    SiteState *state = &context_of(task)->sites[site];
    site_note_entry(state, now - state->entered_at, context_of(task)->pipeline->shortest_timed);
    if (state->is_demoted) {
        row_of(task)[word] = 1;
    }
    thread_clear_busy(thread);
    return 0;
}

/* Notes that a Func has allocated memory, or freed it if `bytes` is negative. */
WEAK_HIDDEN int __instrument_halide_allocate(void *opaque, int func, int64_t bytes) {
    const HalideTask *task = opaque;
    const Context *context = context_of(task);
    if (context) {
        halide_note_memory(task, context->pipeline->layout, context->record->words, (uint32_t)func,
                           bytes);
    }
    return 0;
}

/* Ends the timing of a task, and of any sites that an error has left open. */
NOINLINE static void task_end(const HalideTask *task) {
    Thread *thread = task_resume(task, task->depth, ticks_now());
    if (!thread) {
        return;
    }
    while (thread->top->stack_address == (uintptr_t)task) {
        bool is_own_site = thread->top[-1].stack_address != (uintptr_t)task;
        if (is_own_site && task->parent) {
            stack_pop_part(thread);
        } else {
            stack_pop(thread);
        }
    }
    row_of(task)[HALIDE_MARK_WORD] = task->outer_mark;
    thread_clear_busy(thread);
}

/* Ends a task. A second call does nothing. */
WEAK_HIDDEN void __instrument_halide_end(void *user_context, void *opaque) {
    (void)user_context;
    HalideTask *task = opaque;
    if (task->context && !task_end_within_loop(task)) {
        task_end(task);
    }
    task->context = 0;
}
