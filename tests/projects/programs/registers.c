/* Prints what comes through calls of every shape: first calls, timed ones and demoted ones. */
#include <errno.h>
#include <stdarg.h>

#include "cases.h"

#ifdef __x86_64__
#define WIDE __attribute__((target("avx")))
#define HAS_WIDE __builtin_cpu_supports("avx")
#else
#define WIDE
#define HAS_WIDE 1
#endif

typedef double Vector __attribute__((vector_size(32)));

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

WIDE KEEP Vector vectors(Vector a, Vector b) {
    return a * b;
}

WIDE KEEP double call_vectors(double seed) {
    Vector product = vectors((Vector){seed, 2, 3, 4}, (Vector){5, 6, 7, seed});
    return product[0] + product[3];
}

KEEP Pair tail(long a, long b) {
    return integers(b, a, 3, 4, 5, 6, 7);
}

KEEP Pair indirect_tail(Pair (*function)(long, long), long a) {
    return function(a, a + 1);
}

static long chosen_variant(long value) {
    return value + 1;
}

#ifdef __GLIBC__
KEEP long (*resolve_chosen(void))(long) {
    return chosen_variant;
}

long chosen(long value) __attribute__((ifunc("resolve_chosen")));
#else
#define chosen chosen_variant
#endif

int main(void) {
    long whole = 0;
    long double real = 0;
    for (long i = 0; i < HOT; i++) {
        Pair pair = indirect_tail(tail, i);
        whole += pair.first ^ pair.second ^ errno ^ chosen(i);
        real += reals(i, 0.1L, 0.5f) + variadic(3, 1.5, (double)i, 2.5);
        real += HAS_WIDE ? call_vectors(i) : 0;
    }
    printf("%ld %La\n", whole, real);
    return 0;
}
