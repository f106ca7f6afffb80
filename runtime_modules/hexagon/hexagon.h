/* The DSP's side of an instrumented pipeline. docs/hexagon.md explains the method.
 *
 * It is freestanding: no libc, no heap, no thread-local storage, no division, no vector register
 * and no lock that could wait. */
#pragma once

#include <stddef.h>

#include "../halide/figures.h"

/* Every pipeline's object may bring a copy of the hooks. A link uses the first. */
#define HOOK __attribute__((weak, visibility("hidden")))

#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define OBSERVE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

enum { LANE_COUNT = 16 };

typedef enum { CLOCK_AUTO, CLOCK_CYCLES, CLOCK_TIMER, CLOCK_PACKETS } Clock;

/* Each site has one of these after the pipeline's own words. */
typedef struct {
    uint64_t self;
    uint64_t overhead;
} Times;

/* A thread's place in the profile. */
typedef struct {
    uint32_t holder; /* the thread, while it is in a task */
    uint32_t last_holder;
    Times *running; /* of the innermost timed site, or null */
    uint64_t charged_at;
} Lane;

typedef struct {
    Times *outer;
    uint32_t entries; /* since the last verdict */
    uint64_t entered_at;
    uint64_t spent;
} SiteState;

/* One lane's share of one pipeline, as called from one place in the host. */
typedef struct Context {
    struct Context *next;
    struct Pipeline *pipeline;
    Lane *lane;
    Times *times;
    SiteState *sites;
    uint64_t link;
    uint64_t words[];
} Context;

typedef struct Pipeline {
    struct Pipeline *next;
    uint64_t id;
    const char *description;
    uint32_t layout[HALIDE_LAYOUT_SIZE];
    uint64_t shortest_timed;
    Context *contexts;

    uint32_t runs;
    uint32_t next_due; /* the number of runs at which it is sent again */
    uint32_t due_step;
    uint32_t snapshots;
    uint32_t finished_at_run; /* when a destructor last sent it */
    uint64_t sent_at;
    const char *unsent; /* the rest of the description, or null */
    uint32_t pieces_sent;
} Pipeline;

static struct {
    Clock clock;
    uint64_t clock_mask;
    uint32_t memory_used;
    uint32_t tasks_lost; /* for want of memory or lanes */
    Pipeline *pipelines;
    Lane lanes[LANE_COUNT];
} state;
