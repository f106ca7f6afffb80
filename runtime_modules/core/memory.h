/* The allocators, which hand out private memory (memory.c) and room in the profile file
 * (records.c). Nothing is ever freed. */
#pragma once

#include "common.h"

/* A bump allocator's current chunk, which is handed out from its start. */
typedef struct {
    char *next;
    char *end;
    size_t taken;     /* the bytes of all its chunks so far, which decide the next one's size */
    bool is_changing; /* record_begin() is part of the way through an update */
} Arena;

/* Each thread has an allocator, so that new functions and call paths need no lock and no system
 * call. The process has one too, PROCESS_ALLOCATOR, which needs the lock. A caller that passes that
 * one thereby says that it holds the lock. */
typedef struct {
    Arena memory;
    Arena file;
    uint64_t scratch[20]; /* room for what would take too much of the program's stack */
} Allocator;
