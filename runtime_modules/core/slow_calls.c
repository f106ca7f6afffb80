/* Keeps a thread's slowest calls of each frame: those of the whole run, and those of any window.
 *
 * A reader cannot say when its window begins, but a window always ends now. So a call is worth
 * keeping until SLOWEST_CALLS later ones were slower. Of a thousand calls of random lengths, about
 * thirty are. If there is no room for all, the call with the most such successors goes, which
 * leaves each window its very slowest. The run's slowest always stay.
 *
 * Ranking a call takes a while. So it is done only for the slowest so far of each short period.
 * That can hide a call only from a window that begins in the same period.
 *
 * The thread must be marked busy for everything here. */
#include "core.h"

enum {
    SLOWEST_CALLS = 5,
    KEPT_CALLS = 40, /* of each frame in each thread */
    KEPT_CALLS_GROWTH = 3,
    /* Fewer are kept where many records divide the calls among them: see kept_call_limit(). */
    FEWER_KEPT_CALLS = 12,
    MANY_KEPT_CALLS = 16 * 1024, /* in a process */
    SLOW_CALL_PERIOD_NS = 100 * 1000 * 1000,
};

/* This is in latency.c. */
static void *entry_of_frame(Thread *thread, const Node *node, Pool *pool, RecordType type,
                            size_t size, uint32_t number);

/* What it takes to rank a call in the file. */
typedef struct {
    SlowCall *entry;
    uint64_t ticks; /* 0 if the entry is unused */
    uint64_t ended_at;
    uint32_t slower;       /* how many calls were slower, counted up to SLOWEST_CALLS */
    uint32_t slower_since; /* the same, of those that ended later */
} KeptCall;

/* A thread's calls of one frame, in no order. They lie in a row, because each new call goes through
 * all of them, and a slow call has often pushed them out of the processor's caches. */
typedef struct KeptCalls {
    KeptCall *first;
    uint32_t count;
    uint32_t capacity;
    uint64_t period_ends_at;
    uint64_t slowest_of_period[SLOWEST_CALLS]; /* their ticks, or 0 */
} KeptCalls;

/* Returns the calls of a node's frame, or null if recording has stopped. */
static KeptCalls *kept_calls_of(Thread *thread, const Node *node) {
    Durations *durations = node->durations;
    if (!durations->kept_calls) {
        durations->kept_calls = allocate(&thread->allocator, sizeof(KeptCalls));
    }
    return durations->kept_calls;
}

/* Takes a call's figures from its entry, and compares it with each of the others. */
static void kept_call_rank(const KeptCalls *calls, KeptCall *call) {
    call->ticks = call->entry->ticks;
    call->ended_at = call->entry->started_at + call->ticks;
    call->slower = call->slower_since = 0;
    for (uint32_t i = 0; i < calls->count; i++) {
        KeptCall *other = &calls->first[i];
        if (other == call || !other->ticks) {
            continue;
        }
        KeptCall *quick = other->ticks < call->ticks ? other : call;
        const KeptCall *slow = quick == call ? other : call;
        quick->slower += quick->slower < SLOWEST_CALLS;
        if (slow->ended_at >= quick->ended_at) {
            quick->slower_since += quick->slower_since < SLOWEST_CALLS;
        }
    }
}

/* Makes room for one more call, if need be. Returns false if recording has stopped. */
static bool kept_calls_grow(Thread *thread, KeptCalls *calls) {
    if (calls->count < calls->capacity) {
        return true;
    }
    uint32_t capacity = (uint32_t)smaller(KEPT_CALLS_GROWTH * calls->count + 1, KEPT_CALLS);
    KeptCall *longer = allocate(&thread->allocator, capacity * sizeof(KeptCall));
    if (longer) {
        memcpy(longer, calls->first, calls->count * sizeof(KeptCall));
        STORE_RELEASE(calls->first, longer);
        STORE_RELEASE(calls->capacity, capacity);
    }
    return longer != NULL;
}

