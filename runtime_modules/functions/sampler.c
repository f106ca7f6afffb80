/* Takes samples, which say where the time of untimed code goes. Each thread is sampled at every
 * scheduler tick that finds it running.
 *
 * The timers count the thread's own CPU time, so they do not interrupt a sleep. Their signal is one
 * that libc keeps for itself, so a program cannot block it, wait for it, reset it or handle it.
 * When libc sends that signal, it is passed on to libc's handler. */
#include <sys/utsname.h>

#include "functions.h"

enum {
    SAMPLE_SIGNAL = 33, /* glibc's SIGSETXID, and musl's SIGCANCEL */
    SHORTEST_PERIOD_NS = 1000 * 1000,
    NOTIFY_THREAD = 4, /* SIGEV_THREAD_ID */
    /* A thread's name is read at each of so many first samples, and then once in so many. */
    SAMPLES_PER_NAME = 16,
    /* A process that is still sampled this long after calling exec was not replaced. */
    LONGEST_EXEC_NS = 100 * 1000 * 1000,
};

/* The kernel's struct sigevent, whose `tid` not every libc names. */
typedef struct {
    void *value;
    int signal;
    int notify;
    int tid;
    int padding[11];
} TimerEvent;

/* Returns whether an address is in the runtime: its resident copy, a detour or any image's copy. */
static bool is_runtime_code(uintptr_t pc) {
    const Object *object = object_last_seen_at(pc);
    const Image *copy = object ? LOAD_ACQUIRE(object->image) : NULL;
    if (copy && !object_still_there(object)) {
        copy = NULL;
    }
    for (; copy; copy = copy->next_copy) {
        if (within(copy->code, pc) || within(copy->hook_code, pc)) {
            return true;
        }
    }
    for (size_t i = 0; i < DETOURED_OBJECTS; i++) {
        if (within(FUNCTIONS->detours[i], pc)) {
            return true;
        }
    }
    return within(runtime_code(), pc);
}

/* Walks the interrupted code's stack, and adds a sample to the path that it finds. */
static void take_sample(Thread *thread, Registers registers) {
    uint64_t now = thread->sampled_at = ticks_now();
    Walk walk = walk_from(thread, registers, 0);
    /* Only a complete walk may end calls: wrong unwind tables can lead past calls in progress. */
    if (is_complete(thread, walk) && walk.timed_call != thread->top) {
        /* A call that was left from inside a wait, as by a cancellation, has the time of that. */
        const Wait *wait = innermost_wait(thread);
        if (wait && wait->timed == thread->top->node) {
            stack_charge(thread, thread->top->node, now);
        }
        stack_pop_above(thread, walk.timed_call);
    }
    Node *timed = walk.timed_call->node;
    stack_charge(thread, timed, now);
    schedule_forget_short_waits(thread, now);
    Node *leaf = walk_node(thread, walk, true);
    if (leaf) {
        tree_add_sample(thread, timed, leaf);
        causes_add_sample(thread, leaf);
        jumps_observe(thread, leaf, true);
        tree_add_address(thread, leaf, thread->walk[0].address);
        position_of(thread)->sampled = leaf->index;
        position_of(thread)->sampled_at = now;
    }
    speed_measure(thread);
    thread->sample_count++;
    if (thread->sample_count < SAMPLES_PER_NAME || thread->sample_count % SAMPLES_PER_NAME == 0) {
        thread_read_name(thread);
    }
    if (*process_state() == STATE_REPLACED &&
        now > FUNCTIONS->exec_tried_at + ticks_from_ns(LONGEST_EXEC_NS)) {
        *process_state() = STATE_RUNNING;
    }
    stack_skip_own_time(thread);
}

/* Stops all the timers. If a signal comes while GDB steps over a breakpoint, GDB counts that hit
 * twice, so there are no samples under a debugger. */
