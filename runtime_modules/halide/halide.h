/* The host's side of an instrumented pipeline. docs/halide.md explains the method. */
#pragma once

#include "core/core.h"
#include "figures.h"

#define HALIDE_MODULE "halide"

/* Finds this module's state in the process: see core/modules.c. It is "halide" in ASCII, and then a
 * version, which must be raised with any change to the structures here or in task.h. */
#define HALIDE_MODULE_ID 0x68616c6964650001

enum { PIPELINE_BUCKETS = 256 };

/* Kept for the life of the process, because the pipeline's code may be unloaded. */
typedef struct Pipeline {
    struct Pipeline *next;
    uint64_t id;
    uint32_t layout[HALIDE_LAYOUT_SIZE];
    uint64_t shortest_timed; /* in ticks */
    uint64_t sample_period;  /* likewise; 0 without a sampler */
    uint32_t recorded_in;    /* one more than the generation of the process that recorded it */
    char *description;
    struct {
        uint32_t parent;
        Frame *frame;
    } sites[];
} Pipeline;

/* The module's state in a process: a hash table of the pipelines that have run, by id. */
typedef struct {
    Pipeline *pipelines[PIPELINE_BUCKETS];
} HalideState;

/* The first byte of a record. Four more bring what follows to an aligned address. */
enum { TAG_PIPELINE = 'P', TAG_CONTEXT = 'C', TAG_SIZE = 5 };

typedef struct {
    uint64_t pipeline;
    uint64_t link;
    uint32_t thread;
    uint32_t node;
    uint64_t words[];
} ContextRecord;

typedef struct {
    Node *node;
    uint64_t entered_at;
    uint64_t spent; /* by the entries since the last verdict */
    uint32_t entries;
    bool is_demoted;
} SiteState;

/* One thread's share of one pipeline, as called from one call path. */
typedef struct Context {
    Pipeline *pipeline;
    Thread *thread;
    uint32_t generation;
    ContextRecord *record;
    SiteState sites[];
} Context;
