/* The state that core keeps, and what its files offer one another.
 *
 * The runtime is compiled as one unit and linked into every image (program or library). All
 * images share one Process. The code makes its own system calls and uses no vector register,
 * because it runs between a function's caller and its first instruction, and in signal handlers. */
#pragma once

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <time.h>

#include "format.h"
#include "instrument_core.h"
#include "layout.h"

#ifdef __ANDROID__
#define ON_ANDROID true
#else
#define ON_ANDROID false
#endif

/* Whether this image may try to change or to copy code. */
#if defined(__ANDROID__) || defined(MACHINE_PORTABLE) || defined(INSTRUMENT_NO_PATCHING)
#define MAY_PATCH false
#else
#define MAY_PATCH true
#endif

#if defined(MACHINE_X86_64)
#include "x86_64.h"
#elif defined(MACHINE_AARCH64)
#include "aarch64.h"
#else
#include "portable.h"
#endif

/* For names that assembly or other modules need. A link may hold several copies of the runtime. */
#define IMAGE_WIDE __attribute__((weak, visibility("hidden")))

#define SYSCALL(name, ...) SYSCALL_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                              \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define OBSERVE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

enum {
    PATH_CAPACITY = 4096,
    KEY_CAPACITY = 64,
    FRAME_BUCKETS = 4096,
    PIPELINE_BUCKETS = 256,
    SETTING_CAPACITY = 92, /* of an Android property */
    SMALLEST_PAGE = 4096,
    COUNTER_BYTES = 256 * 1024,
    WALK_CAPACITY = 1024,
    NS_PER_SECOND = 1000000000,
};

typedef struct {
    uintptr_t start;
    uintptr_t end;
} Range;

/* A string under construction. It is always terminated; what does not fit sets `overflowed`. */
typedef struct {
    char *data;
    size_t capacity;
    size_t length;
    bool overflowed;
} Text;

/* A program or library, with or without hooks. It keeps its identity when it is loaded again. */
typedef struct Object {
    struct Object *next;
    bool loaded;
    uint32_t loads;
    Range code;
    Range runtime_code[2];
    uintptr_t bias;
    const uint8_t *eh_frame_hdr;
    /* Bytes that tell this object from whatever is mapped in its place later. */
    const uint8_t *identity_at;
    uint8_t identity[sizeof(Elf64_Ehdr)];
    uint32_t identity_size;
    ObjectRecord facts;
    uint32_t recorded_in; /* the file generation that has its record */
    char path[];
} Object;

/* A function, or a region that a module names. */
typedef struct Frame {
    struct Frame *next_in_bucket;
    struct Frame *next_demoted;
    Object *object;
    FrameRecord facts;
    FrameRecord *record;
    uint32_t recorded_in;
    /* Evidence for demotion, which the functions module gathers. */
    uint32_t probes;
    uint32_t weight;
    uint32_t patched_in_load;
    bool called_from_outside;
    bool is_opaque; /* a region whose code has no unwind tables */
    uint32_t names_size;
    char names[];
} Frame;

/* A timed call in progress. `anchor` is an address in its stack frame: for a function, the place
 * of its return address. Calls are matched by anchor, so skipped exits do no lasting harm. */
typedef struct {
    uintptr_t anchor;
    Node *node;
    union {
        struct { /* while a function's call is being probed */
            uint64_t probe_started;
            uint64_t probe_self;
        };
        struct { /* for an opaque region: what `marked_node` needs, or null */
            void *context;
            uint64_t *row;
        };
        struct { /* for the portable hooks */
            uintptr_t call_site;
            const void *host;
        };
    };
} Activation;

/* Remembers that the hook at `site`, called from `caller` under `parent`, leads to `node`. */
typedef struct {
    uintptr_t site;
    uintptr_t caller;
    Node *parent;
    Node *node;
} Shortcut;

/* Remembers that the hook at `site` only has to increment `counter`. A search starts at the
 * site's index, and ends at an empty entry. */
typedef struct {
    uintptr_t site;
    uint64_t *counter;
} Tally;

/* Maps a node and a frame to a child node, or two nodes to a Sample. */
typedef struct {
    const void *from;
    const void *to;
    void *value;
} Edge;

