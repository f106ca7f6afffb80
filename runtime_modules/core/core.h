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
    call_if_allowed(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* For rare work. A hook runs on the program's stack, and its usual path must take little of it. */
#define RARE __attribute__((noinline))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define OBSERVE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define REPLACE(place, expected, value) __sync_bool_compare_and_swap(&(place), expected, value)
#define ADD_FLAGS(place, flags) __atomic_fetch_or(&(place), flags, __ATOMIC_RELAXED)
#define NEXT_NUMBER(count) __atomic_add_fetch(&(count), 1, __ATOMIC_RELAXED)

enum {
    PATH_CAPACITY = 4096,
    KEY_CAPACITY = 64,
    PIPELINE_BUCKETS = 256,
    SETTING_CAPACITY = 92, /* of an Android property */
    SMALLEST_PAGE = 4096,
    NARROW_BYTES = 32 * 1024, /* of inline counters: see counters.c */
    SYSTEM_CALL_LIMIT = 512,
    NS_PER_SECOND = 1000000000,
    /* A thread starts with these, and they grow as it needs. */
    FIRST_SHORTCUTS = 64,
    FIRST_WALK_CAPACITY = 128,
    FIRST_ACTIVATIONS = 16,
    FIRST_EDGE_BUCKETS = 32,
    WALK_CAPACITY = 1024,
};

typedef uint64_t SignalMask; /* as the kernel has it */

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

/* Space that is handed out from its start. */
typedef struct {
    char *next;
    char *end;
    size_t taken; /* in all, which decides how much it asks for next */
    bool is_changing;
} Arena;

/* Each thread has one, so that new functions and call paths need no lock and no system call. The
 * process has one too, which needs the lock. Passing that one says that the lock is held. */
typedef struct {
    Arena memory;
    Arena file;
    uint64_t scratch[20]; /* for what would take too much of the program's stack */
} Allocator;

/* What is known about one stretch of an object's code. Both lists only grow, at their heads. */
typedef struct {
    struct Frame *frames;
    struct Rule *rules;
} CodeBucket;

/* A program or library, with or without hooks. It keeps its identity when it is loaded again. */
typedef struct Object {
    struct Object *next;
    bool loaded;
    bool stays; /* it is known to be mapped, so that need not be checked */
    bool is_go;
    uint32_t loads;
    Range code;
    Range runtime_code[2];
    uintptr_t bias;
    const uint8_t *eh_frame_hdr;
    struct Image *image; /* null unless it has the runtime */
    const char *path;
    bool has_loader_name; /* which is not yet resolved to the file's real path */
    CodeBucket *buckets;  /* null until it has a record */
    size_t bucket_mask;
    uint64_t key;
    /* For the functions module: see demotion.c, entry_points.c and promotion.c. */
    int32_t *shadow;
    uint8_t *entry_points;
    struct Frame *waiting; /* for promotion */
    uint32_t waiting_count;
    struct Frame *promoted;
    /* Bytes that tell this object from whatever is mapped in its place later. */
    const uint8_t *identity_at;
    uint8_t identity[sizeof(Elf64_Ehdr)];
    uint32_t identity_size;
    ObjectRecord facts;
} Object;

/* A function, or a region that a module names. */
typedef struct Frame {
    struct Frame *next_in_bucket;
    Object *object;
    FrameRecord *record; /* a named frame has none until it is used */
    uint64_t address;
    uint32_t size;
    uint32_t id;
    uint32_t flags;
    /* For the functions module: see demotion.c and promotion.c. */
    uint32_t site; /* the end of its entry hook, from its start */
    struct Frame *next_promoted;
    uint16_t weight;
    uint8_t probes;
    uint8_t verdicts;
    uint8_t promotion;
    bool is_too_small;
    bool is_hot;
    bool called_from_outside;
    bool is_opaque; /* a region whose code has no unwind tables */
    char names[];   /* its kind and its name */
} Frame;

/* A call path. No pointer is kept in the file, which others can empty or write over. */
typedef struct Node {
    NodeRecord *record;
    struct Node *up;
    Frame *frame;
    uint32_t index;
    uint32_t distinct; /* different frames on the path */
} Node;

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

/* Maps a node and a frame to a child node, or two nodes to a Sample. */
typedef struct Edge {
    struct Edge *next;
    const void *from;
    const void *to;
    void *value;
} Edge;

/* The unused entries of a thread's latest block in the file. */
typedef struct {
    char *entries;
    uint32_t first; /* the number of the block's first entry */
    uint32_t used;
    uint32_t capacity;
} Pool;

/* What a thread has in the file, and its tables for that. The child of a fork starts with none. */
typedef struct {
    ThreadRecord *record;
    uint32_t id;
    Pool nodes;
    Pool samples;
    Edge **edges;
    size_t edge_buckets;
    size_t edge_count;
    Edge *first_edges[FIRST_EDGE_BUCKETS];
} Tree;

typedef struct Thread {
    /* The stack pointer of whoever is changing this state; signal handlers then keep out. */
    uintptr_t busy;
    Activation *top;
    Activation *last_slot;
    uint64_t charged_at;
    uint64_t long_interval;
    int64_t countdown;
    Shortcut *shortcuts;
    uintptr_t shortcut_mask; /* of a shortcut's offset in bytes */
    uint64_t **count_blocks; /* see counters.c */
    uintptr_t count_block_limit;
    char *counters;
    size_t counter_bytes;

    struct Thread *next;
    uintptr_t pointer;
    uint32_t tid;
    struct Block **chain; /* these two are for seat_table.c */
    bool has_left;
    Allocator allocator;
    char *memory_for_child; /* on this page, which a forked child has to copy anyway */
    Tree tree;
    Activation *bottom; /* stands for the root of the tree */
    uint32_t shortcut_misses;
    uint64_t cpu_ns;
    uint64_t cpu_read_at;
    uint64_t calm_intervals; /* long ones since it last waited */
    uint64_t sampled_at;
    Range stack; /* the part known to be readable */
    uintptr_t stack_floor;
    uint32_t random;
    stack_t signal_stack;
    /* What the program has asked for, and the kernel is not told: see functions/handlers.c. */
    stack_t program_signal_stack;
    SignalMask blocked_with_bus_errors;
    bool has_timer;
    int timer;
    Frame **walk;
    size_t walk_capacity;
    uint64_t walk_scratch[16];
    Activation first_activations[FIRST_ACTIVATIONS];
} Thread;

/* Says whose block this is. A new thread inherits its parent's block, and finds another owner;
 * a forked child finds the page wiped. */
typedef struct {
    uintptr_t owner;
    Thread *thread;
    struct Block *next; /* in a chain of seats */
    bool is_unforked;
} Badge;

/* The first page of a thread's memory. Then come its Thread, its signal stack and its counters. */
typedef struct Block {
    Badge badge;
    union {
        struct Block *seats[SEAT_COUNT]; /* in the home block only */
        Frame *first_walk[FIRST_WALK_CAPACITY];
    };
} Block;

/* A part of the file that this process has mapped. Windows may overlap. */
typedef struct Window {
    struct Window *next;
    char *address;
    uint64_t offset;
    size_t size;
} Window;

typedef struct {
    FileHeader *header;
    FileHeader first_header; /* for when the file is emptied, or could not be made */
    Window *windows;
    uint64_t mapped_for_forks; /* one window has the file up to here */
    uint64_t inode;
    long fd;            /* open only while the lock is held */
    uint64_t reserved;  /* the length that file_reserve() gave it */
    struct stat status; /* kept off the program's stack */
} File;

typedef struct Property {
    struct Property *next;
    uint64_t key;
} Property;

typedef struct Process {
    uint64_t version; /* see process.c */
    InstrumentCore table;
    Block *home;
    size_t home_counter_bytes; /* 0 if nothing is mapped there */
    Mode mode;
    int pid;
    bool *unforked;      /* on a page that fork wipes, once there is a thread */
    bool always_true;    /* until then it points here */
    uint32_t generation; /* a forked child starts the next */
    ForkRecord *fork;    /* null in the first process */
    bool pid_is_foreign; /* see FORK_PID_IS_FOREIGN */
    bool children_are_foreign;
    bool can_populate;
    bool is_emulated;
    bool is_debugged;
    bool wipes_on_fork;
    bool has_stopped;
    int lock;
    char ***environment;
    Allocator allocator;
    uint64_t forbidden_calls[SYSTEM_CALL_LIMIT / 64]; /* a seccomp filter would kill for them */

    uint64_t first_ticks;
    uint64_t first_ns;
    uint64_t calibrated_at;
    uint64_t tick_ns_q32;
    uint64_t ns_ticks_q32;

    File file;
    Property *properties;
    uint32_t live_images;

    Object *objects;
    uint64_t no_search_before;
    Frame *root_frame;
    Frame *overflow_frame;
    uint32_t counter_segments; /* a bit for each that is in use */
    size_t counter_bytes;      /* that every thread has room for */
    size_t wide_bytes_given;
    uint32_t node_count;

    Activation no_call;
    Thread *threads;
    Thread *reuse_cursor;
    uint32_t thread_count;
    size_t signal_stack_bytes;
    uintptr_t first_stack_top;
    bool has_strangers; /* threads may exist whose start was not seen */
    unsigned key;       /* whose destructor tells of a thread's end */
    int (*set_key)(unsigned key, const void *value);
    uintptr_t shared_pointers[8]; /* see seat_share() in seat_table.c */

    /* Set by the functions module. */
    uint32_t functions_called; /* these two are for demotion.c */
    uint64_t cost_paid_at;
    struct Functions *functions;
    void (*thread_started)(Thread *, bool is_inherited);
    bool (*undo_promotions)(void);
    void (*before_fork)(void);
    Node *(*find_caller)(Thread *, uintptr_t frame_pointer, uintptr_t anchor);

    /* Set by the halide module. */
    Node *(*marked_node)(const Activation *, bool is_sample);
    struct Pipeline *pipelines[PIPELINE_BUCKETS];

    Object seen; /* the one that is being registered */
    char program[KEY_CAPACITY];
    char run[KEY_CAPACITY];
    char path[PATH_CAPACITY];      /* of the file */
    char fork_path[PATH_CAPACITY]; /* see table_profile_path() */
    char root[PATH_CAPACITY];      /* what the program gave to chroot */
    char maps_buffer[2 * PATH_CAPACITY];
} Process;

/* All the static data that an image's runtime has. */
typedef struct Image {
    Block *home;                /* null unless it records: hooks then return at once */
    uintptr_t shadow;           /* see functions/demotion.c */
    uint32_t dormant_countdown; /* these two are for functions/dormant.c */
    bool retiring;
    bool has_sve; /* these three are for aarch64's hooks */
    bool has_sme;
    size_t signal_stack_bytes;
    Process *process;
    Object *object;
    char **first_environment; /* for a start so early that libc does not have it yet */
    bool started;
    bool has_ended;
    bool is_program;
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

/* The process's allocator, for code that holds the lock. */
#define UNDER_LOCK (&PROCESS->allocator)

#define ASSERT_OFFSET(type, field, offset) _Static_assert(offsetof(type, field) == offset, #offset)
ASSERT_OFFSET(Image, home, IMAGE_HOME);
ASSERT_OFFSET(Image, shadow, IMAGE_SHADOW);
ASSERT_OFFSET(Image, dormant_countdown, IMAGE_DORMANT_COUNTDOWN);
ASSERT_OFFSET(Image, has_sve, IMAGE_HAS_SVE);
ASSERT_OFFSET(Image, has_sme, IMAGE_HAS_SME);
ASSERT_OFFSET(Image, signal_stack_bytes, IMAGE_SIGNAL_STACK_BYTES);
ASSERT_OFFSET(Badge, owner, BADGE_OWNER);
ASSERT_OFFSET(Badge, thread, BADGE_THREAD);
ASSERT_OFFSET(Badge, next, BADGE_NEXT);
ASSERT_OFFSET(Block, seats, BLOCK_SEATS);
ASSERT_OFFSET(Thread, busy, THREAD_BUSY);
ASSERT_OFFSET(Thread, top, THREAD_TOP);
ASSERT_OFFSET(Thread, last_slot, THREAD_LAST_SLOT);
ASSERT_OFFSET(Thread, charged_at, THREAD_CHARGED_AT);
ASSERT_OFFSET(Thread, long_interval, THREAD_LONG_INTERVAL);
ASSERT_OFFSET(Thread, countdown, THREAD_COUNTDOWN);
ASSERT_OFFSET(Thread, shortcuts, THREAD_SHORTCUTS);
ASSERT_OFFSET(Thread, shortcut_mask, THREAD_SHORTCUT_MASK);
ASSERT_OFFSET(Thread, count_blocks, THREAD_COUNT_BLOCKS);
ASSERT_OFFSET(Thread, count_block_limit, THREAD_COUNT_BLOCK_LIMIT);
ASSERT_OFFSET(Thread, counters, THREAD_COUNTERS);
ASSERT_OFFSET(Activation, anchor, ACTIVATION_ANCHOR);
ASSERT_OFFSET(Activation, node, ACTIVATION_NODE);
ASSERT_OFFSET(Node, record, NODE_RECORD);
ASSERT_OFFSET(NodeRecord, calls, NODE_RECORD_CALLS);
ASSERT_OFFSET(NodeRecord, ticks, NODE_RECORD_TICKS);
ASSERT_OFFSET(Shortcut, site, SHORTCUT_SITE);
ASSERT_OFFSET(Shortcut, caller, SHORTCUT_CALLER);
ASSERT_OFFSET(Shortcut, parent, SHORTCUT_PARENT);
ASSERT_OFFSET(Shortcut, node, SHORTCUT_NODE);
_Static_assert(sizeof(Activation) == ACTIVATION_SIZE, "layout.h");
_Static_assert(sizeof(Shortcut) == SHORTCUT_SIZE, "layout.h");

/* core.c includes the files in order of dependence. These are the calls that go against it. */
static void stop_recording(StopCause cause, long error);
static void threads_forget_sites(void);
static void process_notice_fork(void);

/* The generated runtime.c defines these. As an image loads, one of them tells each module whether
 * the process records. */
static bool start_modules(void);
static void rest_modules(void);
