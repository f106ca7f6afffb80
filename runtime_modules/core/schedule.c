/* Finds out how much of an interval a thread spent off the processor, and why.
 *
 * The thread's CPU clock says how much. Its counts of context switches say why: without a voluntary
 * one the thread was runnable all the time, and otherwise it was blocked. Both cost a system call,
 * so they are read only after an interval that is long enough to be worth it.
 *
 * Reading the CPU clock also makes the kernel check whether the thread's time slice is over. On a
 * busy machine the thread would then be preempted there, and seldom last until a tick. It would get
 * few samples, all in the same parts of the program. So the counts are read first, and the clock
 * mostly just after a context switch or a tick, when the scheduler has had its say anyway. */
#include <sys/resource.h>

#include "core.h"

enum {
    LONG_INTERVAL_NS = 50 * 1000,
    /* A thread that has not waited in this many long intervals is asked less often. It is asked
     * after an interval that is CPU_BOUND_FACTOR times as long, or if it has not been for
     * CPU_BOUND_PAUSE long intervals. */
    CPU_BOUND_INTERVALS = 256,
    CPU_BOUND_FACTOR = 10,
    CPU_BOUND_PAUSE = 100,
    /* No context switch takes a thread off the processor for less than this. */
    SHORTEST_SWITCH_NS = 1000,
    /* The tick counter and the CPU clock disagree by less than this fixed part plus one
     * CLOCK_NOISE_SHARE-th of the interval. A larger difference without a context switch is time
     * that a hypervisor gave to others. */
    CLOCK_NOISE_NS = 5 * 1000,
    CLOCK_NOISE_SHARE = 128,
    /* If no sample has read the CPU clock for this many periods, a long interval does. */
    MOST_PERIODS_UNREAD = 2,
    USAGE_OF_THREAD = 1, /* RUSAGE_THREAD */
};

/* A thread's context switches in some interval. */
typedef struct {
    uint64_t sleeps;
    uint64_t preemptions;
} Switches;

/* Returns the ticks that the thread has spent off the processor since this was last called. */
static uint64_t read_time_off(Schedule *schedule, uint64_t now) {
    uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t running = (int64_t)ticks_from_ns(cpu_ns - schedule->cpu_ns);
    int64_t passed = (int64_t)(now - schedule->cpu_read_at);
    bool is_same_clock = cpu_ns >= schedule->cpu_ns; /* the child of a vfork has one of its own */
    schedule->cpu_ns = cpu_ns;
    schedule->cpu_read_at = schedule->asked_at = now;
    if (is_same_clock && passed > running) {
        return (uint64_t)(passed - running);
    }
    return 0;
}

/* Returns the thread's context switches since this was last called. If they are unknown, it says
 * that the thread has slept once. */
static Switches read_switches(Thread *thread) {
    Schedule *schedule = &thread->schedule;
    struct rusage *usage = (struct rusage *)thread->allocator.scratch;
    _Static_assert(offsetof(struct rusage, ru_nivcsw) < sizeof(thread->allocator.scratch),
                   "the kernel writes up to this field, though musl's structure is longer");
    if (SYSCALL(getrusage, USAGE_OF_THREAD, usage) != 0) {
        return (Switches){.sleeps = 1};
    }
    uint64_t sleeps = (uint64_t)usage->ru_nvcsw;
    uint64_t preemptions = (uint64_t)usage->ru_nivcsw;
    Switches switches = {sleeps - smaller(schedule->sleeps, sleeps),
                         preemptions - smaller(schedule->preemptions, preemptions)};
    /* The child of a vfork has counts of its own, which start at zero. */
    schedule->sleeps += switches.sleeps;
    schedule->preemptions += switches.preemptions;
    if (switches.sleeps || switches.preemptions) {
        schedule->switch_seen_at = ticks_now();
    }
    return switches;
}

/* Takes the first readings, for a thread that begins to use this state. */
static void schedule_start(Thread *thread, uint64_t now) {
    thread->long_interval = ticks_from_ns(LONG_INTERVAL_NS);
    thread->schedule = (Schedule){0};
    read_time_off(&thread->schedule, now);
    read_switches(thread);
}

