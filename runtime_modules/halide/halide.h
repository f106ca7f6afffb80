/* The state of the host's hooks for instrumented Halide pipelines. task.h defines the words task,
 * site, row and mark, and docs/how-to/halide.md explains the method. */
#pragma once

#include "core/core.h"
#include "figures.h"

#define HALIDE_MODULE "halide"

/* Finds this module's state in the process: see core/modules.c. It is "halide" in ASCII, and then a
 * version, which must be raised with any change to the structures here or in task.h. */
#define HALIDE_MODULE_ID 0x68616c6964650001

enum { PIPELINE_BUCKETS = 256 };

/* What a pipeline's description says about one of its sites. */
typedef struct {
    uint32_t parent; /* the number of the site around it */
    Frame *frame;
} PipelineSite;

/* A pipeline that has run. This is a copy that lasts as long as the process, because the pipeline's
 * own code and data may be unloaded. */
typedef struct Pipeline {
    struct Pipeline *next;
    uint64_t id;
    uint32_t layout[HALIDE_LAYOUT_SIZE];
    uint64_t shortest_timed; /* in ticks: a site that takes less on average is not timed */
    uint64_t sample_period;  /* in ticks; 0 without a sampler */
    uint32_t recorded_in;    /* 1 + the generation of the process that last wrote its record */
    char *description;
    PipelineSite sites[]; /* site 0 is the pipeline as a whole */
} Pipeline;

/* The module's state in a process: a hash table of the pipelines that have run, by id. */
typedef struct {
    Pipeline *pipelines[PIPELINE_BUCKETS];
} HalideState;

/* A tag is the first byte of a record's data. Four bytes of padding then bring what follows to an
 * aligned address. */
enum { TAG_PIPELINE = 'P', TAG_CONTEXT = 'C', TAG_SIZE = 5 };

/* The record of a Context, in the profile file. */
typedef struct {
    uint64_t pipeline; /* its id */
    uint64_t link;     /* ties a DSP's records to this one */
    uint32_t thread;
    uint32_t node;    /* the pipeline's own node in that thread's tree */
    uint64_t words[]; /* the rows in which the pipeline's code counts */
} ContextRecord;

/* A site's state in one Context. A review decides whether the site is still worth timing. */
typedef struct {
    Node *node; /* null until it is needed */
    uint64_t entered_at;
    uint64_t spent;   /* ticks since the last review */
    uint32_t entries; /* since the last review */
    bool is_demoted;  /* it is no longer timed, but only counted and sampled */
} SiteState;

/* One thread's share of one pipeline, as called from one call path. */
typedef struct Context {
    Pipeline *pipeline;
    Thread *thread;
    uint32_t generation; /* of the process that made it */
    ContextRecord *record;
    SiteState sites[];
} Context;
