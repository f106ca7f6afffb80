/* Wrappers that stand in for libc's signal functions, so that the program sees its own settings and
 * not those of handlers.c. watched_calls.c passes each wrapper the function that it stands in for,
 * as a sixth argument. */
#include "functions.h"

/* Fills a parameter list up to the sixth argument. */
#define UNUSED_ARGUMENT(name) MAYBE_UNUSED long name

typedef long (*LibraryCall)(long, long, long, long, long);

static bool is_signal(long number) {
    return number >= 1 && number <= SIGNAL_COUNT;
}

static bool is_forwarder(const void *handler) {
    return (uintptr_t)handler == (uintptr_t)FUNCTIONS->forwarder;
}

/* Stands in for sigaction(). If the earlier action is the forwarder, it reports the program's
 * own. */
static int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *earlier,
                          UNUSED_ARGUMENT(d), UNUSED_ARGUMENT(e), __typeof__(&sigaction) original) {
    SignalAction before = *program_action(is_signal(number) ? number : 1);
    int result = original(number, action, earlier);
    if (result == 0 && earlier && is_forwarder((void *)earlier->sa_sigaction)) {
        earlier->sa_sigaction = before.handler;
        earlier->sa_flags = (int)before.flags;
        earlier->sa_restorer = before.restorer;
        *(SignalMask *)&earlier->sa_mask = before.mask;
    }
    if (result == 0 && action) {
        install_forwarder_if_needed(number);
    }
    return result;
}

/* Stands in for signal() in the same way. */
static void *wrap_signal(int number, void *handler, UNUSED_ARGUMENT(c), UNUSED_ARGUMENT(d),
                         UNUSED_ARGUMENT(e), void *(*original)(int, void *)) {
    void *before = (void *)program_action(is_signal(number) ? number : 1)->handler;
    void *earlier = original(number, handler);
    if (earlier != (void *)SIG_ERR) {
        install_forwarder_if_needed(number);
    }
    return is_forwarder(earlier) ? before : earlier;
}

/* Stands in for syscall(SYS_rt_sigaction, ...), which alone can name the sampler's signal. The
 * program's action for that signal is only noted, because a default action would end the process at
 * the next sample. */
static long wrap_raw_sigaction(long call, int number, const SignalAction *action,
                               SignalAction *earlier, long size, LibraryCall original) {
    bool is_ours = number == SAMPLE_SIGNAL && FUNCTIONS->may_sample &&
                   (!action || is_readable((uintptr_t)action)) && !is_vfork_child();
    if (is_ours) {
        claim_sample_signal();
    }
    SignalAction wanted = is_ours && action ? *action : FUNCTIONS->libc_action;
    SignalAction before = *program_action(is_signal(number) ? number : 1);
    long result = original(call, number, is_ours ? 0 : (long)action, (long)earlier, size);
    if (result == 0 && earlier && (is_ours || is_forwarder((void *)earlier->handler))) {
        *earlier = is_ours ? FUNCTIONS->libc_action : before;
    }
    if (result == 0 && is_ours) {
        FUNCTIONS->libc_action = wanted;
    } else if (result == 0 && action && FUNCTIONS->forwards_signals) {
        install_forwarder_if_needed(number);
    }
    return result;
}

/* Does what sigaltstack() would, but to the signal stack that the program believes it has. Returns
 * 0 or a negative errno. */
static long change_signal_stack(const stack_t *wanted, stack_t *earlier) {
    stack_t current = {.ss_flags = SS_ONSTACK};
    SYSCALL(sigaltstack, 0, &current);
    /* This is the thread's state if the kernel has the runtime's stack, and it is not in use. */
    Thread *owner = current.ss_flags & SS_ONSTACK ? NULL : thread_with_signal_stack(&current);
    if (owner) {
        current = owner->program_signal_stack;
        current.ss_flags |= is_on_stack(&current, (uintptr_t)&current) ? SS_ONSTACK : 0;
    }
    if (earlier && !is_readable((uintptr_t)earlier)) {
        return -EFAULT;
    }
    if (wanted) {
        SignalMask mask = block_signals();
        long error = current.ss_flags & SS_ONSTACK ? -EPERM : SYSCALL(sigaltstack, wanted, 0);
        Thread *thread = owner ? owner : thread_if_bound();
        if (!error && thread) {
            install_signal_stack(thread);
        }
        restore_signals(mask);
        if (error) {
            return error;
        }
    }
    if (earlier) {
        *earlier = current;
    }
    return 0;
}

