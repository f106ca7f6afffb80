/* Walks the machine stack outward, to the innermost timed call that is still in progress.
 *
 * The frames that the walk passes on the way, such as demoted functions and libc's, complete the
 * call path. If the walk passes the place of a timed call without meeting it, then that call has
 * ended unseen: by an exception, by a longjmp, or because its function was demoted meanwhile.
 *
 * A function that has made a tail call is no longer on the stack. The walk puts it back, from the
 * tail hook's note (tail_calls.c) or from the code (tail_sites.c). */
#include "functions.h"

enum {
    /* Further below the known part of the stack than this, an address is on another stack. */
    STACK_REACH = 64 * 1024 * 1024,
    /* On a fibre's or a signal handler's stack, whose bounds are unknown, a timed call that lies up
     * to this far below the start of the walk is taken to be on that same stack. */
    OTHER_STACK_REACH = 64 * 1024,
};

/* The result of a stack walk. */
typedef struct {
    Activation *timed_call; /* the innermost one that is still in progress */
    uint32_t depth;         /* how many frames lie inside it; thread->walk has them */
    uint16_t tail_depth;    /* how many of those are not on the stack, as they made tail calls */
    bool follows_note;      /* those frames lie under the caller in the thread's TailCall */
} Walk;

/* The state of a stack walk in progress. */
typedef struct {
    Thread *thread;
    Registers registers;
    uintptr_t readable_page; /* the last page outside the thread's stack that was found readable */
    uintptr_t started_at;    /* the stack pointer at which the walk entered the present stack */
    bool on_own_stack;       /* not on a fibre's or a signal handler's */
    Activation *candidate;   /* the timed call that the walk expects to meet next */
    /* The rule for an interrupted instruction. Such an address seldom comes up again, so its rule
     * stays out of the tables. */
    Rule interrupted;
    Trail *trail; /* notes the return addresses that the walk reads; may be null */
    /* The function whose stack frame the walk has just left. It is null at the start of a walk from
     * a call of one of libc's functions. */
    Frame *callee;
    uintptr_t callee_interrupted_at; /* or 0, if it was making a call */
    uint16_t tail_depth;
} Walker;

static Walk walk_ending_at(const Walker *walker, Activation *timed_call, size_t depth) {
    return (Walk){timed_call, (uint32_t)depth, walker->tail_depth, false};
}

/* Returns a caller's registers, as they will be once the call has returned. */
static Registers registers_after_call(uintptr_t return_address, uintptr_t sp, uintptr_t fp) {
    return (Registers){.pc = strip_pointer_authentication(return_address), .sp = sp, .fp = fp};
}

/* Returns whether `sp` is on the thread's own stack. To find out, it grows the part of that stack
 * that is known to be readable, down to `sp` if it can. */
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

/* Reads a word of a stack. Returns false if the address is misaligned or cannot be read. */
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

/* Starts on the stack that the registers point to: at first, and after each signal's frame. */
static void walker_enter_stack(Walker *walker) {
    walker->started_at = walker->registers.sp;
    walker->on_own_stack = reaches_own_stack(walker->thread, walker->registers.sp);
    walker->candidate = walker->thread->top;
}

/* Steps from a signal's frame to the code that the signal interrupted. Returns false if it
 * cannot. */
static bool step_through_signal(Walker *walker) {
    Registers *registers = &walker->registers;
    uintptr_t context = registers->sp + CONTEXT_IN_SIGNAL_FRAME;
    registers->interrupted = true;
    if (!read_stack(walker, context + CONTEXT_PC, &registers->pc) ||
        !read_stack(walker, context + CONTEXT_FP, &registers->fp) ||
        (HAS_LINK_REGISTER && !read_stack(walker, context + CONTEXT_LINK, &registers->link)) ||
        !read_stack(walker, context + CONTEXT_SP, &registers->sp)) {
        return false;
    }
    uintptr_t site_end = site_end_for_stub(registers->pc);
    if (site_end) {
        registers->pc = site_end; /* A stub has no unwind entry, and leaves the stack as it is. */
    }
    walker_enter_stack(walker);
    walker->callee = NULL;
    if (walker->trail) {
        walker->trail->length = TRAIL_CAPACITY + 1; /* It cannot stand for a signal's frame. */
    }
    return true;
}

/* Returns the present frame's canonical frame address (CFA), or 0 if it cannot be found. A CFA must
 * lie above the stack pointer, unless the function has no stack frame. */