/* Returns whether an interval is worth the system call that says how much of it was waiting. */
static inline bool is_worth_reading(const Thread *thread, uint64_t interval, uint64_t now) {
    if (interval < thread->long_interval) {
        return false;
    }
    return thread->schedule.intervals_without_wait < CPU_BOUND_INTERVALS ||
           interval >= CPU_BOUND_FACTOR * thread->long_interval ||
           now - thread->schedule.asked_at >= CPU_BOUND_PAUSE * thread->long_interval;
}

/* Returns whether to read the CPU clock although there has been no context switch. That finds the
 * time that a hypervisor has taken. */
static bool is_reading_due(const Thread *thread, uint64_t now) {
    uint64_t period = ticks_from_ns(PROCESS->file.header->sample_period);
    const Schedule *schedule = &thread->schedule;
    /* A switch in the middle of the last reading was counted then, but its time was not. */
    bool is_owed = schedule->switch_seen_at > schedule->cpu_read_at + thread->long_interval;
    return is_owed || now == thread->sampled_at ||
           now - schedule->cpu_read_at >= MOST_PERIODS_UNREAD * period;
}

/* Returns the part of some time off the processor that was spent preempted. If the thread slept
 * too, each preemption is taken to be of the usual length. */
static uint64_t preempted_part(Schedule *schedule, uint64_t time_off, Switches switches) {
    if (!switches.preemptions) {
        return 0;
    }
    if (!switches.sleeps) {
        schedule->timed_preemptions += switches.preemptions;
        schedule->timed_preemption_ticks += time_off;
        return time_off;
    }
    uint64_t usual = schedule->timed_preemption_ticks / larger(schedule->timed_preemptions, 1);
    return smaller(switches.preemptions * usual, time_off);
}

/* Notes in a timed node how much of the interval that ends now was spent off the processor. The
 * part that was spent asleep also goes into a wait's record. Returns those ticks. */
NOINLINE static uint64_t schedule_charge(Thread *thread, Node *node, uint64_t interval,
                                         uint64_t now) {
    Schedule *schedule = &thread->schedule;
    schedule->intervals_without_wait++;
    clock_refine(now);
    Switches switches = read_switches(thread);
    bool has_switched = switches.sleeps || switches.preemptions;
    if (!has_switched && !is_reading_due(thread, now)) {
        schedule->asked_at = now;
        return 0;
    }
    uint64_t time_off = read_time_off(schedule, now);
    if (time_off < ticks_from_ns(SHORTEST_SWITCH_NS)) {
        return 0;
    }
    uint64_t noise = ticks_from_ns(CLOCK_NOISE_NS) + interval / CLOCK_NOISE_SHARE;
    if (!has_switched && time_off <= noise) {
        return 0;
    }
    /* Asking more often is of no help for a long preemption, which is always found, nor for time
     * that a hypervisor has taken, which shows in no count. */
    bool is_short = time_off < CPU_BOUND_FACTOR * thread->long_interval;
    if (time_off >= thread->long_interval / 2 && (switches.sleeps || (has_switched && is_short))) {
        schedule->intervals_without_wait = 0;
    }
    time_off = smaller(time_off, interval);
    node->record->waiting += time_off;

    uint64_t preempted = preempted_part(schedule, time_off, switches);
    if (preempted) {
        run_queue_note_preemption(thread, preempted);
    }
    WaitRecord *wait = switches.sleeps ? record_for_sleep(thread, node, switches.sleeps) : NULL;
    if (!wait) {
        return 0;
    }
    wait->blocked += time_off - preempted;
    run_queue_note_sleep(thread, wait, time_off - preempted, switches.sleeps, now);
    return time_off - preempted;
}

/* Drops the short waits since the last reading, which would otherwise pile up, and be charged to
 * the next long interval. They stay in the CPU time of the calls that they were in. */
MAYBE_UNUSED static void schedule_forget_short_waits(Thread *thread, uint64_t now) {
    if (thread->schedule.cpu_read_at != now &&
        read_time_off(&thread->schedule, now) >= ticks_from_ns(SHORTEST_SWITCH_NS)) {
        read_switches(thread);
    }
}