/* The unused part of a thread's latest block of entries in the file. */
typedef struct {
    char *next;
    char *end;
    uint32_t taken;
} Pool;

typedef struct Thread {
    /* The stack pointer of whoever is changing this state; signal handlers then keep out. */
    uintptr_t busy;
    Activation *top;
    Activation *last_slot;
    uint64_t charged_at;
    uint64_t long_interval;
    int64_t countdown;
    _Alignas(64) Shortcut shortcuts[SHORTCUT_COUNT];
    Tally tallies[TALLY_COUNT];

    struct Thread *next;
    uintptr_t pointer;
    struct Block **chain; /* these two are for seat_table.c */
    bool has_left;
    ThreadRecord *record;
    Activation *bottom; /* stands for the root of the tree */
    Pool nodes;
    Pool samples;
    Edge *edges;
    size_t edge_capacity;
    size_t edge_count;
    uint64_t cpu_ns;
    uint64_t cpu_read_at;
    uint64_t calm_intervals; /* long ones since it last waited */
    uint64_t sampled_at;
    Range stack; /* the part known to be readable */
    uintptr_t stack_floor;
    uint32_t random;
    stack_t signal_stack;
    bool has_timer;
    int timer;
    Frame *walk[WALK_CAPACITY];
} Thread;

/* Says whose block this is. A new thread inherits its parent's block, and finds another owner;
 * a forked child finds the page wiped. */
typedef struct {
    uintptr_t owner;
    Thread *thread;
    struct Block *next;      /* in a chain of seats */
    struct Process *process; /* in the home block only */
} Badge;

/* The part of a thread's memory that hooks address directly. Counter pages are file pages. */
typedef struct Block {
    union {
        struct {
            Badge badge;
            struct Block *seats[SEAT_COUNT]; /* in the home block only */
        };
        char first_page[LARGEST_PAGE];
    };
    char counters[COUNTER_BYTES];
} Block;

typedef struct {
    FileHeader *header;
    RecordHeader *free;
    uint64_t inode;
    uint32_t generation; /* a forked child starts the next */
    bool broken;
    struct {
        FileHeader header;
        RecordHeader free;
    } spare; /* stands in for a file that could not be made */
    char path[PATH_CAPACITY];
} File;

typedef struct Property {
    struct Property *next;
    size_t size;
    char text[]; /* key, 0, value, 0 */
} Property;

typedef struct Process {
    InstrumentCore table;
    Block *home;
    Mode mode;
    int pid;
    bool *unforked; /* on a page that fork wipes */
    int complained;
    bool can_populate;
    bool has_stopped; /* from then on it makes no system call */
    int lock;
    char ***environment;
    char *arena_next;
    char *arena_end;

    uint64_t first_ticks;
    uint64_t first_ns;
    uint64_t calibrated_at;
    uint64_t tick_ns_q32;

    File file;
    Property *properties;
    uint32_t live_images;

    Object *objects;
    uint32_t object_count;
    uint64_t no_search_before;
    uint32_t frame_count;
    Frame *root_frame;
    Frame *overflow_frame;
    Frame *demoted;
    uint32_t counter_count;
    uint32_t node_count;

    Activation no_call;
    Thread *threads;
    Thread *reuse_cursor;
    uint32_t thread_count;
    uintptr_t first_stack_top;
    bool has_strangers; /* threads exist whose start was not seen */
    unsigned key;       /* whose destructor tells of a thread's end */
    int (*set_key)(unsigned key, const void *value);

    /* Set by the functions module. */
    struct Functions *functions;
    void (*thread_started)(Thread *);
    Node *(*find_caller)(Thread *, uintptr_t frame_pointer, uintptr_t anchor);

    /* Set by the halide module. */
    Node *(*marked_node)(const Activation *, bool is_sample);
    struct Pipeline *pipelines[PIPELINE_BUCKETS];

    char program[KEY_CAPACITY];
    char run[KEY_CAPACITY];
    char folder[PATH_CAPACITY];
    char maps_buffer[2 * PATH_CAPACITY];
    Frame *frame_buckets[FRAME_BUCKETS];
} Process;

