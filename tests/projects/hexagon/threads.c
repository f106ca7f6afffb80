/* A pool of real threads under QEMU, each with its own thread pointer, as QuRT's have. */
#include <stdint.h>

#include "dsp/system.h"

enum { WORKERS = 3, STACK_BYTES = 1 << 20, AS_A_THREAD = 0x50f00, SCHED_YIELD = 124 };

typedef int Task(void *user_context, int index, uint8_t *closure);

static struct {
    Task *task;
    uint8_t *closure;
    int end, round, finished, started;
} job;

/* Each thread has its fixed share of the iterations, so all of them take part. */
static void work(int thread) {
    for (int index = thread; index < job.end; index += WORKERS + 1) {
        job.task(0, index, job.closure);
    }
}

__attribute__((used)) static void worker(void) {
    int thread = __atomic_add_fetch(&job.started, 1, __ATOMIC_SEQ_CST);
    __asm__ volatile("ugp = %0" : : "r"(thread * 64));
    for (int round = 1;; round++) {
        while (__atomic_load_n(&job.round, __ATOMIC_SEQ_CST) < round) {
            system_call(SCHED_YIELD, 0, 0, 0, 0, 0);
        }
        work(thread);
        __atomic_add_fetch(&job.finished, 1, __ATOMIC_SEQ_CST);
    }
}

void start_worker(int flags, char *stack);
__asm__("start_worker: r6 = #220\n trap0(#1)\n p0 = cmp.eq(r0, #0)\n if (p0) jump worker\n"
        " jumpr r31");

int halide_do_par_for(void *user_context, Task *task, int min, int size, uint8_t *closure) {
    for (int i = 0; i < WORKERS && !job.round; i++) {
        start_worker(AS_A_THREAD, (char *)malloc(STACK_BYTES) + STACK_BYTES);
    }
    job.task = task;
    job.closure = closure;
    job.end = min + size;
    job.finished = 0;
    __atomic_add_fetch(&job.round, 1, __ATOMIC_SEQ_CST);
    work(0);
    while (__atomic_load_n(&job.finished, __ATOMIC_SEQ_CST) < WORKERS) {
        system_call(SCHED_YIELD, 0, 0, 0, 0, 0);
    }
    return 0;
}
