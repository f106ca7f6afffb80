/* Remembers the latest tail call that a timed function has made in a thread.
 *
 * The tail hook ends the caller's call, because an untimed callee would return unseen. It notes the
 * caller's node and where the jump goes. A timed callee then begins under that node, so a chain of
 * tail calls of any length needs no more memory than one call. A stack walk from an untimed callee
 * can end at that node too. */
#include "functions.h"

static bool is_timed(const Frame *function) {
    return has_hooks(function) && !LOAD_ACQUIRE(function->is_too_small);
}

/* Where a tail call is about to go. */
typedef struct {
    uintptr_t address;     /* 0 if it is unknown */
    const uintptr_t *slot; /* the PLT's, if the jump goes through it */
    bool is_fixed; /* it always goes there, once the dynamic loader has filled in the slot */
} JumpTarget;

/* Returns the target of the jump at `jump`, in `object`, which follows the running hook's site. */
static JumpTarget jump_target_now(const Object *object, uintptr_t jump,
                                  const uintptr_t *hook_stack) {
    Branch branch = jump_at(jump);
    JumpTarget target = {.is_fixed = branch.target || within(object->read_only_data, branch.slot)};
    target.address = branch.slot ? *(const uintptr_t *)branch.slot : branch.target;
    if (!target.address) {
        target.address = computed_target(jump, hook_stack);
    }
    Destination destination = destination_of(object, (Branch){.target = target.address});
    if (destination.is_slot) {
        target.slot = (const uintptr_t *)(object->bias + destination.address);
        target.address = *target.slot;
    }
    target.address = past_redirect(target.address);
    return target;
}

/* Finds the function that such a jump is about to enter. */
static void tail_call_find_callee(Thread *thread, const Object *object, uintptr_t jump,
                                  const uintptr_t *hook_stack) {
    TailCall *tail = &thread->tail_call;
    JumpTarget found = jump_target_now(object, jump, hook_stack);
    uintptr_t target = found.address;
    tail->slot = found.slot;
    if (target && !within(FUNCTIONS->wrappers, target)) {
        const Rule *rule = rule_at(&thread->allocator, target);
        tail->callee = rule ? rule->frame : NULL;
    }
}

/* Makes the thread's next entry hook take its slow path, as it does when a probe is due. The call
 * cache cannot tell a tail call from a call that the same site has made before. */
static void pause_call_cache(Thread *thread) {
    thread->tail_call.countdown += thread->countdown;
    thread->countdown = 0;
}

/* Undoes pause_call_cache(), if that was called. */
static void resume_call_cache(Thread *thread) {
    thread->countdown += thread->tail_call.countdown;
    thread->tail_call.countdown = 0;
}

/* Notes that the innermost timed call is about to make a tail call. `first` is the outermost entry
 * with the same stack address: see carry_probe(). */
static void tail_call_note(Thread *thread, Activation *first, const uintptr_t *hook_stack) {
    TailCall *tail = &thread->tail_call;
    Node *caller = thread->top->node;
    const Object *object = caller->frame->object;
    STORE_RELEASE(tail->stack_address, 0); /* A half-written note must never match. */
    uintptr_t jump = object ? tail_jump_after(hook_stack[0], function_range(caller->frame)) : 0;
    if (!jump) {
        return;
    }
    tail->return_address = strip_pointer_authentication(hook_stack[1]);
    tail->timed = (first - 1)->node;
    tail->caller = caller;
    tail->jump = jump - object->bias;
    tail->callee = NULL;
    tail->probed.node = NULL;
    tail_call_find_callee(thread, object, jump, hook_stack);
    if (is_timed(tail->callee) && (first->stack_address & STACK_ADDRESS_PROBED)) {
        tail->probed = *first;
        first->stack_address = stack_address_of(first);
    }
    if (tail->callee && tail->callee->object->image && !(tail->callee->flags & FRAME_DEMOTED)) {
        pause_call_cache(thread);
    }
    STORE_RELEASE(tail->stack_address, stack_address_of(first));
}

/* Returns whether the noted call was to return to `caller`, above the timed call `timed`. */
static bool tail_call_returns_to(const TailCall *tail, const Registers *caller,
                                 const Activation *timed) {
    return tail->stack_address + sizeof(uintptr_t) == caller->sp &&
           tail->return_address == caller->pc && tail->timed == timed->node;
}

/* Returns whether the noted call went to `function`. The first call through a slot of the PLT goes
 * to the dynamic loader, and only then does the slot say where it leads. */
static bool tail_call_went_to(const TailCall *tail, const Frame *function) {
    if (tail->callee == function) {
        return true;
    }
    return tail->slot && !has_hooks(tail->callee) && is_readable((uintptr_t)tail->slot) &&
           past_redirect(*tail->slot) == function_range(function).start;
}

/* Returns whether the note still holds for a stack frame in which untimed code is running. No hook
 * has seen whether that callee has returned, and the same site has made another call since.
 *
 * `entered` is the function with hooks that the site always calls, or null. `callee` is what runs
 * there, or null for a function of libc that may wait. */
static bool tail_call_still_holds(const TailCall *tail, const Frame *entered, const Frame *callee) {
    if (callee ? tail->callee != callee && !tail_call_went_to(tail, callee)
               : has_hooks(tail->callee)) {
        return false;
    }
    if (entered) {
        /* Each call of a timed function leaves a new note. But if the noted caller is the entered
         * function, then the code says as much, and a walk that goes by the code can be cached. */
        return is_timed(entered) && entered != tail->caller->frame;
    }
    /* The site calls through a pointer. That may now be a demoted function's, which leaves no note
     * whether it runs itself or jumps to the same callee. */
    return tail->callee && !has_hooks(callee) && !tail->callee->has_demoted_tail_caller;
}

/* Begins a timed call for the callee of the noted tail call. If the caller was being probed, that
 * goes on in an entry below the callee's, so that a thin wrapper of slow work stays timed. */
static Activation *carry_probe(Thread *thread, Node *node, uintptr_t stack_address) {
    const Activation *probed = &thread->tail_call.probed;
    Activation *caller = stack_push(thread, probed->node, stack_address);
    if (!caller) {
        return NULL;
    }
    *caller = *probed;
    /* This mark leaves the exit to C, which ends both. Without a start, it is no probe. */
    Activation *call = stack_push(thread, node, stack_address | STACK_ADDRESS_PROBED);
    if (call) {
        call->probe_started = 0;
    }
    return call;
}
