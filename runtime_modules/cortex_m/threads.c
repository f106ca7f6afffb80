/* Keeps track of which thread is running: the main program, a task of an RTOS, or the handler of
 * an exception. Each thread is represented by the root of its call tree. */
#include "cortex_m.h"

/* INSTRUMENT_TASKS(X) expands to X(variable, index) for each RTOS that we know. Word `index` of
 * that variable points to the running task. The variables are weak, so those of the kernels that
 * are not linked have the address 0. */
#define DECLARE_KERNEL_VARIABLE(variable, index) extern const volatile uint32_t variable[] WEAK;
INSTRUMENT_TASKS(DECLARE_KERNEL_VARIABLE)

/* Returns the address of the running task's control block, or UNKNOWN_TASK. */
NOINLINE uint32_t current_task(void) {
    uint32_t task;
#define READ_IF_LINKED(variable, index)                                                            \
    if (variable) {                                                                                \
        task = variable[index];                                                                    \
    } else
    INSTRUMENT_TASKS(READ_IF_LINKED) {
        task = 0;
    }
    return task < EXCEPTION_COUNT ? UNKNOWN_TASK : task;
}

/* Finds or adds the thread with this id. Returns null if the buffer is full. */
NOINLINE Node *thread_for(uint32_t id) {
    Node *thread = node_find(state.first_thread, id);
    return thread ? thread : node_add(&state.first_thread, 0, id);
}

/* Makes the thread with this id the current one, and returns it. If the buffer has no room for
 * it, this changes nothing and returns null. */
NOINLINE Node *thread_switch(uint32_t id) {
    Node *thread = thread_for(id);
    if (!thread) {
        return NULL;
    }
    if (is_exception(thread) && !thread->top) { /* its handler is just starting */
        thread->preempted = ref_to(state.current_thread);
        state.was_interrupted = true;
    }
    state.current_thread = thread;
    return thread;
}

/* Goes back to the thread that an exception interrupted, as its handler ends. If that was a task,
 * the handler may have switched to another. */
NOINLINE void thread_return_from(Node *exception) {
    Node *thread = node_at(exception->preempted);
    state.current_thread = thread;
    bool is_task = thread->address >= EXCEPTION_COUNT;
    if (is_task) {
        thread_switch(current_task());
    }
}
