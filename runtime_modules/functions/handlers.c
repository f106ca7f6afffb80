/* Keeps the runtime's signals and the program's apart.
 *
 * A sample must not run on the program's stacks: a fibre's may be nearly full, and an alternate
 * signal stack may have been freed. So the kernel knows only one small signal stack for each
 * thread, which is the runtime's. The program's handlers that ask for an alternate stack would run
 * there too. So for those signals the kernel is given a handler of the runtime's, the forwarder.
 * The forwarder moves the kernel's signal frame to where the program expects it, and jumps to the
 * program's handler, leaving no trace. It also gets the signals that faults.c may have to recover
 * from.
 *
 * signal_wrappers.c shows the program its own settings, and not these. */
#include "functions.h"

enum { FIRST_LIBC_SIGNAL = 32, STACK_DISARMS = 1u << 31 /* SS_AUTODISARM */ };

/* On a stack with less room than this, a handler of the program's is not sampled for this long. */
enum { ROOM_FOR_HANDLER_AND_SAMPLE = 48 * 1024, LONGEST_HANDLER_NS = 10 * 1000 * 1000 };

/* Returns the action that the program has set for a signal that goes to the forwarder. */
static SignalAction *program_action(int number) {
    return &FUNCTIONS->program_actions[number - 1];
}

/* Sets and reads the kernel's action for a signal, as sigaction() does. Returns 0 or a negative
 * errno. */
static long kernel_action(int number, const SignalAction *action, SignalAction *earlier) {
    return SYSCALL(rt_sigaction, number, action, earlier, sizeof(SignalMask));
}

static bool is_default(const SignalAction *action) {
    return (uintptr_t)action->handler == (uintptr_t)SIG_DFL;
}

/* Returns whether a signal with this action must go to the forwarder. */
static bool needs_forwarder(int number, const SignalAction *action) {
    if ((uintptr_t)action->handler == (uintptr_t)SIG_IGN ||
        action->handler == FUNCTIONS->forwarder || number == FIRST_LIBC_SIGNAL ||
        number == SAMPLE_SIGNAL) {
        return false;
    }
    return can_be_runtime_fault(number) || (!is_default(action) && (action->flags & SA_ONSTACK));
}

/* Notes the program's action for a signal, and gives the kernel the forwarder instead. Other
 * signals are blocked until the frame has moved, so that no other handler starts on the runtime's
 * stack. */
static void install_forwarder(int number, const SignalAction *action) {
    SignalAction forwarding = *action;
    forwarding.handler = FUNCTIONS->forwarder;
    forwarding.flags |= SA_SIGINFO | SA_ONSTACK;
    forwarding.mask = ~signal_bit(SIGSYS);
    if (is_default(action)) {
        forwarding.flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | HAS_RESTORER;
        forwarding.restorer = FUNCTIONS->sampler_action.restorer;
    }
    *program_action(number) = *action;
    kernel_action(number, &forwarding, NULL);
}

/* Installs the forwarder if the signal's present action needs it. Call this whenever the program
 * may have changed that action. */
static void install_forwarder_if_needed(int number) {
    SignalAction action;
    if (kernel_action(number, NULL, &action) == 0 && needs_forwarder(number, &action) &&
        !is_vfork_child()) {
        SignalMask mask = lock();
        /* A Go library may be loaded later. Its handlers take the kernel's signal stack to be the
         * thread's own, so they must run where the kernel puts them. */
        const Object *object =
            is_default(&action) ? NULL : object_at(PROCESS_ALLOCATOR, (uintptr_t)action.handler);
        if (!object || !object->is_go) {
            install_forwarder(number, &action);
        }
        unlock(mask);
    }
}

/* Notes the signal stack that the program has set, and gives the kernel the runtime's instead.
 * Without the forwarder the program's stays, if a sample fits on it. */
static void install_signal_stack(Thread *thread) {
    stack_t current = {.ss_flags = SS_ONSTACK};
    SYSCALL(sigaltstack, 0, &current);
    if (current.ss_sp == thread->signal_stack.ss_sp) {
        return;
    }
    bool can_hide =
        FUNCTIONS->forwards_signals && !(current.ss_flags & (SS_ONSTACK | STACK_DISARMS));
    bool is_useless = (current.ss_flags & SS_DISABLE) || current.ss_size < SMALLEST_SIGNAL_STACK;
    thread->program_signal_stack = can_hide ? current : (stack_t){.ss_flags = SS_DISABLE};
    if (can_hide || (is_useless && !FUNCTIONS->leaves_signal_stacks)) {
        SYSCALL(sigaltstack, &thread->signal_stack, 0);
    }
}

