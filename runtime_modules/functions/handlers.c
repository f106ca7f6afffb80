/* Keeps the runtime's signals and the program's apart.
 *
 * A sample must not run on the program's stacks: a fibre's may be nearly full, and an alternate one
 * may have been freed. So the kernel knows only a small signal stack of ours for each thread. The
 * program's handlers that ask for an alternate stack would run there too, so a handler of ours
 * stands in front of them. It moves the kernel's frame to where the program expects it, and jumps
 * to the program's handler, leaving no trace. It also stands in front of the signals of faults.c.
 *
 * signal_wrappers.c shows the program its own settings. */
#include "functions.h"

enum { FIRST_LIBC_SIGNAL = 32, STACK_DISARMS = 1u << 31 };
enum { ROOM_FOR_HANDLER_AND_SAMPLE = 48 * 1024 };

static SignalAction *program_action(int number) {
    return &FUNCTIONS->program_actions[number - 1];
}

static long kernel_action(int number, const SignalAction *action, SignalAction *earlier) {
    return SYSCALL(rt_sigaction, number, action, earlier, sizeof(SignalMask));
}

static bool is_default(const SignalAction *action) {
    return (uintptr_t)action->handler == (uintptr_t)SIG_DFL;
}

static bool needs_front(int number, const SignalAction *action) {
    if ((uintptr_t)action->handler == (uintptr_t)SIG_IGN ||
        action->handler == FUNCTIONS->front_handler || number == FIRST_LIBC_SIGNAL ||
        number == SAMPLE_SIGNAL) {
        return false;
    }
    return is_own_kind_of_fault(number) || (!is_default(action) && (action->flags & SA_ONSTACK));
}

/* All signals are blocked until the frame has moved, so that no other handler starts on our stack.
 */
static void put_front(int number, const SignalAction *action) {
    SignalAction front = {
        .handler = FUNCTIONS->front_handler,
        .flags = action->flags | SA_SIGINFO | SA_ONSTACK | HAS_RESTORER,
        .restorer =
            action->flags & HAS_RESTORER ? action->restorer : FUNCTIONS->our_action.restorer,
        .mask = ~signal_bit(SIGSYS),
    };
    front.flags &= is_default(action) ? ~(unsigned long)(uint32_t)SA_RESETHAND : ~0ul;
    *program_action(number) = *action;
    kernel_action(number, &front, NULL);
}

/* Call it whenever the program may have changed a signal's action. */
static void front_if_needed(int number) {
    SignalAction action;
    if (kernel_action(number, NULL, &action) == 0 && needs_front(number, &action) &&
        !is_borrowing_memory()) {
        SignalMask mask = lock();
        put_front(number, &action);
        unlock(mask);
    }
}

/* Notes the signal stack that the program has set, and puts the thread's own in its place. Without
 * fronts the program's stays, if a sample fits there. */
static void lend_signal_stack(Thread *thread) {
    stack_t current = {.ss_flags = SS_ONSTACK};
    SYSCALL(sigaltstack, 0, &current);
    if (current.ss_sp == thread->signal_stack.ss_sp) {
        return;
    }
    bool can_hide =
        FUNCTIONS->fronts_handlers && !(current.ss_flags & (SS_ONSTACK | STACK_DISARMS));
    bool is_useless = (current.ss_flags & SS_DISABLE) || current.ss_size < SMALLEST_SIGNAL_STACK;
    thread->program_signal_stack = can_hide ? current : (stack_t){.ss_flags = SS_DISABLE};
    if (can_hide || (is_useless && !FUNCTIONS->has_go)) {
        SYSCALL(sigaltstack, &thread->signal_stack, 0);
    }
}

/* The top of the stack that the kernel would have used without the runtime, or 0 to stay.
 *
 * A Go library that is loaded later asks the kernel itself, and takes our stack for the thread's.
 * Its handlers must not move to a goroutine's small stack. */
static uintptr_t stack_for_handler(Thread *thread, const SignalAction *action, uintptr_t sp) {
    const stack_t *own = &thread->program_signal_stack;
    if (!(action->flags & SA_ONSTACK) || is_on_stack(own, sp)) {
        return sp - RED_ZONE;
    }
    if (!(own->ss_flags & SS_DISABLE)) {
        return (uintptr_t)own->ss_sp + own->ss_size;
    }
    return reaches_own_stack(thread, sp) ? sp - RED_ZONE : 0;
}

