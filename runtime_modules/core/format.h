/* The profile file, as docs/profile-format.md specifies it.
 *
 * The file is mapped, so every store lands in it at once. Whatever makes a record or an entry
 * visible is therefore stored last: a process may be killed between any two instructions. */
#pragma once

#include <stdint.h>

#define FORMAT_MAGIC "INSTPROF"
#define FORMAT_SUFFIX ".iprof"

enum { FORMAT_VERSION = 1, RECORD_ALIGNMENT = 8, BUILD_ID_CAPACITY = 32 };

typedef enum { MODE_OFF, MODE_ADAPTIVE, MODE_EXACT } Mode;

typedef enum { STATE_RUNNING, STATE_EXITED, STATE_REPLACED } ProcessState;

/* What the reader should warn about. */
typedef enum {
    DOUBT_RECORDS_LOST = 1 << 0,
    DOUBT_PATHS_FOLDED = 1 << 1,
    DOUBT_NO_SAMPLER = 1 << 2,
    DOUBT_NO_PATCHING = 1 << 3,
    DOUBT_NO_HOOKS = 1 << 4,
    DOUBT_SANDBOXED = 1 << 5,
} Doubt;

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t header_size;
    uint64_t file_size;
    uint32_t state;
    uint32_t doubts;
    uint32_t mode;
    uint32_t pid;
    uint64_t started_ns;    /* since 1970 */
    uint64_t tick_ns_q32;   /* nanoseconds in a tick, times 2^32 */
    uint64_t sample_period; /* nanoseconds */
} FileHeader;

typedef enum {
    RECORD_FREE = 1,
    RECORD_PROPERTY,
    RECORD_OBJECT,
    RECORD_FRAME,
    RECORD_THREAD,
    RECORD_NODES,
    RECORD_SAMPLES,
    RECORD_COUNTERS,
    RECORD_MODULE,
} RecordType;

/* One aligned word, so that one store turns free space into a record. */
typedef union {
    struct {
        uint32_t type;
        uint32_t size; /* with this header */
    };
    uint64_t word;
} RecordHeader;

typedef struct {
    uint32_t id;
    uint32_t build_id_size;
    uint8_t build_id[BUILD_ID_CAPACITY];
    /* then the path */
} ObjectRecord;

typedef enum { FRAME_COUNTED = 1 << 0, FRAME_DEMOTED = 1 << 1 } FrameFlag;

typedef struct {
    uint32_t id;
    uint32_t object; /* 0: a named frame */
    uint64_t address;
    uint32_t flags;
    uint32_t counter; /* meaningful with FRAME_DEMOTED */
    uint64_t
        shared_calls; /* calls that no thread could take, as in a handler that broke into a hook */
    /* then, for a named frame, its kind and its name */
} FrameRecord;

typedef struct {
    uint32_t id;
    uint32_t tid;
    uint64_t members; /* threads that have used this record in turn */
    char name[16];
} ThreadRecord;

/* Opens RECORD_NODES, RECORD_SAMPLES and RECORD_COUNTERS. */
typedef struct {
    uint32_t thread;
    uint32_t first; /* the number of the first entry */
} BlockRecord;

/* A call path. */
typedef struct Node {
    uint32_t parent;
    uint32_t frame_id; /* stored last; 0: unused */
    uint64_t calls;
    uint64_t ticks;   /* while this was the innermost timed frame */
    uint64_t waiting; /* the part of those spent off the processor */

    /* The rest means nothing outside the process. */
    struct Node *up;
    struct Frame *frame;
    uint32_t index;
    uint32_t distinct; /* different frames on the path */
} Node;

/* Samples that found the thread in `leaf` while `timed` was its innermost timed frame. */
typedef struct {
    uint32_t timed;
    uint32_t leaf;
    uint64_t count; /* 0: unused */
} Sample;
