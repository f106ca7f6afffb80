/* What a process knows about its mapped profile file. format.h describes the file's contents. */
#pragma once

#include "common.h"
#include "format.h"

/* A part of the file that this process has mapped. Windows may overlap. */
typedef struct Window {
    struct Window *next;
    char *address;
    uint64_t offset;
    size_t size;
} Window;

/* The profile file. */
typedef struct {
    FileHeader *header;
    FileHeader first_header; /* a private copy, for when the file is emptied or could not be made */
    Window *windows;
    uint64_t mapped_for_forks; /* one window covers the file from its start up to this offset */
    uint64_t inode;
    long fd;            /* open only while the lock is held, and negative otherwise */
    uint64_t reserved;  /* the length that file_reserve() gave the file, or 0 */
    struct stat status; /* a buffer for stat calls, kept off the program's stack */
} File;

/* The hash of a property (a name and a value) that this process has already written. */
typedef struct Property {
    struct Property *next;
    uint64_t key;
} Property;