static uintptr_t find_cfa(Walker *walker, const UnwindStep *step) {
    const Registers *registers = &walker->registers;
    uintptr_t offset = (uintptr_t)(intptr_t)step->cfa_offset;
    uintptr_t cfa = 0;
    if (step->cfa == CFA_FROM_SP) {
        cfa = registers->sp + offset;
    } else if (step->cfa == CFA_FROM_FP) {
        cfa = registers->fp + offset;
    } else if (step->cfa == CFA_STORED_NEAR_FP) {
        read_stack(walker, registers->fp + offset, &cfa);
    }
    bool has_no_frame = registers->link && cfa == registers->sp;
    return cfa > registers->sp || has_no_frame ? cfa : 0;
}

/* Steps to the caller of the frame that ends at `cfa`. Returns false if it finds no return
 * address. */
static bool step_to_caller(Walker *walker, const UnwindStep *step, uintptr_t cfa) {
    Registers *registers = &walker->registers;
    uintptr_t base = step->fp == FP_NEAR_FP ? registers->fp : cfa;
    if (step->fp == FP_LOST ||
        (step->fp != FP_UNCHANGED &&
         !read_stack(walker, base + (uintptr_t)(intptr_t)step->fp_offset, &registers->fp))) {
        registers->fp = 0;
    }
    uintptr_t address = registers->link;
    uintptr_t slot = cfa + (uintptr_t)(intptr_t)step->return_offset;
    bool found = step->return_offset ? read_stack(walker, slot, &address) : address != 0;
    if (walker->trail && found) {
        trail_add(walker->trail, slot, address);
    }
    *registers = registers_after_call(address, cfa, registers->fp);
    return found;
}

/* Moves the candidate past the timed calls that lie deeper than the walk, or on a stack that the
 * thread has left. */
static void pass_finished_calls(Walker *walker, uintptr_t cfa) {
    const Thread *thread = walker->thread;
    /* The call of a function without a stack frame is recorded one word below the stack pointer. */
    uintptr_t floor = walker->registers.sp - (cfa == walker->registers.sp ? sizeof(uintptr_t) : 0);
    while (walker->candidate > thread->bottom) {
        uintptr_t stack_address = stack_address_of(walker->candidate);
        if (stack_address >= floor &&
            !(walker->on_own_stack && stack_address >= thread->stack.end)) {
            return;
        }
        walker->candidate--;
    }
}

/* Returns whether the stack frame that ends at `cfa`, in the function `running`, is the
 * candidate's. */
static bool is_candidate(const Walker *walker, const Frame *running, uintptr_t cfa) {
    const Frame *timed = walker->candidate->node->frame;
    uintptr_t stack_address = stack_address_of(walker->candidate);
    if (!timed->object) {
        return stack_address < cfa; /* A region's address is that of a local variable. */
    }
    /* A function's cold part has an unwind entry of its own, and no hook. */
    bool maybe_cold_part = running->object == timed->object && !(running->flags & FRAME_COUNTED);
    return stack_address + sizeof(uintptr_t) == cfa && (running == timed || maybe_cold_part);
}

/* Guesses the innermost timed call that is in progress, after a walk that met none. A walk on
 * another stack says nothing about the calls on the thread's own. */
static Activation *last_plausible_call(Walker *walker) {
    if (walker->on_own_stack) {
        pass_finished_calls(walker, 0);
        return walker->candidate;
    }
    Range passed = {walker->started_at - OTHER_STACK_REACH, walker->registers.sp};
    Activation *call = walker->thread->top;
    while (within(passed, stack_address_of(call))) {
        call--;
    }
    return call;
}

/* Ends a walk that met no timed call. If it passed that call's function in the wrong place, then
 * from there on it read stale words, as it does while an exception's unwinder rewrites the stack.
 */
static Walk failed_walk(Walker *walker, size_t depth) {
    Thread *thread = walker->thread;
    Activation *timed_call = last_plausible_call(walker);
    for (size_t step = 0; walker->on_own_stack && step < depth; step++) {
        if (thread->walk[step].frame == timed_call->node->frame) {
            depth = larger(step, 1);
            walker->tail_depth = 0;
        }
    }
    thread->walk[depth++] = (WalkStep){.frame = FUNCTIONS->unknown_callers};
    if (walk_has_room(thread, depth)) {
        thread->walk[depth].address = 0;
    }
    return walk_ending_at(walker, timed_call, depth);
}

/* Returns the rule for a call that one of the runtime's wrappers has made, or null. A wrapper in a
 * resident copy has no unwind entry, but it keeps a frame pointer. On aarch64 that does not say
 * where its stack frame ends. */
static const Rule *rule_for_wrapper(const Registers *registers, Rule *scratch) {
    if (registers->interrupted || HAS_LINK_REGISTER) {
        return NULL;
    }
    const int32_t word = sizeof(uintptr_t);
    *scratch = (Rule){
        .step = {
            .cfa = CFA_FROM_FP, .fp = FP_NEAR_FP, .cfa_offset = 2 * word, .return_offset = -word}};
    return scratch;
}

