/* Reads each seccomp filter that the program is about to install, and stops recording first if the
 * filter could kill the program for one of the runtime's system calls.
 *
 * A filter that only refuses those calls does no harm. Nor does one that kills only for calls that
 * the runtime can do without. Then recording goes on as far as it can. */
#include "functions.h"

/* A filter is a program in classic BPF. musl has no kernel headers to name its parts. */
enum { LOAD_WORD = 0x20, CLASS_MASK = 7, CLASS_JUMP = 5, CLASS_RETURN = 6, RETURN_CONSTANT = 6 };
enum { JUMP_ALWAYS = 0x05, JUMP_EQUAL = 0x15, JUMP_ABOVE = 0x25, JUMP_AT_LEAST = 0x35 };
enum { FILTER_CAPACITY = 4096, JUMP_REACH = 256 }; /* in instructions */

/* These are the offsets of the system call's number and of the architecture in a filter's input. */
enum { NUMBER_OFFSET = 0, MACHINE_OFFSET = 4 };
/* Lower actions kill the thread or raise SIGSYS, and the one negative action kills the process. */
enum { ACTION_ERRNO = 0x50000, ACTION_LOG = 0x7ffc0000 };

/* The kernel's struct sock_filter. */
typedef struct {
    uint16_t code;
    uint8_t if_true;
    uint8_t if_false;
    uint32_t constant;
} BpfInstruction;

/* The kernel's struct sock_fprog. */
typedef struct {
    uint16_t length;
    const BpfInstruction *steps;
} BpfProgram;

/* These bits say what the accumulator may hold at an instruction. None means it is not reached. */
enum { HOLDS_NUMBER = 1, HOLDS_MACHINE = 2, HOLDS_OTHER = 4 };

/* Returns what the accumulator holds after an instruction that neither jumps nor returns. */
static uint8_t accumulator_after(BpfInstruction step) {
    if (step.code == LOAD_WORD && step.constant == NUMBER_OFFSET) {
        return HOLDS_NUMBER;
    }
    if (step.code == LOAD_WORD && step.constant == MACHINE_OFFSET) {
        return HOLDS_MACHINE;
    }
    return HOLDS_OTHER;
}

/* Returns whether the filter may kill the program for this system call, with any arguments. It
 * follows every path that the call can take, in one pass, because jumps only go forward. `holds` is
 * room for a byte for each instruction, and for JUMP_REACH more. */
static bool filter_may_kill(const BpfProgram *filter, uint32_t number, uint8_t *holds) {
    const uint32_t machine = 0xc0000000 | __ehdr_start.e_machine; /* 64 bits, little-endian */
    /* A handler that cannot return ends the program too. */
    int32_t harmless = number == SYS_rt_sigreturn ? ACTION_LOG : ACTION_ERRNO;
    for (size_t at = 0; at < filter->length + (unsigned)JUMP_REACH; at++) {

        STORE_RELEASE(holds[at], at ? 0 : HOLDS_OTHER);
    }
    for (uint32_t at = 0; at < filter->length; at++) {
        BpfInstruction step = filter->steps[at];
        uint8_t held = holds[at];
        if (!held) {
            continue;
        }
        if ((step.code & CLASS_MASK) == CLASS_RETURN) {
            if (step.code != RETURN_CONSTANT || (int32_t)step.constant < harmless) {
                return true;
            }
        } else if (step.code == JUMP_ALWAYS) {
            holds[step.constant < FILTER_CAPACITY - at ? at + 1 + step.constant : at] |= held;
        } else if ((step.code & CLASS_MASK) == CLASS_JUMP) {
            /* If the comparison's result is not known, both ways are followed. */
            uint32_t value = held == HOLDS_NUMBER ? number : machine;
            bool is_known =
                (held == HOLDS_NUMBER || held == HOLDS_MACHINE) &&
                (step.code == JUMP_EQUAL || step.code == JUMP_ABOVE || step.code == JUMP_AT_LEAST);
            bool is_taken = (step.code != JUMP_ABOVE && value == step.constant) ||
                            (step.code != JUMP_EQUAL && value > step.constant);
            holds[at + 1 + step.if_true] |= !is_known || is_taken ? held : 0;
            holds[at + 1 + step.if_false] |= !is_known || !is_taken ? held : 0;
        } else {
            holds[at + 1] |= accumulator_after(step);
        }
    }
    return false;
}

static bool is_readable_whole(const void *start, size_t size) {
    return is_readable((uintptr_t)start) && is_readable((uintptr_t)start + size - 1);
}

/* Returns whether a filter can be read. Libraries test the kernel's support with filters that it
 * rejects. */
static bool is_valid_filter(const BpfProgram *filter) {
    return is_readable_whole(filter, sizeof(*filter)) && filter->length &&
           filter->length <= FILTER_CAPACITY &&
           is_readable_whole(filter->steps, filter->length * sizeof(BpfInstruction));
}

/* Stops recording, and undoes what the runtime has installed. From then on it makes no system
 * call. */
static void stop_for_seccomp(void) {
    process_set_state(STATE_EXITED);
    stop_recording(STOP_SECCOMP, 0);
    inline_counters_remove();
    handlers_uninstall();
    for (long number = 0; number < SYSTEM_CALL_LIMIT; number++) {
        forbid(number);
    }
}

/* Runs before the program installs a filter. `filter` is null for seccomp's strict mode. */
static void before_seccomp(const BpfProgram *filter) {
    if ((filter && !is_valid_filter(filter)) || is_vfork_child()) {
        return;
    }
    _Static_assert(sizeof(PROCESS->maps_buffer) >= FILTER_CAPACITY + JUMP_REACH,
                   "room for filter_may_kill()");
    bool is_fatal[COUNT_OF(RUNTIME_CALLS)];
    bool must_stop = !filter || PROCESS->has_stopped;
    SignalMask mask = lock();
    for (size_t i = 0; filter && i < COUNT_OF(RUNTIME_CALLS); i++) {
        is_fatal[i] =
            filter_may_kill(filter, RUNTIME_CALLS[i].number, (uint8_t *)PROCESS->maps_buffer);
        must_stop |= is_fatal[i] && RUNTIME_CALLS[i].is_needed;
    }
    unlock(mask);
    if (must_stop) {
        stop_for_seccomp();
        return;
    }
    for (size_t i = 0; i < COUNT_OF(RUNTIME_CALLS); i++) {
        if (is_fatal[i]) {
            forbid(RUNTIME_CALLS[i].number);
        }
    }
}
