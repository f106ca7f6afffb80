/* Walks the machine stack outward to the innermost timed call that is still in progress.
 *
 * The frames passed on the way (demoted functions, libc) complete the call path. Timed calls that
 * the walk passes without meeting them were left by an exception, a longjmp or a demotion. */
#include "functions.h"

enum {
    /* Further below the known part of the stack than this, an address is on another stack. */
    STACK_REACH = 64 * 1024 * 1024,
    /* How far below the walk a call may lie, on a fibre's or a handler's stack, to be taken as its.
     */
    OTHER_STACK_REACH = 64 * 1024,
    /* The largest stack frame of a wrapper without unwind tables that a region's walk passes. */
    WRAPPER_WORDS = 128,
};

typedef struct {
    Activation *timed_call;
    size_t depth; /* of thread->walk, innermost first */
} Walk;

typedef struct {
    Thread *thread;
    Registers cursor;
    uintptr_t readable_page;
    uintptr_t started_at; /* on the present stack */
    bool on_own_stack;
    Activation *candidate;
    Rule interrupted; /* such an address seldom comes up again, so it stays out of the tables */
} Walker;

static Registers registers_after_call(uintptr_t return_address, uintptr_t sp, uintptr_t fp) {
    return (Registers){.pc = strip_pointer_authentication(return_address), .sp = sp, .fp = fp};
}

/* Grows the part of the thread's stack that is known to be readable, down to `sp` if it can. */
static bool reaches_own_stack(Thread *thread, uintptr_t sp) {
    Range *stack = &thread->stack;
    if (sp < stack->start && sp >= thread->stack_floor && stack->start - sp < STACK_REACH) {
        while (sp < stack->start && is_readable(stack->start - 1)) {
            stack->start = round_down(stack->start - 1, PAGE_BYTES);
        }
        thread->stack_floor = sp < stack->start ? stack->start : 0;
    }
    return within(*stack, sp);
}

static bool read_stack(Walker *walker, uintptr_t address, uintptr_t *value) {
    uintptr_t page = round_down(address, PAGE_BYTES);
    if (address % sizeof(uintptr_t)) {
        return false;
    }
    if (!within(walker->thread->stack, address) && (!page || page != walker->readable_page)) {
        if (!is_readable(address)) {
            return false;
        }
        walker->readable_page = page;
    }
    *value = *(const uintptr_t *)address;
    return true;
}

static void walker_enter_stack(Walker *walker) {
    walker->started_at = walker->cursor.sp;
    walker->on_own_stack = reaches_own_stack(walker->thread, walker->cursor.sp);
    walker->candidate = walker->thread->top;
}

static bool step_through_signal(Walker *walker) {
    Registers *cursor = &walker->cursor;
    uintptr_t context = cursor->sp + CONTEXT_IN_SIGNAL_FRAME;
    cursor->interrupted = true;
    if (!read_stack(walker, context + CONTEXT_PC, &cursor->pc) ||
        !read_stack(walker, context + CONTEXT_FP, &cursor->fp) ||
        (HAS_LINK_REGISTER && !read_stack(walker, context + CONTEXT_LINK, &cursor->link)) ||
        !read_stack(walker, context + CONTEXT_SP, &cursor->sp)) {
        return false;
    }
    walker_enter_stack(walker);
    return true;
}

/* 0 if it cannot be found. */
static uintptr_t find_cfa(Walker *walker, const UnwindStep *step) {
    const Registers *cursor = &walker->cursor;
    uintptr_t offset = (uintptr_t)(intptr_t)step->cfa_offset;
    uintptr_t cfa = 0;
    if (step->cfa == CFA_FROM_SP) {
        cfa = cursor->sp + offset;
    } else if (step->cfa == CFA_FROM_FP) {
        cfa = cursor->fp + offset;
    } else if (step->cfa == CFA_STORED_NEAR_FP) {
        read_stack(walker, cursor->fp + offset, &cfa);
    }
    bool has_no_frame = cursor->link && cfa == cursor->sp;
    return cfa > cursor->sp || has_no_frame ? cfa : 0;
}

