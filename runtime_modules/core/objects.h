/* What the runtime knows about the program's code: its ELF objects (objects.c), and the frames that
 * call paths are made of (frames.c). */
#pragma once

#include "common.h"
#include "format.h"

/* What is known about one stretch of an object's code. Both lists only grow, at their heads. */
typedef struct {
    struct Frame *frames;
    struct Rule *rules; /* the functions module's unwinding rules */
} CodeBucket;

/* A program or a library, with or without hooks. It keeps this structure when it is unloaded and
 * loaded again. */
typedef struct Object {
    struct Object *next;
    bool loaded;
    bool is_known_mapped; /* so its memory can be read without a check */
    bool is_go;           /* it holds Go's runtime */
    uint32_t loads;       /* how many times it has been loaded */
    Range code;           /* its executable segments */
    Range data;           /* its writable segments */
    Range read_only_data; /* the part of those that is read-only once it has been relocated */
    uintptr_t bias;       /* an address in memory, minus the same address in the ELF file */
    const uint8_t *eh_frame_hdr;
    struct Image *image; /* null unless it has the runtime; see Image.next_copy */
    const char *path;
    bool has_loader_name; /* `path` is the dynamic loader's name, not yet the file's real path */
    CodeBucket *buckets;  /* a hash table by address; null until the object has a record */
    size_t bucket_mask;
    uint64_t key; /* its key in the file's index: see index.c */

    /* These belong to the functions module: see its demotion.c, entry_points.c and patching.c. */
    int32_t *shadow;
    uint8_t *entry_points;
    struct Frame *patch_queue; /* the demoted functions that wait to be patched */
    uint32_t patch_queue_length;
    struct Frame *patched;
    Range stubs; /* this and the next are for caller_stubs.c */
    bool refuses_stubs;

    /* The bytes that tell this object from whatever is mapped in its place later: its build id, or
     * else its ELF header. `identity` is a copy of what was at `identity_at`. */
    const uint8_t *identity_at;
    uint8_t identity[sizeof(Elf64_Ehdr)];
    uint32_t identity_size;

    ObjectRecord record_fields; /* a private copy of its record in the file */
} Object;

/* A function, or a region: a span of work that a module names, such as a model's operator. */
typedef struct Frame {
    struct Frame *next_in_bucket;
    Object *object;      /* null for a region */
    FrameRecord *record; /* a region has none until it is first used */
    uint64_t address;    /* a function's start, as in its ELF file */
    uint32_t size;       /* of a function's code, or of a region's `names` */
    uint32_t id;
    uint32_t flags; /* a private copy of its record's FrameFlags */

    /* These belong to the functions module: see its demotion.c and patching.c. */
    uint32_t site; /* where its entry hook ends, counted from the function's start */
    struct Frame *next_patched;
    uint16_t weight;
    uint8_t probes;
    uint8_t times_kept; /* how often it was found large enough to stay timed */
    uint8_t patch_state;
    bool is_too_small;
    bool is_hot;
    bool called_from_outside;
    bool has_demoted_tail_caller; /* this and the next two are for tail_sites.c */
    bool are_tail_sites_known;
    struct TailSite *tail_sites;

    /* These are for regions. */
    bool lacks_unwind_tables; /* a stack walk cannot follow the code that runs in it */
    uint8_t module_slot;      /* then, which of Process.modules can say what is running in it */
    char names[];             /* its kind and its name, each terminated */
} Frame;