/* Stands in for sigaltstack(). */
static long wrap_sigaltstack(const stack_t *wanted, stack_t *earlier) {
    long error = change_signal_stack(wanted, earlier);
    return error ? fail_with((int)-error) : 0;
}

/* Stands in for syscall(SYS_sigaltstack, ...). */
static long wrap_raw_sigaltstack(UNUSED_ARGUMENT(call), const stack_t *wanted, stack_t *earlier) {
    return wrap_sigaltstack(wanted, earlier);
}

/* Returns the signals that the kernel really blocks in this thread. */
static SignalMask kernel_mask(void) {
    SignalMask mask = 0;
    SYSCALL(rt_sigprocmask, SIG_BLOCK, 0, &mask, sizeof(mask));
    return mask;
}

/* Stands in for pthread_sigmask() and sigprocmask().
 *
 * A fault kills a thread that blocks SIGBUS, so such a thread could not recover from an emptied
 * file. So when the program blocks SIGBUS along with other signals, this leaves SIGBUS unblocked
 * and notes the others. If a SIGBUS is sent meanwhile, handlers.c keeps it pending. */
static int wrap_sigmask(int how, const sigset_t *wanted, sigset_t *earlier, UNUSED_ARGUMENT(d),
                        UNUSED_ARGUMENT(e), __typeof__(&pthread_sigmask) original) {
    const SignalMask bit = signal_bit(SIGBUS);
    const SignalMask standard = signal_bit(FIRST_LIBC_SIGNAL) - 1;
    const SignalMask other_signals = standard & ~(bit | signal_bit(SIGKILL) | signal_bit(SIGSTOP));
    Thread *thread = thread_if_bound();
    SignalMask before = kernel_mask();
    before |= blocks_bus_errors(thread, before) ? bit : 0;
    sigset_t allowed;
    if (thread && wanted && (how == SIG_BLOCK || how == SIG_UNBLOCK || how == SIG_SETMASK)) {
        SignalMask *mask = memcpy(&allowed, wanted, sizeof(allowed));
        if (how != SIG_SETMASK) {
            *mask = how == SIG_BLOCK ? before | *mask : before & ~*mask;
        }
        thread->blocked_with_bus_errors = *mask & bit ? *mask & other_signals : 0;
        if (thread->blocked_with_bus_errors) {
            *mask &= ~bit;
        }
        how = SIG_SETMASK;
        wanted = &allowed;
    }
    int result = original(how, wanted, earlier);
    if (result == 0 && earlier) {
        *(SignalMask *)earlier |= before & bit;
    }
    return result;
}

/* Returns whether a change of the signal mask needs wrap_sigmask(). Most have nothing to do with
 * SIGBUS. */
static bool mask_involves_sigbus(const sigset_t *wanted) {
    const Thread *thread = thread_if_bound();
    return thread && (thread->blocked_with_bus_errors ||
                      (wanted && *(const SignalMask *)wanted & signal_bit(SIGBUS)));
}

/* Really blocks SIGBUS if the program believes that it is blocked, because the next program
 * inherits the mask. */
static void block_bus_errors_for_exec(void) {
    SignalMask bit = signal_bit(SIGBUS);
    if (blocks_bus_errors(thread_if_bound(), kernel_mask())) {
        SYSCALL(rt_sigprocmask, SIG_BLOCK, &bit, 0, sizeof(SignalMask));
    }
}