/* Returns the rule for the instruction that the registers are at, or null. The rule for an
 * interrupted instruction is made in `scratch`. */
static const Rule *rule_for(Thread *thread, const Registers *registers, Rule *scratch) {
    if (!FUNCTIONS->wrappers_have_tables && within(FUNCTIONS->wrappers, registers->pc)) {
        return rule_for_wrapper(registers, scratch);
    }
    if (!registers->interrupted) {
        /* A call may be its function's last instruction, so this looks inside the call. */
        return rule_at(&thread->allocator, registers->pc - 1);
    }
    Object *object = object_at(&thread->allocator, registers->pc);
    if (!object || !rule_compute(&thread->allocator, object, registers->pc, scratch)) {
        return NULL;
    }
    if (scratch->step.cfa == CFA_UNKNOWN && is_in_linker_stub(registers->pc)) {
        scratch->step = LINKER_STUB_STEP;
    }
#ifdef MACHINE_AARCH64
    /* Clang's unwind tables know nothing of what is written over its sleds. */
    if (object->image && scratch->step.cfa == CFA_FROM_SP && !scratch->step.cfa_offset) {
        scratch->step.cfa_offset =
            bytes_pushed_by_tail_site(registers->pc, function_range(scratch->frame));
    }
#endif
    return scratch;
}

/* Returns whether the innermost timed call is a region whose code has no unwind tables. Code that
 * cannot be unwound then belongs to that region. */
static bool is_in_region_without_tables(Walker *walker) {
    pass_finished_calls(walker, 0);
    return walker->candidate->node->frame->lacks_unwind_tables;
}

/* Returns whether the walk has come out of the first function of a program without libc. That
 * function's stack frame ends where the kernel left the stack pointer, or a word above if the
 * compiler took the word there for a return address. No unwind entry says that it has no caller. */
static bool has_passed_entry_point(const Registers *registers) {
    return !registers->interrupted &&
           registers->sp - PROCESS->entry_stack_pointer <= sizeof(uintptr_t);
}

/* Returns whether the call at `rule` has come no further than its own entry of the PLT. */
static bool is_still_in_plt(const Walker *walker, const Rule *rule) {
    return rule->called.is_slot && walker->callee && walker->callee_interrupted_at &&
           !has_hooks(walker->callee) && walker->callee->object == rule->frame->object &&
           is_in_linker_stub(walker->callee_interrupted_at);
}

/* Returns the function with hooks that the call at `rule` has entered, or null. */
static Frame *function_entered(const Walker *walker, const Rule *rule) {
    if (is_still_in_plt(walker, rule)) {
        return NULL;
    }
    uintptr_t address = address_reached(rule->frame->object, rule->called);
    Frame *entered = walker->callee;
    if (!entered || function_range(entered).start != address) {
        entered = function_starting_at(address);
    }
    return has_hooks(entered) ? entered : NULL;
}

/* Returns whether the stack frame that the walk has just left is that of the thread's TailCall. */
static bool is_at_noted_tail_call(Walker *walker, const Frame *entered) {
    const TailCall *tail = &walker->thread->tail_call;
    if (tail->return_address != walker->registers.pc) {
        return false;
    }
    pass_finished_calls(walker, 0);
    return tail_call_returns_to(tail, &walker->registers, walker->candidate) &&
           tail_call_still_holds(tail, entered, walker->callee);
}

/* Ends a walk at the caller in the thread's TailCall. */
static Walk walk_ending_at_note(Thread *thread, Activation *timed_call, size_t depth) {
    thread->walk[depth].address = thread->tail_call.jump;
    return (Walk){.timed_call = timed_call, .depth = (uint32_t)depth, .follows_note = true};
}

/* Adds the functions that made tail calls on the way from `entered` to the walker's callee. Returns
 * the new depth. */
static size_t add_tail_callers(Walker *walker, Frame *entered, size_t depth) {
    Thread *thread = walker->thread;
    for (size_t more = 1; more <= LONGEST_TAIL_CHAIN + 1; more++) {
        if (!walk_has_room(thread, depth + more)) {
            return depth;
        }
    }
    size_t count =
        find_tail_callers(&thread->allocator, entered, walker->callee, thread->walk + depth);
    walker->tail_depth += count;
    thread->walk[depth + count].address = 0;
    return depth + count;
}

/* Walks from the walker's registers, and puts the frames that it passes in thread->walk. It leaves
 * out the stack frames that end at or below `skip_below`. It changes no timed call. */