static bool step_to_caller(Walker *walker, const UnwindStep *step, uintptr_t cfa) {
    Registers *cursor = &walker->cursor;
    uintptr_t base = step->fp == FP_NEAR_FP ? cursor->fp : cfa;
    if (step->fp == FP_LOST ||
        (step->fp != FP_UNCHANGED &&
         !read_stack(walker, base + (uintptr_t)(intptr_t)step->fp_offset, &cursor->fp))) {
        cursor->fp = 0;
    }
    uintptr_t address = cursor->link;
    bool found = step->return_offset
                     ? read_stack(walker, cfa + (uintptr_t)(intptr_t)step->return_offset, &address)
                     : address != 0;
    *cursor = registers_after_call(address, cfa, cursor->fp);
    return found;
}

/* Passes over the timed calls that lie deeper than the walk, or on a stack it has left. */
static void pass_finished_calls(Walker *walker, uintptr_t cfa) {
    const Thread *thread = walker->thread;
    /* The stack address of a function without a stack frame is below the stack pointer. */
    uintptr_t floor = walker->cursor.sp - (cfa == walker->cursor.sp ? sizeof(uintptr_t) : 0);
    while (walker->candidate > thread->bottom) {
        uintptr_t stack_address = stack_address_of(walker->candidate);
        if (stack_address >= floor &&
            !(walker->on_own_stack && stack_address >= thread->stack.end)) {
            return;
        }
        walker->candidate--;
    }
}

/* Whether the stack frame that ends at `cfa`, running `running`, is the candidate's. */
static bool is_candidate(const Walker *walker, const Frame *running, uintptr_t cfa) {
    const Frame *timed = walker->candidate->node->frame;
    uintptr_t stack_address = stack_address_of(walker->candidate);
    if (!timed->object) {
        return stack_address < cfa; /* a module's region, anchored at one of this frame's locals */
    }
    /* A function's cold part has an unwind entry of its own, and no hook. */
    bool maybe_cold_part = running->object == timed->object && !(running->flags & FRAME_COUNTED);
    return stack_address + sizeof(uintptr_t) == cfa && (running == timed || maybe_cold_part);
}

/* The walk met no timed call. On another stack, that says nothing about the thread's own. */
static Activation *last_plausible_call(Walker *walker) {
    if (walker->on_own_stack) {
        pass_finished_calls(walker, 0);
        return walker->candidate;
    }
    Range passed = {walker->started_at - OTHER_STACK_REACH, walker->cursor.sp};
    Activation *call = walker->thread->top;
    while (within(passed, stack_address_of(call))) {
        call--;
    }
    return call;
}

static const Rule *rule_for(Thread *thread, const Registers *cursor, Rule *scratch) {
    if (!cursor->interrupted) {
        return rule_at(&thread->allocator,
                       cursor->pc - 1); /* a call may be its function's last instruction */
    }
    Object *object = object_at(&thread->allocator, cursor->pc);
    if (!object || !rule_compute(&thread->allocator, object, cursor->pc, scratch)) {
        return NULL;
    }
    if (cursor->link && scratch->step.cfa == CFA_UNKNOWN && is_in_linker_stub(cursor->pc)) {
        scratch->step = (UnwindStep){.cfa = CFA_FROM_SP};
    }
    return scratch;
}

/* Code that cannot be unwound belongs to the innermost timed region, if that one is opaque. */
static bool is_in_region_without_tables(Walker *walker) {
    pass_finished_calls(walker, 0);
    return walker->candidate->node->frame->lacks_unwind_tables;
}

/* Leaves out the stack frames that end at or below `skip_below`. Changes no timed call. */
static Walk walk_on(Walker *walker, uintptr_t skip_below) {
    Thread *thread = walker->thread;
    size_t depth = 0;
    walker_enter_stack(walker);
    for (size_t steps = 1; steps < WALK_CAPACITY && walk_has_room(thread, depth + 1); steps++) {
        const Rule *rule = rule_for(thread, &walker->cursor, &walker->interrupted);
        bool is_unknown = !rule || rule->step.cfa == CFA_UNKNOWN;
        if (is_unknown && is_in_region_without_tables(walker)) {
            return (Walk){walker->candidate, depth};
        }
        if (is_unknown ? is_signal_return(walker->cursor.pc) : rule->step.cfa == CFA_SIGNAL) {
            if (!step_through_signal(walker)) {
                break;
            }
            continue;
        }
        if (!rule) {
            break;
        }
        if (rule->step.cfa == CFA_OUTERMOST && walker->on_own_stack) {
            return (Walk){thread->bottom, depth};
        }
        uintptr_t cfa = find_cfa(walker, &rule->step);
        if (!cfa || cfa > skip_below) {
            pass_finished_calls(walker, cfa);
            if (cfa && is_candidate(walker, rule->frame, cfa)) {
                return (Walk){walker->candidate, depth};
            }
            thread->walk[depth++] = rule->frame;
        }
        if (!cfa || !step_to_caller(walker, &rule->step, cfa)) {
            break;
        }
    }
    thread->walk[depth++] = FUNCTIONS->unknown_callers;
    return (Walk){last_plausible_call(walker), depth};
}

