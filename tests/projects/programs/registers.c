/* Prints what comes through calls of every shape: first calls, timed ones and demoted ones. */
#include <errno.h>
#include <immintrin.h>
#include <stdarg.h>

#include "cases.h"

typedef struct {
    long first, second;
} Pair;

KEEP Pair integers(long a, long b, long c, long d, long e, long f, long g) {
    errno = (int)(a % 100);
    return (Pair){a + 2 * b + 3 * c + 4 * d, 5 * e + 6 * f + 7 * g};
}

KEEP long double reals(double a, long double b, float c) {
    return a * b + c;
}

KEEP double variadic(int count, ...) {
    va_list arguments;
    double sum = 0;
    va_start(arguments, count);
    while (count--) {
        sum += va_arg(arguments, double);
    }
    va_end(arguments);
    return sum;
}

__attribute__((target("avx"))) KEEP __m256d vectors(__m256d a, __m256d b) {
    return a * b;
}

__attribute__((target("avx"))) KEEP double call_vectors(double seed) {
    __m256d product = vectors((__m256d){seed, 2, 3, 4}, (__m256d){5, 6, 7, seed});
    return product[0] + product[3];
}

KEEP Pair tail(long a, long b) {
    return integers(b, a, 3, 4, 5, 6, 7);
}

static long chosen_variant(long value) {
    return value + 1;
}

KEEP long (*resolve_chosen(void))(long) {
    return chosen_variant;
}

long chosen(long value) __attribute__((ifunc("resolve_chosen")));

int main(void) {
    long whole = 0;
    long double real = 0;
    for (long i = 0; i < HOT; i++) {
        Pair pair = tail(i, i + 1);
        whole += pair.first ^ pair.second ^ errno ^ chosen(i);
        real += reals(i, 0.1L, 0.5f) + variadic(3, 1.5, (double)i, 2.5);
        real += __builtin_cpu_supports("avx") ? call_vectors(i) : 0;
    }
    printf("%ld %La\n", whole, real);
    return 0;
}
