/* Sizes and offsets that assembly shares with C. core.h asserts each against its structure. */
#pragma once

/* As in instrument/generate/platform.py. On x86-64, Android's own runtime has the GS register. */
#if defined(__x86_64__) && !defined(__ANDROID__)
#define MACHINE_X86_64
#elif defined(__aarch64__)
#define MACHINE_AARCH64
#else
#define MACHINE_PORTABLE
#endif

#define IMAGE_HOME 0
#define IMAGE_SHADOW 8
#define IMAGE_DORMANT_COUNTDOWN 16
#define IMAGE_HAS_SVE 21
#define IMAGE_HAS_SME 22
#define IMAGE_SIGNAL_STACK_BYTES 24

#define BADGE_OWNER 0
#define BADGE_THREAD 8
#define BADGE_NEXT 16

#define BLOCK_SEATS 32
#define X86_64_THREAD_IN_BLOCK 4096
#define SEAT_BITS 8
#define SEAT_COUNT (1 << SEAT_BITS)
#define SEAT_SHIFT 12
#define SEAT_FOLD 9
#define OWN_COUNTERS 8

#define THREAD_BUSY 0
#define THREAD_TOP 8
#define THREAD_LAST_SLOT 16
#define THREAD_CHARGED_AT 24
#define THREAD_LONG_INTERVAL 32
#define THREAD_COUNTDOWN 40
#define THREAD_SHORTCUTS 48
#define THREAD_SHORTCUT_MASK 56
#define THREAD_COUNT_BLOCKS 64
#define THREAD_COUNT_BLOCK_LIMIT 72
#define THREAD_COUNTERS 80

#define ACTIVATION_ANCHOR 0
#define ACTIVATION_NODE 8
#define ACTIVATION_SIZE 32

#define NODE_RECORD 0
#define NODE_RECORD_CALLS 8
#define NODE_RECORD_TICKS 16

#define SHORTCUT_SITE 0
#define SHORTCUT_CALLER 8
#define SHORTCUT_PARENT 16
#define SHORTCUT_NODE 24
#define SHORTCUT_SIZE 32

#define COUNT_BLOCK_BITS 6
#define COUNT_BLOCK_ENTRIES (1 << COUNT_BLOCK_BITS)
