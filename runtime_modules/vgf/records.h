/* The records that the Vulkan layer keeps in the profile file. instrument/modules/vgf/records.py
 * reads them, so the layouts and the numbers here are a stored format. layer.h defines the terms.
 *
 * Each record starts with a tag, which is stored last. Then comes the number of its segment, which
 * is the pipeline's place in the order of creation. */
#pragma once

#include <stdint.h>

#define VGF_MODULE "vgf"

enum {
    TAG_UNFINISHED = 0, /* readers skip the record */
    TAG_SEGMENT = 'P',
    TAG_CALL_PATH = 'S',
    TAG_OPERATOR = 'O',
    TAG_BLOB = 'B',
    TAG_NO_LAYER = 'N',
};

/* Why a blob was not collected. instrument/modules/vgf/statistics.py has a sentence for each. */
typedef enum {
    CAUSE_NONE,
    CAUSE_SWITCHED_OFF,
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

/* How an attempt to collect a blob ended. It is all zeros if nothing went wrong. */
typedef struct {
    uint32_t cause; /* a Cause */
    int32_t result; /* the VkResult of the call that failed, if one did */
} Outcome;

/* The kinds of blob: a pipeline's debug database and statistics info, and a run's statistics. */
enum { BLOB_DATABASE, BLOB_INFO, BLOB_MEMORY, BLOB_KINDS };

/* The bits of SegmentRecord.flags. The last three are about the memory for statistics. */
enum { HAS_STATISTICS_API = 1, HAS_BIND_POINT = 2, IS_HOST_VISIBLE = 4, IS_HOST_COHERENT = 8 };

/* One data graph pipeline. */
typedef struct {
    uint32_t tag; /* TAG_SEGMENT */
    uint32_t segment;
    Outcome outcomes[BLOB_KINDS];
    uint32_t flags;
    char name[100]; /* of its entry point */
} SegmentRecord;

/* The runs of a segment that were submitted from one call path. Times are in nanoseconds. */
typedef struct {
    uint32_t tag; /* TAG_CALL_PATH */
    uint32_t segment;
    uint32_t thread; /* with `node`, an InstrumentPlace */
    uint32_t node;
    uint64_t runs;
    uint64_t timed_runs;
    double total_time;
    double min_time;
    double max_time;
} CallPathRecord;

/* One operator of a segment, as Arm's emulation layer timed it. */
typedef struct {
    uint32_t tag; /* TAG_OPERATOR */
    uint32_t segment;
    uint64_t index; /* in the pipeline */
    uint64_t runs;
    double total_time; /* in nanoseconds */
    char name[64];
} OperatorRecord;

/* The header of a blob. Its bytes follow. */
typedef struct {
    uint32_t tag; /* TAG_BLOB, or TAG_UNFINISHED while it is being written again */
    uint32_t segment;
    uint32_t kind;
    uint32_t is_text;
    uint64_t run; /* for BLOB_MEMORY: which of the segment's runs, from 1 */
    uint64_t size;
} BlobRecord;

/* Says that the program looked for the layer, and did not find it. locator.c writes this one. */
typedef struct {
    uint32_t tag; /* TAG_NO_LAYER */
    uint32_t unused;
} NoLayerRecord;
