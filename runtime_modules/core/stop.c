/* Stops recording for good, when the runtime cannot go on. The program runs on, and the file says
 * when and why. This takes no lock, because it also runs in signal handlers and under the lock. */
#include "core.h"

static void note_stop(FileHeader *header, StopCause cause, long error) {
    if (COMPARE_AND_SWAP(header->stop_cause, 0, cause)) {
        header->stop_error = (uint32_t)-error;
        header->stopped_after_ns = clock_ns(CLOCK_MONOTONIC) - PROCESS->first_ns;
    }
}

/* Calls `visit` for each stretch of memory that has the file behind it, until one returns true. */
static bool any_mapping_of_file(bool (*visit)(char *start, size_t size, uintptr_t argument),
                                uintptr_t argument) {
    for (Window *window = LOAD_ACQUIRE(PROCESS->file.windows); window; window = window->next) {
        if (visit(window->address, window->size, argument)) {
            return true;
        }
    }
    for (Thread *thread = LOAD_ACQUIRE(PROCESS->threads); thread; thread = thread->next) {
        if (visit(thread->counters, thread->counter_bytes, argument)) {
            return true;
        }
    }
    return PROCESS->base_counter_bytes &&
           visit(counters_in(PROCESS->base_block), PROCESS->base_counter_bytes, argument);
}

static bool replace_by_zeros(char *start, size_t size, uintptr_t unused) {
    (void)unused;
    map_zeros_at(start, size);
    return false;
}

static bool holds(char *start, size_t size, uintptr_t address) {
    return address - (uintptr_t)start < size;
}

MAYBE_UNUSED static bool is_in_file(uintptr_t address) {
    return any_mapping_of_file(holds, address);
}

/* Touching a file that was cut short raises SIGBUS. So the process lets go of it, and writes a
 * header that says so. */
NOINLINE static void abandon_file(void) {
    FileHeader *header = &PROCESS->file.first_header;
    any_mapping_of_file(replace_by_zeros, 0);
    note_stop(header, STOP_FILE_EMPTIED, 0);
    long fd = SYSCALL(openat, AT_FDCWD, PROCESS->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd >= 0) {
        file_write_header(fd, header);
        SYSCALL(close, fd);
    }
}

NOINLINE static void stop_recording(StopCause cause, long error) {
    bool had_stopped = __atomic_exchange_n(&PROCESS->has_stopped, true, __ATOMIC_SEQ_CST);
    if (cause == STOP_FILE_EMPTIED) {
        abandon_file();
    }
    if (had_stopped) {
        return;
    }
    note_stop(PROCESS->file.header, cause, error);
    for (Object *object = LOAD_ACQUIRE(PROCESS->objects); object; object = object->next) {
        if (object->loaded && object->image && object_still_there(object)) {
            STORE_RELEASE(object->image->base_block, NULL);
        }
    }
    for (Thread *thread = LOAD_ACQUIRE(PROCESS->threads); thread; thread = thread->next) {
        if (thread->has_timer) {
            STORE_RELEASE(thread->has_timer, false);
            SYSCALL(timer_delete, thread->timer);
        }
    }
}
