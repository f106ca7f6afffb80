/* Small functions for rounding, comparing and hashing numbers. */
#include "core.h"

/* 2^64 divided by the golden ratio. Multiplying by it mixes low bits into high ones. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

/* In this and the next, `step` must be a power of two. */
static uintptr_t round_down(uintptr_t value, uintptr_t step) {
    return value & ~(step - 1);
}

static uintptr_t round_up(uintptr_t value, uintptr_t step) {
    return round_down(value + step - 1, step);
}

static uint64_t smaller(uint64_t left, uint64_t right) {
    return left < right ? left : right;
}

static uint64_t larger(uint64_t left, uint64_t right) {
    return left > right ? left : right;
}

static bool within(Range range, uintptr_t address) {
    return address >= range.start && address < range.end;
}

/* Returns a key's place in a hash table, whose number of buckets must be a power of two. */
static size_t hash_of(uintptr_t key, size_t buckets) {
    return ((key * GOLDEN_RATIO) >> 32) & (buckets - 1);
}
