/* How a thread finds its state on x86-64: through the GS base. See x86_64.h. */
#include "core.h"

_Static_assert(sizeof(Block) == X86_64_BLOCK_SIZE, "layout.h");

/* A hook may read a thread's innermost call before it knows whose block it has. So the home block
 * is followed by a state too, in which no call is timed. */
static bool seats_start(void) {
    PROCESS->no_call.anchor = UINTPTR_MAX;
    ((Thread *)(PROCESS->home + 1))->top = &PROCESS->no_call;
    return !own_block_distance();
}

static void seats_watch_thread_ends(void) {
}

static Thread *thread_if_adopted(void) {
    const Badge *badge = &PROCESS->home->badge;
    return own_block_word(&badge->owner) == thread_pointer()
               ? (Thread *)own_block_word(&badge->thread)
               : NULL;
}

static bool seat_take(Thread *thread) {
    Block *block = block_of(thread);
    block->badge = (Badge){.owner = thread->pointer, .thread = thread};
    return set_own_block_distance((uintptr_t)block - (uintptr_t)PROCESS->home);
}

/* For a new thread, whose inherited block may be that of an ended one with the same pointer. */
__attribute__((unused)) static void seat_leave(void) {
    set_own_block_distance(0);
}

static Thread *seat_regain(uint32_t tid) {
    (void)tid;
    return NULL;
}

static bool seat_is_vacant(const Thread *ended) {
    (void)ended;
    return true;
}

/* In the child of a fork. Returns the state that the forking thread had, if it had its own. */
static const Thread *seats_clear(void) {
    uintptr_t distance = own_block_distance();
    Block *block = (Block *)((uintptr_t)PROCESS->home + distance);
    const Thread *parent = distance ? (const Thread *)(block + 1) : NULL;
    block->badge.owner = 0;
    return parent && parent->pointer == thread_pointer() ? parent : NULL;
}