static Walk walk_on(Walker *walker, uintptr_t skip_below) {
    Thread *thread = walker->thread;
    size_t depth = 0;
    walker_enter_stack(walker);
    for (size_t steps = 1; steps < WALK_CAPACITY && walk_has_room(thread, depth + 1); steps++) {
        thread->walk[depth].address = 0;
        const Rule *rule = rule_for(thread, &walker->registers, &walker->interrupted);
        bool is_unknown = !rule || rule->step.cfa == CFA_UNKNOWN;
        if (is_unknown && has_passed_entry_point(&walker->registers)) {
            return walk_ending_at(walker, thread->bottom, depth);
        }
        if (is_unknown && is_in_region_without_tables(walker)) {
            return walk_ending_at(walker, walker->candidate, depth);
        }
        bool is_signal_frame =
            is_unknown ? is_signal_return(walker->registers.pc) : rule->step.cfa == CFA_SIGNAL;
        if (is_signal_frame) {
            if (!step_through_signal(walker)) {
                break;
            }
            continue;
        }
        if (!rule) {
            break;
        }
        bool is_own_frame = within(FUNCTIONS->wrappers, walker->registers.pc);
        if (!is_own_frame && !walker->registers.interrupted && walker->registers.sp > skip_below) {
            Frame *entered = function_entered(walker, rule);
            if (is_at_noted_tail_call(walker, entered)) {
                if (walker->trail) {
                    walker->trail->length = TRAIL_CAPACITY + 1; /* It cannot stand for the note. */
                }
                return walk_ending_at_note(thread, walker->candidate, depth);
            }
            if (entered && entered != walker->callee) {
                depth = add_tail_callers(walker, entered, depth);
            }
        }
        if (rule->step.cfa == CFA_OUTERMOST && walker->on_own_stack) {
            return walk_ending_at(walker, thread->bottom, depth);
        }
        uintptr_t cfa = find_cfa(walker, &rule->step);
        if (!is_own_frame && (!cfa || cfa > skip_below)) {
            pass_finished_calls(walker, cfa);
            thread->walk[depth].address = rule->address;
            if (cfa && is_candidate(walker, rule->frame, cfa)) {
                return walk_ending_at(walker, walker->candidate, depth);
            }
            thread->walk[depth++].frame = walker->callee = rule->frame;
            walker->callee_interrupted_at =
                walker->registers.interrupted ? walker->registers.pc : 0;
        }
        if (!cfa || !step_to_caller(walker, &rule->step, cfa)) {
            break;
        }
    }
    return failed_walk(walker, depth);
}

/* Prepares a walk from these registers. The walker lies in the thread's state, to keep it off the
 * program's stack. */
static inline Walker *walker_start(Thread *thread, Registers registers) {
    _Static_assert(sizeof(Walker) <= sizeof(thread->walk_scratch),
                   "the thread's walk_scratch is too small");
    Walker *walker = (Walker *)thread->walk_scratch;
    walker->thread = thread;
    walker->registers = registers;
    walker->readable_page = 0;
    walker->trail = NULL;
    walker->callee = NULL;
    walker->callee_interrupted_at = 0;
    walker->tail_depth = 0;
    return walker;
}

/* Walks the stack from these registers. `trail` may be null. */
static inline Walk walk_with_trail(Thread *thread, Registers registers, uintptr_t skip_below,
                                   Trail *trail) {
    Walker *walker = walker_start(thread, registers);
    walker->trail = trail;
    return walk_on(walker, skip_below);
}

/* Finds the callers of a timed function that has just been entered. `registers` are those that it
 * will return to. */
static inline Walk walk_from_entry(Thread *thread, Frame *function, Registers registers) {
    TailCall *tail = &thread->tail_call;
    if (tail_call_returns_to(tail, &registers, thread->top) && tail_call_went_to(tail, function)) {
        tail->stack_address = 0;
        return walk_ending_at_note(thread, thread->top, 0);
    }
    Walker *walker = walker_start(thread, registers);
    walker->callee = function;
    return walk_on(walker, 0);
}

static inline Walk walk_from(Thread *thread, Registers registers, uintptr_t skip_below) {
    return walk_with_trail(thread, registers, skip_below, NULL);
}

/* Returns the call path of the innermost frame that a walk passed. Returns null if memory ran out,
 * or if a region cannot say where a sample found it. */
static Node *walk_node(Thread *thread, Walk walk, bool is_sample) {
    Node *node =
        walk.follows_note ? thread->tail_call.caller : running_node_in(walk.timed_call, is_sample);
    for (size_t depth = walk.depth; node && depth > 0; depth--) {
        const Node *caller = node;
        node = tree_child(thread, node, thread->walk[depth - 1].frame);
        if (node && depth < thread->walk_capacity) {
            tree_note_call_site(node, caller, thread->walk[depth].address);
        }
    }
    return node;
}

/* Returns whether a walk got all the way to a timed call or to the thread's first frame. */
static bool is_complete(const Thread *thread, Walk walk) {
    return !walk.depth || thread->walk[walk.depth - 1].frame != FUNCTIONS->unknown_callers;
}