/* All the static data that an image's runtime has. */
typedef struct {
    Block *home;                /* null until recording starts: hooks then return at once */
    Block *unpatched_home;      /* the same, once demoted functions here must keep their hooks */
    uintptr_t shadow_distance;  /* see site_count_unpatched() in functions/x86_64.c */
    uint32_t dormant_countdown; /* these two are for functions/dormant.c */
    bool retiring;
    bool has_sve; /* these two are for aarch64's hooks */
    bool has_sme;
    Process *process;
    Object *object;
    bool started;
    bool is_permanent; /* never unloaded */
    bool has_resident_copy;
    uintptr_t resident_distance;
    uintptr_t page_bytes;
} Image;

IMAGE_WIDE Image __instrument_image;
#define IMAGE __instrument_image
#define PROCESS (__instrument_image.process)
#define PAGE_BYTES                                                                                 \
    ((int)LARGEST_PAGE == SMALLEST_PAGE ? (uintptr_t)SMALLEST_PAGE : IMAGE.page_bytes)

_Static_assert(offsetof(Image, home) == IMAGE_HOME, "layout.h");
_Static_assert(offsetof(Image, unpatched_home) == IMAGE_UNPATCHED_HOME, "layout.h");
_Static_assert(offsetof(Image, shadow_distance) == IMAGE_SHADOW_DISTANCE, "layout.h");
_Static_assert(offsetof(Image, dormant_countdown) == IMAGE_DORMANT_COUNTDOWN, "layout.h");
_Static_assert(offsetof(Image, has_sve) == IMAGE_HAS_SVE, "layout.h");
_Static_assert(offsetof(Image, has_sme) == IMAGE_HAS_SME, "layout.h");
_Static_assert(offsetof(Badge, owner) == BADGE_OWNER, "layout.h");
_Static_assert(offsetof(Badge, thread) == BADGE_THREAD, "layout.h");
_Static_assert(offsetof(Badge, next) == BADGE_NEXT, "layout.h");
_Static_assert(offsetof(Block, seats) == BLOCK_SEATS, "layout.h");
_Static_assert(offsetof(Thread, busy) == THREAD_BUSY, "layout.h");
_Static_assert(offsetof(Thread, top) == THREAD_TOP, "layout.h");
_Static_assert(offsetof(Thread, last_slot) == THREAD_LAST_SLOT, "layout.h");
_Static_assert(offsetof(Thread, charged_at) == THREAD_CHARGED_AT, "layout.h");
_Static_assert(offsetof(Thread, long_interval) == THREAD_LONG_INTERVAL, "layout.h");
_Static_assert(offsetof(Thread, countdown) == THREAD_COUNTDOWN, "layout.h");
_Static_assert(offsetof(Thread, shortcuts) == THREAD_SHORTCUTS, "layout.h");
_Static_assert(offsetof(Thread, tallies) == THREAD_TALLIES, "layout.h");
_Static_assert(offsetof(Activation, anchor) == ACTIVATION_ANCHOR, "layout.h");
_Static_assert(offsetof(Activation, node) == ACTIVATION_NODE, "layout.h");
_Static_assert(sizeof(Activation) == ACTIVATION_SIZE, "layout.h");
_Static_assert(offsetof(Node, calls) == NODE_CALLS, "layout.h");
_Static_assert(offsetof(Node, ticks) == NODE_TICKS, "layout.h");
_Static_assert(offsetof(Shortcut, site) == SHORTCUT_SITE, "layout.h");
_Static_assert(offsetof(Shortcut, caller) == SHORTCUT_CALLER, "layout.h");
_Static_assert(offsetof(Shortcut, parent) == SHORTCUT_PARENT, "layout.h");
_Static_assert(offsetof(Shortcut, node) == SHORTCUT_NODE, "layout.h");
_Static_assert(sizeof(Shortcut) == SHORTCUT_SIZE, "layout.h");
_Static_assert(offsetof(Tally, site) == TALLY_SITE, "layout.h");
_Static_assert(offsetof(Tally, counter) == TALLY_COUNTER, "layout.h");
_Static_assert(sizeof(Tally) == TALLY_SIZE, "layout.h");

/* core.c includes the files in order of dependence. These are the calls that go against it. */
static void doubt(Doubt reason);
static void threads_forget_sites(void);
static void process_notice_fork(void);

/* The generated runtime.c defines these. As an image loads, one of them tells each module whether
 * the process records. */
static bool start_modules(void);
static void rest_modules(void);