static void stop_sampling_for_debugger(void) {
    static const struct itimerspec never;
    FUNCTIONS->may_sample = false;
    add_warning(WARNING_NO_SAMPLER | WARNING_DEBUGGED);
    for (const Thread *thread = LOAD_ACQUIRE(PROCESS->threads); thread; thread = thread->next) {
        if (thread->has_timer) {
            SYSCALL(timer_settime, thread->timer, 0, &never, 0);
        }
    }
}

/* Returns whether a sample found the thread at a breakpoint, which shows that a debugger has
 * attached since the start. */
static bool is_at_breakpoint(uintptr_t pc) {
    const Object *object = object_last_seen_at(pc);
    return object && object->image && object->is_known_mapped &&
           same_bytes((const void *)pc, BREAKPOINT, sizeof(BREAKPOINT));
}

/* Makes the runtime's signal stack the kernel's again, after the program has jumped out of a
 * handler on its own: see stack_to_declare() in handlers.c. When the sample ends, some kernels take
 * `next` as the signal stack and others keep the one in use, so this sets both. */
static void take_back_signal_stack(const Thread *thread, stack_t *next, uintptr_t sp) {
    const stack_t *program_stack = &thread->program_signal_stack;
    if (FUNCTIONS->forwards_signals && program_stack->ss_sp &&
        next->ss_sp == program_stack->ss_sp && !is_on_stack(program_stack, sp)) {
        *next = thread->signal_stack;
        set_signal_stack_from(next, round_down(sp - RED_ZONE, SIGNAL_FRAME_ALIGNMENT));
    }
}

/* Handles the sampler's signal. The runtime's timers send FUNCTIONS as their value, and any other
 * signal goes to libc's handler. */
static void on_signal(int signal, siginfo_t *info, void *context) {
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != FUNCTIONS) {
        if ((uintptr_t)FUNCTIONS->libc_action.handler > (uintptr_t)SIG_IGN) {
            FUNCTIONS->libc_action.handler(signal, info, context);
        }
        return;
    }
    const char *saved = context;
    Registers registers = {*(const uintptr_t *)(saved + CONTEXT_PC),
                           *(const uintptr_t *)(saved + CONTEXT_SP),
                           *(const uintptr_t *)(saved + CONTEXT_FP), true,
                           HAS_LINK_REGISTER ? *(const uintptr_t *)(saved + CONTEXT_LINK) : 0};
    Thread *thread = thread_if_bound();
    if (thread) {
        take_back_signal_stack(thread, &((ucontext_t *)context)->uc_stack, registers.sp);
    }
    if (thread && is_at_breakpoint(registers.pc)) {
        stop_sampling_for_debugger();
    } else if (thread && !is_runtime_code(registers.pc) && !site_end_for_stub(registers.pc) &&
               thread_try_mark_busy(thread, registers.sp)) {
        take_sample(thread, registers);
        thread_clear_busy(thread);
    }
}

/* Installs on_signal() unless it is installed, and returns whether that worked. glibc installs its
 * own handler when it makes its first thread, so each new thread checks. */
static bool claim_sample_signal(void) {
    SignalAction current;
    long error = SYSCALL(rt_sigaction, SAMPLE_SIGNAL, 0, &current, sizeof(SignalMask));
    if (!error && current.handler != FUNCTIONS->sampler_action.handler) {
        FUNCTIONS->libc_action = current;
        error =
            SYSCALL(rt_sigaction, SAMPLE_SIGNAL, &FUNCTIONS->sampler_action, 0, sizeof(SignalMask));
    }
    return !error;
}

/* Returns whether the kernel is so old that it sends a timer's signal from the tick's interrupt. If
 * the thread is on its way into a sleep then, the sleep ends with EINTR. Newer kernels wait until
 * the thread returns to the program: see CONFIG_POSIX_CPU_TIMERS_TASK_WORK in
 * kernel/time/posix-cpu-timers.c. */