/* Returns how far the frame has moved. */
__attribute__((no_sanitize_address)) static uintptr_t
move_signal_frame(Thread *thread, const SignalAction *action, char *frame, void *context) {
    uintptr_t sp = *saved_register(context, CONTEXT_SP);
    const stack_t *ours = &thread->signal_stack, *own = &thread->program_signal_stack;
    uintptr_t top = is_on_stack(ours, sp) ? 0 : stack_for_handler(thread, action, sp);
    if (!top || !is_on_stack(ours, (uintptr_t)frame)) {
        return 0;
    }
    size_t size = (size_t)((char *)ours->ss_sp + ours->ss_size - frame);
    uintptr_t distance = round_down(top - size - (uintptr_t)frame, SIGNAL_FRAME_ALIGNMENT);
    if (is_on_stack(own, top) && !is_on_stack(own, (uintptr_t)frame + distance)) {
        return 0; /* it does not fit */
    }
    memcpy((void *)((uintptr_t)frame + distance), frame, size);
    signal_frame_moved((char *)((uintptr_t)context + distance), distance);
    return distance;
}

static void send_again(int number, const siginfo_t *info) {
    if (info->si_code == SI_USER || info->si_code == SI_QUEUE) {
        SYSCALL(kill, SYSCALL(getpid, 0), number);
    } else {
        SYSCALL(tkill, SYSCALL(gettid, 0), number);
    }
}

/* A fault happens again when its instruction is tried again, and the core dump is then its own. */
static void act_by_default(int number, const siginfo_t *info) {
    kernel_action(number, program_action(number), NULL);
    if (info->si_code <= 0 || info->si_code == SI_KERNEL ||
        (number == SIGBUS && info->si_code == BUS_MCEERR_AO)) {
        send_again(number, info);
    }
}

static SignalMask *mask_in(void *context) {
    return (SignalMask *)&((ucontext_t *)context)->uc_sigmask;
}

/* True if the signal is not for the program's handler, or not yet. */
RARE static bool is_dealt_with(int number, siginfo_t *info, void *context, const Thread *thread) {
    if (recover(number, info, context)) {
        if (program_action(number)->flags & (uint32_t)SA_RESETHAND) {
            put_front(number, program_action(number));
        }
        return true;
    }
    if (number == SIGBUS && info->si_code <= 0 && thread && thread->blocks_bus_errors) {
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

__attribute__((no_sanitize_address)) static void front_handler(int number, siginfo_t *info,
                                                               void *context) {
    const SignalAction *action = program_action(number);
    char *frame = signal_frame_of(info, context);
    if ((char *)__builtin_dwarf_cfa() != frame + RETURN_ADDRESS_BYTES) {
        /* Another handler learned of this one from the kernel, and passes a signal on. */
        if (is_default(action)) {
            kernel_action(number, action, NULL);
        } else {
            action->handler(number, info, context);
        }
        return;
    }
    Thread *thread = thread_with_signal_stack(&((ucontext_t *)context)->uc_stack);
    if (is_dealt_with(number, info, context, thread)) {
        return;
    }
    SignalMask mask = *mask_in(context) | action->mask;
    mask |= action->flags & SA_NODEFER ? 0 : signal_bit(number);
    uintptr_t distance = thread ? move_signal_frame(thread, action, frame, context) : 0;

    /* While a handler runs on the program's stack, the kernel is told of that one: libc asks it
     * whether a longjmp from there is allowed. The handler's return puts ours back, or else the
     * next sample does. A sample must not nest there unless it has room. */
    uintptr_t moved = (uintptr_t)frame + distance;
    const stack_t *stack = thread ? &thread->program_signal_stack : NULL;
    stack = stack && is_on_stack(stack, moved) ? stack : NULL;
    if (stack && moved - (uintptr_t)stack->ss_sp < ROOM_FOR_HANDLER_AND_SAMPLE) {
        mask |= signal_bit(SAMPLE_SIGNAL);
    }
    enter_handler(action->handler, number, info, context, mask, distance, stack);
}

/* That is safe only if every change that the program makes to its signals will be seen. */
static void handlers_install(bool sees_changes) {
    FUNCTIONS->front_handler = RESIDENT(front_handler);
    FUNCTIONS->fronts_handlers = sees_changes && !FUNCTIONS->has_go &&
                                 !SYSCALL(rt_sigprocmask, SIG_BLOCK, 0, 0, sizeof(SignalMask));
    /* A program that has only just started has no handler, but a sanitizer's for faults. */
    bool may_have_handlers = !starts_before_libraries();
    for (int number = 1; FUNCTIONS->fronts_handlers && number <= SIGNAL_COUNT; number++) {
        if (may_have_handlers || number == SIGSEGV || number == SIGBUS || number == SIGFPE) {
            front_if_needed(number);
        }
    }
}

/* Gives the kernel the program's own settings, as far as one thread can. */
static void handlers_withdraw(void) {
    if (!FUNCTIONS->fronts_handlers) {
        return;
    }
    FUNCTIONS->fronts_handlers = false;
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        SignalAction action;
        if (!kernel_action(number, NULL, &action) && action.handler == FUNCTIONS->front_handler) {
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
