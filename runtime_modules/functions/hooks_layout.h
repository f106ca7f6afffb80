/* Numbers that the assembly shares with the module's C. */
#pragma once

/* A shortcut's index is the top bits of a 32-bit product. */
#define HASH_MULTIPLIER 0x61c88647
#define SHORTCUT_BITS 11

/* A tally's index is bits of its site's address. */
#define TALLY_SHIFT 4

/* On aarch64, what follows the entry hook's call. */
#define COUNTER_CODE_SIZE 12

/* A shortcut's `caller` is the return address plus the size of the caller's stack frame, rotated
 * into bits that addresses leave free. So it matches only if nothing untimed lies in between. */
#define FRAME_SIZE_ROTATION 44

#define REDIRECT_COUNT 18
#define REDIRECT_SIZE 16