static bool timers_may_break_sleeps(void) {
    struct utsname system;
    if (SYSCALL(uname, &system)) {
        return false;
    }
    const char *release = system.release;
    uint64_t major = parse_number(&release, 10);
    release++; /* the dot */
    uint64_t minor = parse_number(&release, 10);
    return major < 5 || (major == 5 && minor < FIRST_SAFE_MINOR_RELEASE);
}

/* Returns whether LD_PRELOAD has a file whose name starts so. */
static bool is_preloaded(const char *name) {
    const char *preloaded = SETTING("LD_PRELOAD");
    while (preloaded && *preloaded && !starts_with(preloaded, name)) {
        preloaded++;
    }
    return preloaded && *preloaded;
}

static bool runs_under_valgrind(void) {
    return is_preloaded("/vgpreload_core");
}

/* Valgrind's thread checkers would take a lock that a wrapper tries for one that is taken twice. */
static bool runs_under_thread_checker(void) {
    return is_preloaded("/vgpreload_helgrind") || is_preloaded("/vgpreload_drd");
}

/* Decides whether this process is sampled, and prepares the signal's action. INSTRUMENT_SAMPLING
 * overrules the reasons not to sample. */
static void sampler_install(void) {
    const char *wanted = SETTING("INSTRUMENT_SAMPLING");
    Warning reason_not_to = 0;
    if (!wanted && PROCESS->is_debugged) {
        reason_not_to = WARNING_DEBUGGED;
    } else if (!wanted && timers_may_break_sleeps()) {
        reason_not_to = WARNING_OLD_KERNEL;
    } else if (!wanted && lacks_libc()) {
        reason_not_to = WARNING_NO_LIBC; /* Only libc keeps a program away from the signal. */
    }
    FUNCTIONS->may_sample = wanted ? !is_off(wanted) : !reason_not_to;
    if (!FUNCTIONS->may_sample) {
        add_warning(WARNING_NO_SAMPLER | reason_not_to);
    }
    struct timespec tick = {0, 0};
    SYSCALL(clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
    PROCESS->file.header->sample_period = larger((uint64_t)tick.tv_nsec, SHORTEST_PERIOD_NS);
    /* Under Valgrind a thread may have no signal stack. With this flag, Valgrind would then not
     * grow the usual stack for a signal's frame, and would kill the program instead. */
    int stack_flag = runs_under_valgrind() && !_cgo_topofstack ? 0 : SA_ONSTACK;
    FUNCTIONS->sampler_action = (SignalAction){
        .handler = RESIDENT(on_signal),
        .flags = SA_SIGINFO | SA_RESTART | stack_flag | HAS_RESTORER,
        .restorer = RESIDENT(__instrument_signal_return),
        .mask = all_but_faults(),
    };
}

/* Gives a thread its timer. `is_inherited` is true in the child of a fork, which has the signal's
 * handler already. */
static void sampler_start_thread(Thread *thread, bool is_inherited) {
    if (thread->has_timer) {
        SYSCALL(timer_delete, thread->timer); /* An ended thread had this state before. */
    }
    thread->sample_count = 0;
    if (!FUNCTIONS->may_sample) {
        return;
    }
    TimerEvent event = {FUNCTIONS, SAMPLE_SIGNAL, NOTIFY_THREAD, (int)thread->tid, {0}};
    /* The timer is always overdue, so that even a thread that lives for less than a tick has its
     * fair chance of a sample. */
    struct itimerspec times = {.it_value = {0, 1}, .it_interval = {0, SHORTEST_PERIOD_NS / 2}};
    bool can_stop = !is_forbidden(SYS_timer_delete);
    if (can_stop && !is_inherited && !claim_sample_signal()) {
        FUNCTIONS->may_sample = false; /* or a forked child would take the handler for granted */
    }
    thread->has_timer = can_stop && FUNCTIONS->may_sample &&
                        SYSCALL(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer) == 0;
    if (!thread->has_timer || SYSCALL(timer_settime, thread->timer, 0, &times, 0)) {
        add_warning(WARNING_NO_SAMPLER);
    }
}