/* Adds the frame's next entry in the file to the list. An earlier forked process may have filled it
 * in. Returns null if recording has stopped. */
static KeptCall *kept_call_create(Thread *thread, const Node *node, KeptCalls *calls) {
    SlowCall *entry = entry_of_frame(thread, node, &thread->tree.slow_calls, RECORD_SLOW_CALLS,
                                     sizeof(SlowCall), calls->count);
    if (!entry || !kept_calls_grow(thread, calls)) {
        return NULL;
    }
    KeptCall *call = &calls->first[calls->count];
    *call = (KeptCall){.entry = entry};
    if (entry->ticks) {
        kept_call_rank(calls, call);
    }
    ATOMIC_INCREMENT(PROCESS->kept_call_count);
    STORE_RELEASE(calls->count, calls->count + 1);
    return call;
}

/* Returns the call that fewest windows would list, or null if all are among the run's slowest. */
static KeptCall *least_needed_call(const KeptCalls *calls) {
    KeptCall *least = NULL;
    for (uint32_t i = 0; i < calls->count; i++) {
        KeptCall *call = &calls->first[i];
        if (call->slower < SLOWEST_CALLS) {
            continue;
        }
        if (call->slower_since == SLOWEST_CALLS) {
            return call;
        }
        if (!least || call->slower_since > least->slower_since ||
            (call->slower_since == least->slower_since && call->ended_at < least->ended_at)) {
            least = call;
        }
    }
    return least;
}

/* Returns how many calls a thread may keep of a frame. */
static uint32_t kept_call_limit(void) {
    bool is_one_of_many_forks = PROCESS->fork && PROCESS->fork->use_count > 1;
    if (is_one_of_many_forks || LOAD_ACQUIRE(PROCESS->kept_call_count) > MANY_KEPT_CALLS) {
        return FEWER_KEPT_CALLS;
    }
    return KEPT_CALLS;
}

/* Returns the place for a new call, or null if there is none. */
static KeptCall *kept_call_make_room(Thread *thread, const Node *node, KeptCalls *calls) {
    for (;;) {
        KeptCall *call = least_needed_call(calls);
        if (calls->count >= kept_call_limit() || (call && call->slower_since == SLOWEST_CALLS)) {
            return call;
        }
        call = kept_call_create(thread, node, calls);
        if (!call || !call->ticks) {
            return call;
        }
    }
}

/* Notes a call in its period, and returns whether it is one of the slowest so far. */
static bool period_add(KeptCalls *calls, uint64_t ticks, uint64_t ended_at) {
    if (ended_at > calls->period_ends_at) {
        calls->period_ends_at = ended_at + ticks_from_ns(SLOW_CALL_PERIOD_NS);
        memset(calls->slowest_of_period, 0, sizeof(calls->slowest_of_period));
    }
    uint64_t *quickest = calls->slowest_of_period;
    for (size_t i = 1; i < SLOWEST_CALLS; i++) {
        if (calls->slowest_of_period[i] < *quickest) {
            quickest = &calls->slowest_of_period[i];
        }
    }
    bool is_slower = ticks > *quickest;
    *quickest = larger(*quickest, ticks);
    return is_slower;
}

/* Keeps a call that has just ended, if a window could list it. */
NOINLINE static void slow_call_add(Thread *thread, const Node *node, uint64_t started_at,
                                   uint64_t ended_at) {
    KeptCalls *calls = kept_calls_of(thread, node);
    if (!calls || !period_add(calls, ended_at - started_at, ended_at)) {
        return;
    }
    KeptCall *call = kept_call_make_room(thread, node, calls);
    if (!call) {
        return;
    }
    SlowCall *entry = call->entry;
    STORE_RELEASE(entry->ticks, 0); /* readers skip it meanwhile */
    entry->started_at = started_at;
    entry->node = node->index;
    entry->tid = thread->tid;
    causes_explain(thread, entry, ended_at);
    STORE_RELEASE(entry->ticks, ended_at - started_at);
    kept_call_rank(calls, call);
}
