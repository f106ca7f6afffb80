/* The hooks that time a pipeline. Its counts need none: it writes them into the file itself. */
#include "halide.h"

enum {
    ENTRIES_PER_VERDICT = 128,
    /* So that one preempted entry cannot keep a tiny site timed. */
    LONGEST_ENTRY_FACTOR = 16,
    /* Of the time between samples. */
    MARKED_BEFORE_SHARE = 16,
    MARKED_AFTER_SHARE = 64,
};

static Context *context_of(const HalideTask *task) {
    return (Context *)task->context;
}

/* Samples come with the kernel's ticks, so the next one's time is known from the last. Marks are
 * needed only around it, and from early enough that the next hook would be too late. */
static void choose_twins(Thread *thread, const HalideTask *task, uint64_t now,
                         uint64_t last_stretch) {
    if (!halide_task_shape(task, HALIDE_SHAPE_TWINS)) {
        return;
    }
    uint64_t period = context_of(task)->pipeline->sample_period;
    bool is_due = period;
    if (period && thread->sampled_at) {
        uint64_t phase = (now - thread->sampled_at) % period;
        uint64_t lead = period / MARKED_BEFORE_SHARE + 2 * last_stretch;
        is_due = phase + lead >= period || phase < period / MARKED_AFTER_SHARE;
    }
    ((uint64_t *)task->words)[HALIDE_UNMARKED_WORD] = !is_due;
}

static bool task_push(Thread *thread, HalideTask *task, uint32_t site) {
    Node *node = site_node(context_of(task), site);
    Activation *activation = node ? stack_push(thread, node, (uintptr_t)task) : NULL;
    if (activation) {
        activation->context = context_of(task);
        activation->row = (uint64_t *)task->words;
    }
    return activation;
}

/* Claims the task's thread, ends whatever is timed above `depth` after charging the time, and
 * returns the thread. Null in the child of a fork, or in a fibre that changed threads. */
static Thread *task_resume(const HalideTask *task, uint64_t depth, uint64_t now) {
    Thread *thread = thread_if_bound();
    if (!is_own(context_of(task), thread) || !thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        return NULL;
    }
    if (thread->top > thread->bottom + task->depth) {
        thread->top = thread->bottom + task->depth; /* a callee lost its exit hook */
    }
    choose_twins(thread, task, now, now - thread->charged_at);
    stack_charge(thread, thread->top->node, now);
    if (thread->top > thread->bottom + depth) {
        thread->top = thread->bottom + depth;
    }
    return thread;
}

static Context *run_begin(Thread *thread, HalideTask *task, uintptr_t own_frame) {
    HalideRun *run = (HalideRun *)task->run;
    Pipeline *pipeline = pipeline_of(run);
    Node *caller = thread->top->node;
    if (PROCESS->find_caller) {
        caller = PROCESS->find_caller(thread, run->frame ? run->frame : own_frame, (uintptr_t)task);
    }
    Node *root = pipeline && caller ? tree_child(thread, caller, pipeline->sites[0].frame) : NULL;
    Context *context = context_at(thread, pipeline, root);
    if (context) {
        halide_note_run(task, pipeline->layout, context->record->words);
        run->link = context->record->link;
    }
    return context;
}

WEAK_HIDDEN int __instrument_halide_begin(void *opaque) {
    HalideTask *task = opaque;
    const HalideTask *parent = (const HalideTask *)task->parent;
    bool is_wanted = parent ? parent->context : task->run && IMAGE.base_block;
    Thread *thread = is_wanted ? thread_current() : NULL;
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
            uint64_t *words = context->record->words + halide_task_shape(task, HALIDE_SHAPE_START);
            task->context = (uintptr_t)context;
            task->words = (uintptr_t)words;
            task->outer_mark =
                words[HALIDE_MARK_WORD]; /* a thread that waits for a loop helps with it */
            words[HALIDE_MARK_WORD] = halide_task_shape(task, HALIDE_SHAPE_SITE);
            task->depth = (uint64_t)(thread->top - thread->bottom) + 1;
            task_push(thread, task, halide_task_shape(task, HALIDE_SHAPE_SITE));
            choose_twins(thread, task, now, 0);
        }
        thread_clear_busy(thread);
    }
    if (!context) {
        if (is_wanted) {
            add_warning(WARNING_RECORDS_LOST);
        }
        halide_task_rest(task);
    }
    return 0;
}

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

/* Once `word` of the task's row is set, the site is only counted and sampled. */
WEAK_HIDDEN int __instrument_halide_leave(void *opaque, int site, int word) {
    HalideTask *task = opaque;
    uint64_t now = ticks_now();
    Thread *thread = task_resume(task, task->depth - 1, now);
    task->depth--;
    if (!thread) {
        return 0;
    }
    SiteState *state = &context_of(task)->sites[site];
    uint64_t shortest = context_of(task)->pipeline->shortest_timed;
    uint64_t took = now - state->entered_at;
    state->spent += took < LONGEST_ENTRY_FACTOR * shortest ? took : LONGEST_ENTRY_FACTOR * shortest;
    if (++state->entries == ENTRIES_PER_VERDICT) {
        state->is_demoted |= state->spent < ENTRIES_PER_VERDICT * shortest;
        state->spent = state->entries = 0;
    }
    if (state->is_demoted) {
        ((uint64_t *)task->words)[word] = 1;
    }
    thread_clear_busy(thread);
    return 0;
}

WEAK_HIDDEN int __instrument_halide_allocate(void *opaque, int func, int64_t bytes) {
    const HalideTask *task = opaque;
    const Context *context = context_of(task);
    if (context) {
        halide_note_memory(task, context->pipeline->layout, context->record->words, (uint32_t)func,
                           bytes);
    }
    return 0;
}

/* Also ends the sites that an error left open. A second call does nothing. */
WEAK_HIDDEN void __instrument_halide_end(void *user_context, void *opaque) {
    (void)user_context;
    HalideTask *task = opaque;
    Thread *thread = task->context ? task_resume(task, task->depth, ticks_now()) : NULL;
    if (thread) {
        while (thread->top->stack_address == (uintptr_t)task) {
            thread->top--;
        }
        ((uint64_t *)task->words)[HALIDE_MARK_WORD] = task->outer_mark;
        thread_clear_busy(thread);
    }
    task->context = 0;
}