/* Returns the top of the stack on which the kernel would have run a handler, without the
 * runtime. */
static uintptr_t stack_for_handler(const Thread *thread, const SignalAction *action, uintptr_t sp) {
    const stack_t *program_stack = &thread->program_signal_stack;
    bool switches = (action->flags & SA_ONSTACK) && !(program_stack->ss_flags & SS_DISABLE);
    if (switches && !is_on_stack(program_stack, sp)) {
        return (uintptr_t)program_stack->ss_sp + program_stack->ss_size;
    }
    return sp - RED_ZONE;
}

/* Copies the kernel's signal frame from the runtime's stack to where the program expects it.
 * Returns how far the frame has moved, which is 0 if it stays. */
__attribute__((no_sanitize_address)) static uintptr_t
move_signal_frame(Thread *thread, const SignalAction *action, char *frame, void *context) {
    uintptr_t sp = *saved_register(context, CONTEXT_SP);
    const stack_t *ours = &thread->signal_stack;
    const stack_t *program_stack = &thread->program_signal_stack;
    if (is_on_stack(ours, sp) || !is_on_stack(ours, (uintptr_t)frame)) {
        return 0;
    }
    uintptr_t top = stack_for_handler(thread, action, sp);
    size_t size = (size_t)((char *)ours->ss_sp + ours->ss_size - frame);
    uintptr_t distance = round_down(top - size - (uintptr_t)frame, SIGNAL_FRAME_ALIGNMENT);
    if (is_on_stack(program_stack, top) &&
        !is_on_stack(program_stack, (uintptr_t)frame + distance)) {
        return 0; /* It does not fit on the program's signal stack. */
    }
    memcpy((void *)((uintptr_t)frame + distance), frame, size);
    signal_frame_moved((char *)((uintptr_t)context + distance), distance);
    return distance;
}

/* Returns the signal stack that the kernel must be told of while the program's handler runs, or
 * null.
 *
 * A fortified longjmp to a lower address asks the kernel whether it is leaving a signal stack. So
 * the kernel must know of the program's, if that lies above the interrupted code. The handler's
 * return puts the runtime's stack back, or else the next sample does. That sample is put off if it
 * would not fit beside the handler. */
static const stack_t *stack_to_declare(const Thread *thread, uintptr_t frame, void *context) {
    static const struct itimerspec later = {.it_value = {0, LONGEST_HANDLER_NS},
                                            .it_interval = {0, SHORTEST_PERIOD_NS / 2}};
    const stack_t *program_stack = &thread->program_signal_stack;
    if (!is_on_stack(program_stack, frame) || *saved_register(context, CONTEXT_SP) > frame) {
        return NULL;
    }
    bool is_tight = frame - (uintptr_t)program_stack->ss_sp < ROOM_FOR_HANDLER_AND_SAMPLE;
    if (is_tight && thread->has_timer && FUNCTIONS->may_sample) {
        SYSCALL(timer_settime, thread->timer, 0, &later, 0);
    }
    return program_stack;
}

/* Sends a signal once more: to the process if that is where it was sent, and else to this
 * thread. */
static void send_again(int number, const siginfo_t *info) {
    if (info->si_code == SI_USER || info->si_code == SI_QUEUE) {
        SYSCALL(kill, SYSCALL(getpid, 0), number);
    } else {
        SYSCALL(tkill, SYSCALL(gettid, 0), number);
    }
}

/* Lets a signal have its default action. A fault happens again when its instruction is tried again,
 * so the core dump shows the true fault. Any other signal has to be sent again. */
static void act_by_default(int number, const siginfo_t *info) {
    kernel_action(number, program_action(number), NULL);
    if (info->si_code <= 0 || info->si_code == SI_KERNEL ||
        (number == SIGBUS && info->si_code == BUS_MCEERR_AO)) {
        send_again(number, info);
    }
}

/* Returns the signal mask that the interrupted code gets back when the handler returns. */
static SignalMask *mask_in(void *context) {
    return (SignalMask *)&((ucontext_t *)context)->uc_sigmask;
}

