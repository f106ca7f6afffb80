/* What the layer keeps in the profile file. instrument/vgf/records.py reads it.
 *
 * Each record starts with a tag, which is stored last, and the number of its segment: its
 * pipeline's place in the order of creation. */
#pragma once

#include <stdint.h>

#define VGF_MODULE "vgf"

/* Why something was not collected. instrument/vgf/statistics.py puts each into words. */
typedef enum {
    CAUSE_NONE,
    CAUSE_GATE_OFF,
    CAUSE_NO_EXTENSION,
    CAUSE_NO_FEATURE,
    CAUSE_REFUSED,
    CAUSE_LEFT_TO_APP,
    CAUSE_PROTECTED,
    CAUSE_DEFERRED,
    CAUSE_NOT_OFFERED,
    CAUSE_QUERY_FAILED,
    CAUSE_NO_BIND_POINT,
    CAUSE_NOT_HOST_VISIBLE,
    CAUSE_NOT_ALLOCATED,
    CAUSE_NOT_BOUND,
    CAUSE_NOT_MAPPED,
    CAUSE_OVER_BUDGET,
} Cause;

typedef struct {
    uint32_t cause;
    int32_t result; /* a VkResult */
} Outcome;

enum { BLOB_DATABASE, BLOB_INFO, BLOB_MEMORY, BLOB_KINDS };
enum { HAS_API = 1, HAS_BIND_POINT = 2, IS_HOST_VISIBLE = 4, IS_HOST_COHERENT = 8 };

typedef struct {
    uint32_t tag; /* 'P' */
    uint32_t segment;
    Outcome outcomes[BLOB_KINDS];
    uint32_t facts;
    char name[100];
} SegmentRecord;

/* A segment's dispatches that were submitted from one call path. Times are in nanoseconds. */
typedef struct {
    uint32_t tag; /* 'S' */
    uint32_t segment;
    uint32_t thread;
    uint32_t node;
    uint64_t dispatches;
    uint64_t timed;
    double total;
    double least;
    double most;
} SiteRecord;

typedef struct {
    uint32_t tag; /* 'O' */
    uint32_t segment;
    uint64_t index;
    uint64_t runs;
    double total;
    char name[64];
} OperatorRecord;

typedef struct {
    uint32_t tag; /* 'B', or 0 while it is being written again */
    uint32_t segment;
    uint32_t kind;
    uint32_t is_text;
    uint64_t dispatch; /* from 1, for statistics memory */
    uint64_t size;
    /* then the bytes */
} BlobRecord;

/* The program looked for the layer, and did not find it. */
typedef struct {
    uint32_t tag; /* 'N' */
    uint32_t unused;
} MissingRecord;
