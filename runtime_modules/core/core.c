/* The runtime's core: the clock, threads, forks, call trees and the mapped profile file.
 *
 * All its files are compiled as this one unit. Each uses only those above it, apart from the few
 * functions that core.h declares. */
#include "core.h"

/* clang-format off */

/* What libc would otherwise provide. */
#include "system.c"
#include "thread_pointer.c"
#include "lock.c"
#include "arithmetic.c"
#include "text.c"
#include "memory.c"
#include "allocator.c"
#ifdef __ANDROID__
#include "android.c"
#endif
#include "settings.c"
#include "messages.c"
#include "clock.c"
#include "seccomp.c"

/* The profile file, and the folder that it goes into. */
#include "file.c"
#include "index.c"
#include "records.c"
#include "runs.c"
#include "old_runs.c"
#include "folder.c"

/* The program's code. */
#include "maps.c"
#include "elf.c"
#include "releases.c"
#include "objects.c"
#include "object_search.c"
#include "frames.c"
#include "modules.c"

/* What each thread records. */
#include "edges.c"
#include "tree.c"
#include "samples.c"
#include "caller_counts.c"
#include "locks.c"
#include "held_locks.c"
#include "waits.c"
#include "run_queue.c"
#include "schedule.c"
#include "speed.c"
#include "timeline.c"
#include "causes.c"
#include "slow_calls.c"
#include "latency.c"
#include "jumps.c"
#include "stack.c"
#include "call_counts.c"
#include "counters.c"

/* The lives of threads, processes and images. */
#include "stop.c"
#include "resident.c"
#ifdef MACHINE_X86_64
#include "binding_register.c"
#else
#include "binding_table.c"
#endif
#include "threads.c"
#include "thread_ends.c"
#include "table.c"
#include "death_time.c"
#include "forks.c"
#include "process_end.c"
#include "process.c"
#include "image_notes.c"
#include "images.c"
#include "note.c"
/* clang-format on */