/* Returns whether the program believes that it has blocked SIGBUS, which signal_wrappers.c only
 * notes. The note holds only while the signals that were blocked with SIGBUS still are, because the
 * end of a handler restores a mask unseen. */
static bool blocks_bus_errors(const Thread *thread, SignalMask kernel_mask) {
    SignalMask others = thread ? thread->blocked_with_bus_errors : 0;
    return others && (kernel_mask & others) == others;
}

/* Deals with a signal that is not for the program's handler, or not yet, and then returns true. */
NOINLINE static bool handle_in_runtime(int number, siginfo_t *info, void *context,
                                       const Thread *thread) {
    if (recover_from_fault(number, info, context)) {
        /* The kernel has reset a one-time action, but the program's handler has not had its turn.
         */
        if (program_action(number)->flags & (uint32_t)SA_RESETHAND) {
            install_forwarder(number, program_action(number));
        }
        return true;
    }
    if (number == SIGBUS && info->si_code <= 0 && blocks_bus_errors(thread, *mask_in(context))) {
        /* A process sent it, so it must stay pending until the program unblocks it. */
        *mask_in(context) |= signal_bit(SIGBUS);
        send_again(number, info);
        return true;
    }
    if (is_default(program_action(number))) {
        act_by_default(number, info);
        return true;
    }
    return false;
}

/* The forwarder. Its first instructions are in assembly, and add the `stack_pointer` with which it
 * was entered. */
WEAK_HIDDEN __attribute__((no_sanitize_address)) void
__instrument_forward_signal(int number, siginfo_t *info, void *context, const char *stack_pointer) {
    const SignalAction *action = program_action(number);
    char *frame = signal_frame_of(info, context);
    if (stack_pointer != frame) {
        /* The caller is not the kernel, but another handler that passes the signal on. */
        if (is_default(action)) {
            kernel_action(number, action, NULL);
        } else {
            action->handler(number, info, context);
        }
        return;
    }
    Thread *thread = thread_with_signal_stack(&((ucontext_t *)context)->uc_stack);
    if (handle_in_runtime(number, info, context, thread)) {
        return;
    }
    SignalMask mask = *mask_in(context) | action->mask;
    mask |= action->flags & SA_NODEFER ? 0 : signal_bit(number);
    uintptr_t distance = thread ? move_signal_frame(thread, action, frame, context) : 0;

    uintptr_t moved = (uintptr_t)frame + distance;
    const stack_t *stack = thread ? stack_to_declare(thread, moved, context) : NULL;
    enter_handler(action->handler, number, info, context, mask, distance, stack);
}

/* Starts to forward signals, if that is safe. It is safe only if every change that the program
 * makes to its signals will be seen. Go makes its changes by system calls, and Valgrind would
 * report each moved frame as an error. */
static void handlers_install(bool sees_changes) {
    FUNCTIONS->leaves_signal_stacks = _cgo_topofstack || runs_under_valgrind();
    FUNCTIONS->forwarder = RESIDENT(__instrument_forwarder);
    FUNCTIONS->forwards_signals = sees_changes && !FUNCTIONS->leaves_signal_stacks &&
                                  !SYSCALL(rt_sigprocmask, SIG_BLOCK, 0, 0, sizeof(SignalMask));
    /* A program that has only just started has no handlers, except a sanitizer's for faults. */
    bool may_have_handlers = !starts_before_libraries();
    for (int number = 1; FUNCTIONS->forwards_signals && number <= SIGNAL_COUNT; number++) {
        if (may_have_handlers || number == SIGSEGV || number == SIGBUS || number == SIGFPE) {
            install_forwarder_if_needed(number);
        }
    }
}

/* Gives the kernel the program's own settings again, as far as one thread can. */
static void handlers_uninstall(void) {
    if (!FUNCTIONS->forwards_signals) {
        return;
    }
    FUNCTIONS->forwards_signals = false;
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        SignalAction action;
        if (!kernel_action(number, NULL, &action) && action.handler == FUNCTIONS->forwarder) {
            kernel_action(number, program_action(number), NULL);
        }
    }
    stack_t current = {.ss_size = 0};
    SYSCALL(sigaltstack, 0, &current);
    const Thread *thread = thread_with_signal_stack(&current);
    if (thread) {
        SYSCALL(sigaltstack, &thread->program_signal_stack, 0);
    }
}
