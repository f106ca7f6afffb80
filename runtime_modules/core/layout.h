/* The sizes and offsets that the hooks' assembly shares with C. A name such as THREAD_TOP is the
 * offset of Thread.top. layout_checks.h checks each against its structure. */
#pragma once

/* Chooses the kind of hooks, as hook_kind() in the Python package does. Android on x86-64 gets the
 * portable ones, because its own runtime uses the GS register. */
#if defined(__x86_64__) && !defined(__ANDROID__)
#define MACHINE_X86_64
#elif defined(__aarch64__)
#define MACHINE_AARCH64
#else
#define MACHINE_PORTABLE
#endif

#define IMAGE_BASE_BLOCK 0
#define IMAGE_SHADOW 8
#define IMAGE_DORMANT_COUNTDOWN 16
#define IMAGE_HAS_SVE 21
#define IMAGE_HAS_SME 22
#define IMAGE_COUNTS_CALLERS 23
#define IMAGE_SIGNAL_STACK_BYTES 24

#define BINDING_OWNER 0
#define BINDING_THREAD 8
#define BINDING_NEXT 16

#define BLOCK_BUCKETS 32
#define X86_64_THREAD_IN_BLOCK 4096 /* from a ThreadBlock to its Thread */

/* The hash of a thread pointer: see binding_bucket() in binding_table.c. */
#define BINDING_HASH_BITS 8
#define BINDING_BUCKETS (1 << BINDING_HASH_BITS)
#define BINDING_HASH_SHIFT 12
#define BINDING_HASH_FOLD 9

/* On aarch64, where the address of a thread's inline counters is, from its thread pointer. */
#define COUNTERS_AT_THREAD_POINTER 8

#define THREAD_BUSY 0
#define THREAD_TOP 8
#define THREAD_LAST_SLOT 16
#define THREAD_CHARGED_AT 24
#define THREAD_LONG_INTERVAL 32
#define THREAD_COUNTDOWN 40
#define THREAD_CALL_CACHE 48
#define THREAD_CALL_CACHE_MASK 56
#define THREAD_COUNT_BLOCKS 64
#define THREAD_COUNT_BLOCK_LIMIT 72
#define THREAD_COUNTERS 80
#define THREAD_RECORD 88
#define THREAD_OPEN_CALLS 96

#define THREAD_RECORD_MOVED_AT 56
#define THREAD_RECORD_NODE 64
#define THREAD_RECORD_HELD_COUNT 140
#define THREAD_RECORD_HELD 144
#define HELD_LOCK_CAPACITY 12

#define LOCK_GATE_BASE_BLOCK 0
#define LOCK_GATE_FLAGS 8
#define CONTENTION_FLAGS 512

#define ACTIVATION_STACK_ADDRESS 0
#define ACTIVATION_NODE 8
#define ACTIVATION_ENTERED_AT 16
#define ACTIVATION_SIZE 40

#define NODE_RECORD 0
#define NODE_INDEX 24
#define NODE_DURATIONS 40
#define NODE_RECORD_CALLS 8
#define NODE_RECORD_TICKS 16

/* A histogram has this many buckets in each octave: see LatencyRow. */
#define LATENCY_BUCKET_BITS 4
#define LATENCY_BUCKETS (1 << LATENCY_BUCKET_BITS)
#define LATENCY_ROW_CACHE 8
#define DURATIONS_SLOW_TICKS 0
#define DURATIONS_LATEST 8
#define DURATIONS_ROWS 16
#define LISTED_CALL_TICKS 4
#define LATENCY_ROW_OCTAVE 4
#define LATENCY_ROW_LONGEST 8
#define LATENCY_ROW_COUNTS 24

#define CALL_CACHE_SITE 0
#define CALL_CACHE_CALLER 8
#define CALL_CACHE_PARENT 16
#define CALL_CACHE_NODE 24
#define CALL_CACHE_TOTAL 16
#define CALL_CACHE_COUNT 24
#define CALL_CACHE_ENTRY_SIZE 32

/* The number of counts in a block: see call_counts.c. */
#define COUNT_BLOCK_BITS 6
#define COUNT_BLOCK_ENTRIES (1 << COUNT_BLOCK_BITS)
