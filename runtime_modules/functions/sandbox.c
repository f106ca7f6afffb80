/* Stops recording before the program installs a seccomp filter that may kill it for our calls.
 *
 * A filter that only refuses them does no harm, and recording goes on as far as it can. */
#include "functions.h"

enum { PRCTL_SET_SECCOMP = 22, PRCTL_STRICT = 1, SECCOMP_STRICT = 0, SECCOMP_FILTER = 1 };
/* Classic BPF. musl has no kernel headers. */
enum { LOAD_WORD = 0x20, CLASS_MASK = 7, CLASS_JUMP = 5, CLASS_RETURN = 6, RETURN_CONSTANT = 6 };
enum { JUMP_ALWAYS = 0x05, JUMP_EQUAL = 0x15, JUMP_ABOVE = 0x25, JUMP_AT_LEAST = 0x35 };
enum { FILTER_CAPACITY = 4096, NUMBER_OFFSET = 0, MACHINE_OFFSET = 4 };
/* Lower actions kill the thread or raise SIGSYS, and the one negative action kills the process. */
enum { ACTION_ERRNO = 0x50000 };

typedef struct {
    uint16_t code;
    uint8_t if_true;
    uint8_t if_false;
    uint32_t constant;
} FilterStep;

typedef struct {
    uint16_t length;
    const FilterStep *steps;
} Filter;

/* What the accumulator may hold at a step, as bits. */
enum { HOLDS_NUMBER = 1, HOLDS_MACHINE = 2, HOLDS_OTHER = 4 };

/* All that the runtime may call once it has started. */
static const uint16_t OUR_CALLS[] = {
#ifdef MACHINE_X86_64
    SYS_arch_prctl,
#endif
    SYS_clock_gettime, SYS_close,        SYS_fallocate,      SYS_fstat,         SYS_futex,
    SYS_getegid,       SYS_geteuid,      SYS_getgid,         SYS_getpid,        SYS_getrlimit,
    SYS_gettid,        SYS_getuid,       SYS_madvise,        SYS_mmap,          SYS_mprotect,
    SYS_munmap,        SYS_openat,       SYS_prctl,          SYS_pwrite64,      SYS_read,
    SYS_renameat,      SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn,  SYS_sigaltstack,
    SYS_tgkill,        SYS_timer_create, SYS_timer_delete,   SYS_timer_settime, SYS_unlinkat,
    SYS_write,
};

/* Follows every path that a call can take, whatever its arguments. Jumps only go forward. */
static bool may_kill(const Filter *filter, uint32_t number) {
    const uint32_t machine = 0xc0000000 | __ehdr_start.e_machine; /* 64 bits, little-endian */
    uint8_t holds[FILTER_CAPACITY + 256];
    for (size_t at = 0; at < filter->length + 256u; at++) {
        PUBLISH(holds[at], at ? 0 : HOLDS_OTHER);
    }
    for (uint32_t at = 0; at < filter->length; at++) {
        FilterStep step = filter->steps[at];
        uint8_t held = holds[at];
        if (!held) {
            continue;
        }
        if ((step.code & CLASS_MASK) == CLASS_RETURN) {
            if (step.code != RETURN_CONSTANT || (int32_t)step.constant < ACTION_ERRNO) {
                return true;
            }
        } else if (step.code == JUMP_ALWAYS) {
            holds[step.constant < FILTER_CAPACITY - at ? at + 1 + step.constant : at] |= held;
        } else if ((step.code & CLASS_MASK) == CLASS_JUMP) {
            uint32_t value = held == HOLDS_NUMBER ? number : machine;
            bool is_known =
                (held == HOLDS_NUMBER || held == HOLDS_MACHINE) &&
                (step.code == JUMP_EQUAL || step.code == JUMP_ABOVE || step.code == JUMP_AT_LEAST);
            bool is_taken = (step.code != JUMP_ABOVE && value == step.constant) ||
                            (step.code != JUMP_EQUAL && value > step.constant);
            holds[at + 1 + step.if_true] |= !is_known || is_taken ? held : 0;
            holds[at + 1 + step.if_false] |= !is_known || !is_taken ? held : 0;
        } else {
            bool is_load = step.code == LOAD_WORD;
            holds[at + 1] |= is_load && step.constant == NUMBER_OFFSET    ? HOLDS_NUMBER
                             : is_load && step.constant == MACHINE_OFFSET ? HOLDS_MACHINE
                                                                          : HOLDS_OTHER;
        }
    }
    return false;
}

static bool is_readable_whole(const void *start, size_t size) {
    return is_readable((uintptr_t)start) && is_readable((uintptr_t)start + size - 1);
}

/* Libraries probe the kernel with filters that it rejects. */
static bool endangers_us(const Filter *filter) {
    if (!is_readable_whole(filter, sizeof(*filter)) || !filter->length ||
        filter->length > FILTER_CAPACITY ||
        !is_readable_whole(filter->steps, filter->length * sizeof(FilterStep))) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(OUR_CALLS); i++) {
        if (may_kill(filter, OUR_CALLS[i])) {
            return true;
        }
    }
    return false;
}

/* Busy threads leave the hooks' fast paths, and the general case then returns at once. */
static void stop_recording(void) {
    if (SYSCALL(getpid, 0) != PROCESS->pid) {
        return; /* the child of a vfork, which is about to be replaced */
    }
    process_mark(STATE_EXITED);
    doubt(DOUBT_SANDBOXED);
    SignalMask mask = lock();
    PUBLISH(PROCESS->has_stopped, true);
    for (Thread *thread = PROCESS->threads; thread; thread = thread->next) {
        PUBLISH(thread->busy, UINTPTR_MAX);
        if (thread->has_timer) {
            SYSCALL(timer_delete, thread->timer);
        }
    }
    unlock(mask);
}

/* `arguments` are those of prctl(), or with `is_numbered` of syscall(). */
static void notice_sandbox(const uintptr_t *arguments, bool is_numbered) {
    bool is_seccomp = is_numbered && arguments[0] == SYS_seccomp;
    bool is_prctl = !is_numbered || arguments[0] == SYS_prctl;
    arguments += is_numbered;
    bool is_strict = is_seccomp && (int)arguments[0] == SECCOMP_STRICT && !(int)arguments[1];
    bool has_filter = is_seccomp && (int)arguments[0] == SECCOMP_FILTER;
    if (is_prctl && (int)arguments[0] == PRCTL_SET_SECCOMP) {
        is_strict = (int)arguments[1] == PRCTL_STRICT;
        has_filter = !is_strict;
    }
    if (is_strict || (has_filter && endangers_us((const Filter *)arguments[2]))) {
        process_notice_fork();
        stop_recording();
    }
}
