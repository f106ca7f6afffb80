/* What main.c and the generated sources share. */
#pragma once

#include <stdint.h>

enum { FUNCTIONS_IN_PART = 1000, MIXING_ROUNDS = 12 };

typedef uint64_t (*Part[FUNCTIONS_IN_PART])(uint64_t);

/* Ends with a null pointer. */
extern const Part *const parts[];

/* The body of every function: about 20 ns of arithmetic, in a loop that keeps the code small. */
static inline __attribute__((always_inline)) uint64_t mix(uint64_t x, uint64_t constant) {
#pragma GCC unroll 1
    for (int round = 0; round < MIXING_ROUNDS; round++) {
        x = (x ^ (x >> 29)) * 0x9e3779b97f4a7c15u + constant;
    }
    return x;
}
