/* Notes in the file how a process ends, so that the reader can tell an exit from a kill. */
#include "core.h"

/* Returns where the file keeps this process's ProcessState. */
static uint32_t *process_state(void) {
    return PROCESS->fork ? &PROCESS->fork->state : &PROCESS->file.header->state;
}

/* The child of a vfork runs in its parent's memory, and must leave the state there as it is. */
static bool is_vfork_child(void) {
    process_notice_fork();
    return SYSCALL(getpid, 0) != PROCESS->pid;
}

/* Charges the calling thread's time so far, and stores the process's state in the file. Returns
 * whether it did. If the process goes on after all, as after a failed exec, the caller must set the
 * state back. */
static bool process_set_state(ProcessState state) {
    if (PROCESS->has_stopped || is_vfork_child()) {
        return false;
    }
    Thread *thread = thread_if_bound();
    if (thread && thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        stack_charge(thread, thread->top->node, ticks_now());
        jumps_observe(thread, thread->top->node, false);
        thread_read_name(thread);
        thread_clear_busy(thread);
    }
    thread_ends_catch_up();
    STORE_RELEASE(*process_state(), state);
    if (!PROCESS->has_stopped && file_was_emptied()) {
        stop_recording(STOP_FILE_EMPTIED, 0);
    }
    return true;
}

/* Runs at the last moment of a process. A forked process gives its record up, if no other thread
 * can still write there. Otherwise later forks must ask the kernel, which knows a process until its
 * parent has waited for it, and that may be never. */
MAYBE_UNUSED static void process_exit(void) {
    if (!process_set_state(STATE_EXITED)) {
        return;
    }
    death_time_cancel();
    if (PROCESS->fork && has_only_one_thread()) {
        block_signals(); /* for good: a handler's hooks must not write there either */
        STORE_RELEASE(PROCESS->fork->owner, 0);
    }
}
