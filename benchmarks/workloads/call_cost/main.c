/* Prints the nanoseconds of one call to an empty function, and of two bare clock reads. */
#include <stdio.h>
#include <time.h>
#include <x86intrin.h>

enum { REPEATS = 2000000 };

__attribute__((noinline)) void empty(void) {
    __asm__ volatile("");
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

int main(void) {
    double start = seconds();
    for (int i = 0; i < REPEATS; i++) {
        empty();
    }
    double middle = seconds();
    for (int i = 0; i < REPEATS; i++) {
        __asm__ volatile("" : : "r"(__rdtsc()));
        __asm__ volatile("" : : "r"(__rdtsc()));
    }
    double end = seconds();
    printf("%f %f\n", (middle - start) * 1e9 / REPEATS, (end - middle) * 1e9 / REPEATS);
    return 0;
}
