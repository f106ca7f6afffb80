/* The numbers that the hooks' assembly shares with the module's C. */
#pragma once

#include "watched.h"

/* The offset of an entry in the call cache comes from the upper bits of a 32-bit product. */
#define HASH_MULTIPLIER 0x61c88647
#define CALL_CACHE_HASH_SHIFT 14

/* An image's shadow (see demotion.c) has a word for each 16 bytes of its code. */
#define SHADOW_SHIFT 4

/* A hook calls patching.c when a thread's count for a demoted function reaches the first number,
 * and again after each period, which is a power of two. */
#define WARM_CALLS 8
#define PATCH_CHECK_PERIOD 512

/* On aarch64, this many bytes of inline counter follow the call of the entry hook. */
#define COUNTER_CODE_SIZE 12

/* The bits of a guard: see aarch64_guards.c. The second is for Android only. */
#define GUARD_DORMANT_BIT 63
#define GUARD_DISTANCE_SHIFT 45

/* A call cache entry's `caller` is the return address plus the size of the caller's stack frame,
 * rotated into bits that addresses leave free. So an entry matches only if no untimed function lies
 * between the innermost timed call and the new one. */
#define FRAME_SIZE_ROTATION 44

/* The layout of a shortcut: see lock_shortcuts.c. The first five are the fields of its header. */
#define SHORTCUT_GATE 0
#define SHORTCUT_WRAPPER 8
#define SHORTCUT_WORD 16
#define SHORTCUT_MASK 20
#define SHORTCUT_USUAL 24
#define SHORTCUT_HEADER_SIZE 32
#define SHORTCUT_ENTRY 64
#define SHORTCUT_SIZE 192