static inline Walk walk_from(Thread *thread, Registers cursor, uintptr_t skip_below) {
    _Static_assert(sizeof(Walker) <= sizeof(thread->walk_scratch), "core.h");
    Walker *walker = (Walker *)thread->walk_scratch;
    walker->thread = thread;
    walker->cursor = cursor;
    walker->readable_page = 0;
    return walk_on(walker, skip_below);
}

/* The path of the innermost frame that the walk passed. Null if memory ran out, or if a region
 * cannot say where a sample found it. */
static Node *walk_node(Thread *thread, Walk walk, bool is_sample) {
    Node *node = running_node_in(walk.timed_call, is_sample);
    while (node && walk.depth > 0) {
        node = tree_child(thread, node, thread->walk[--walk.depth]);
    }
    return node;
}

static bool is_complete(const Thread *thread, Walk walk) {
    return !walk.depth || thread->walk[walk.depth - 1] != FUNCTIONS->unknown_callers;
}

static bool is_return_address(Thread *thread, uintptr_t address) {
    for (const Object *object = LOAD_ACQUIRE(PROCESS->objects); object; object = object->next) {
        if (object->loaded && within(object->code, address) &&
            within(object->code, address - LONGEST_CALL)) {
            const Rule *rule = rule_at(&thread->allocator, address - 1);
            return rule && rule->step.cfa != CFA_UNKNOWN && follows_call(address);
        }
    }
    return false;
}

/* The caller of the function whose return address is in `slot`. On aarch64 that may be anywhere in
 * its frame, so the caller's stack pointer is worked out from where it saved its frame pointer. */
static Registers registers_of_caller(Thread *thread, const uintptr_t *slot, uintptr_t fp) {
    Registers cursor = registers_after_call(*slot, (uintptr_t)(slot + 1), fp);
    const Rule *rule = HAS_LINK_REGISTER ? rule_at(&thread->allocator, cursor.pc - 1) : NULL;
    if (rule && rule->step.cfa == CFA_FROM_SP && rule->step.fp == FP_NEAR_CFA) {
        uintptr_t sp = fp - (uintptr_t)(intptr_t)(rule->step.fp_offset + rule->step.cfa_offset);
        cursor.sp = sp - cursor.sp < OTHER_STACK_REACH ? sp : cursor.sp;
    }
    return cursor;
}

/* Generated code is often called through a generated wrapper, which cannot be unwound. Its return
 * address is the first word above it from which a whole walk follows. */
static Walk walk_past_wrapper(Thread *thread, Registers cursor, uintptr_t stack_address) {
    const Rule *rule = rule_at(&thread->allocator, cursor.pc - 1);
    Walk walk = walk_from(thread, cursor, stack_address);
    if (is_complete(thread, walk) || (rule && rule->step.cfa != CFA_UNKNOWN)) {
        return walk;
    }
    const uintptr_t *slot = (const uintptr_t *)cursor.sp;
    for (int i = 0; i < WRAPPER_WORDS && within(thread->stack, (uintptr_t)slot); i++, slot++) {
        if (is_return_address(thread, strip_pointer_authentication(*slot))) {
            walk = walk_from(
                thread, registers_of_caller(thread, slot, HAS_LINK_REGISTER ? slot[-1] : cursor.fp),
                0);
            if (is_complete(thread, walk)) {
                return walk;
            }
        }
    }
    return walk_from(thread, cursor, stack_address);
}

/* For core, when a module opens a region: the path of the function that holds `stack_address`. */
static Node *find_region_caller(Thread *thread, uintptr_t frame_pointer, uintptr_t stack_address) {
    const uintptr_t *saved = (const uintptr_t *)frame_pointer;
    Walk walk =
        walk_past_wrapper(thread, registers_of_caller(thread, saved + 1, saved[0]), stack_address);
    thread->top = walk.timed_call;
    return walk_node(thread, walk, false);
}
