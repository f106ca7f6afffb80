/* The runtime's one static variable. Each image (a program or a shared library) that has the
 * runtime has its own. There can be no other: see resident.c.
 *
 * One image may hold several copies of the runtime. The linker joins them by their weak symbols,
 * unless a step such as `objcopy --localize-hidden` has made those local. Then each copy has its
 * own Image and its own hooks, and they share the image's Object. */
#pragma once

#include "common.h"
#include "process.h"

/* The hooks that a function calls: on entry, in place of a return, and before a tail call. */
typedef enum { HOOK_ENTRY, HOOK_EXIT, HOOK_TAIL_CALL, HOOK_KINDS } HookKind;

/* The state of one image. */
typedef struct Image {
    /* The hooks' assembly uses the fields from here to `signal_stack_bytes`: see layout.h. */

    /* The process's base block (threads.h). It is null unless the image records, and while it is
     * null the hooks return at once. */
    ThreadBlock *base_block;
    uintptr_t shadow;           /* see functions/demotion.c */
    uint32_t dormant_countdown; /* this and the next are for functions/dormant.c */
    bool is_removing_hooks;
    bool has_sve; /* this, the next and `signal_stack_bytes` are for aarch64's hooks */
    bool has_sme;
    bool counts_callers; /* see functions/callers.c */
    size_t signal_stack_bytes;

    Process *process;
    struct Heap *heap;        /* the heap module's state, if this image has woken it */
    Object *object;           /* this image's own; null unless it records */
    char **first_environment; /* for a start so early that libc has no `environ` yet */
    bool started;             /* its constructor has run */
    bool has_ended;           /* its destructor has run */
    bool is_program;
    bool is_permanent;           /* it is never unloaded */
    bool has_resident_copy;      /* it has code that outlives dlclose: see resident.c */
    uintptr_t resident_distance; /* from its own code to that code */
    uintptr_t page_bytes;

    /* These are for a program that has no libc, or does not start it. */
    uintptr_t entry_stack_pointer; /* as the kernel set it; 0 in all other images */
    uintptr_t thread_words[2];     /* what its thread pointer points to, if the runtime set that */

    struct Image *next_copy;     /* another copy of the runtime in the same Object, or null */
    Range code;                  /* this copy's C */
    Range hook_code;             /* this copy's hooks, which are in assembly */
    uintptr_t hooks[HOOK_KINDS]; /* the addresses at which the program calls them */
} Image;

WEAK_HIDDEN Image __instrument_image;

#define IMAGE __instrument_image
#define PROCESS (__instrument_image.process)

/* The size of a page. It is a constant on processors that have only one size. */
#define PAGE_BYTES                                                                                 \
    ((int)LARGEST_PAGE == SMALLEST_PAGE ? (uintptr_t)SMALLEST_PAGE : IMAGE.page_bytes)

/* The process's allocator. Only code that holds the lock may use it. */
#define PROCESS_ALLOCATOR (&PROCESS->allocator)
