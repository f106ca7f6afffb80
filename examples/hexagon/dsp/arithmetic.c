/* The routines that the compiler calls where Hexagon has no instruction. Simple, not fast. */
#include "system.h"

#include <stdint.h>

uint64_t __hexagon_udivdi3(uint64_t dividend, uint64_t divisor) {
    uint64_t quotient = 0;
    for (int bit = __builtin_clzll(divisor | 1) - __builtin_clzll(dividend | 1); bit >= 0; bit--) {
        if (dividend >= divisor << bit) {
            dividend -= divisor << bit;
            quotient |= (uint64_t)1 << bit;
        }
    }
    return quotient;
}

int64_t __hexagon_divdi3(int64_t dividend, int64_t divisor) {
    int64_t quotient =
        __hexagon_udivdi3(dividend < 0 ? -dividend : dividend, divisor < 0 ? -divisor : divisor);
    return (dividend < 0) == (divisor < 0) ? quotient : -quotient;
}

uint64_t __hexagon_umoddi3(uint64_t dividend, uint64_t divisor) {
    return dividend - __hexagon_udivdi3(dividend, divisor) * divisor;
}

int64_t __hexagon_moddi3(int64_t dividend, int64_t divisor) {
    return dividend - __hexagon_divdi3(dividend, divisor) * divisor;
}

uint32_t __hexagon_udivsi3(uint32_t dividend, uint32_t divisor) {
    return __hexagon_udivdi3(dividend, divisor);
}

int32_t __hexagon_divsi3(int32_t dividend, int32_t divisor) {
    return __hexagon_divdi3(dividend, divisor);
}

uint32_t __hexagon_umodsi3(uint32_t dividend, uint32_t divisor) {
    return __hexagon_umoddi3(dividend, divisor);
}

int32_t __hexagon_modsi3(int32_t dividend, int32_t divisor) {
    return __hexagon_moddi3(dividend, divisor);
}

/* By Newton's method, from a guess at the reciprocal's bits. */
float __hexagon_divsf3(float dividend, float divisor) {
    union {
        float value;
        uint32_t bits;
    } inverse = {divisor};
    inverse.bits = 0x7ef00000 - inverse.bits;
    for (int step = 0; step < 4; step++) {
        inverse.value *= 2 - divisor * inverse.value;
    }
    return dividend * inverse.value;
}

void __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from,
                                                           __SIZE_TYPE__ size) {
    memcpy(to, from, size);
}

float floorf(float value) {
    float whole = (float)(int64_t)value;
    return whole > value ? whole - 1 : whole;
}

/* For a positive base, to about four digits: a root for each binary digit of the exponent. */
float powf(float base, float exponent) {
    float result = 1;
    for (; exponent >= 1; exponent--) {
        result *= base;
    }
    for (int digit = 0; digit < 16 && base > 0; digit++) {
        float root = 1;
        for (int step = 0; step < 12; step++) {
            root = (root + base / root) / 2;
        }
        base = root;
        if ((exponent *= 2) >= 1) {
            result *= base;
            exponent--;
        }
    }
    return base > 0 ? result : 0;
}
